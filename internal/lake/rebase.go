package lake

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
	"github.com/wapgate/wapgate/internal/support/backoff"
)

// RebaseResult says what a rebase did.
type RebaseResult struct {
	Branch string `json:"branch"`
	// Tables are those that have the branch.
	Tables []RebasedTable `json:"tables"`
}

// RebasedTable is one table's branch before and after a rebase.
type RebasedTable struct {
	Name string `json:"name"`
	// Moved is false if the branch was on today's main already.
	Moved        bool   `json:"moved"`
	OldSnapshot  string `json:"old_snapshot"`
	HeadSnapshot string `json:"head_snapshot"`
	// Commits counts the branch's own commits, which main lacks.
	Commits int `json:"commits"`
}

// Rebase replays a branch's commits on today's main, and moves only the branch.
func (l *Lake) Rebase(ctx context.Context, branch string) (*RebaseResult, error) {
	var before *Change
	var heads map[string]int64
	err := l.MoveBranches(ctx, func() ([]table.TableCommit, error) {
		change, err := l.Resolve(ctx, branch)
		if err != nil {
			return nil, err
		}
		if before == nil {
			before = change
		}
		heads = map[string]int64{}
		var commits []table.TableCommit
		for _, tc := range change.Tables {
			if !tc.HasBranch {
				continue
			}
			commit, needed, err := tc.RebaseCommit(ctx)
			if err != nil {
				return nil, err
			}
			if needed {
				commits = append(commits, commit)
			}
			after, err := tablemeta.Try(tc.Table.Metadata(), commit.Updates, "")
			if err != nil {
				return nil, err
			}
			if head := after.SnapshotByName(branch); head != nil {
				heads[tc.Name] = head.SnapshotID
			}
		}
		return commits, nil
	})
	if err != nil {
		return nil, err
	}
	result := &RebaseResult{Branch: branch}
	for _, tc := range before.Tables {
		if head, ok := heads[tc.Name]; ok && tc.HasBranch {
			old := tc.Head.Snapshot.SnapshotID
			result.Tables = append(result.Tables, RebasedTable{
				Name: tc.Name, Moved: head != old, Commits: len(tc.Commits),
				OldSnapshot: strconv.FormatInt(old, 10), HeadSnapshot: strconv.FormatInt(head, 10),
			})
		}
	}
	return result, nil
}

// MoveBranches sends the commits that plan makes, and plans again after a
// conflict or an unanswered request; what landed then needs no commit. None of
// them moves main, so they need no intent, and may land one by one.
func (l *Lake) MoveBranches(ctx context.Context, plan func() ([]table.TableCommit, error)) error {
	var failure error
	for attempt := 0; ; attempt++ {
		commits, err := plan()
		switch unknown := failure != nil && !catalogs.Refused(failure); {
		case err == nil && len(commits) == 0:
			return nil
		case unknown && (err != nil && !IsConflict(err) || attempt > backoff.Retries):
			return fmt.Errorf("%w: main is untouched, but the branch may have moved (%v). Run the same command again", ErrUnsettled, errors.Join(failure, err))
		case err != nil:
			return err
		case attempt > backoff.Retries:
			return &ConflictError{Reason: fmt.Sprintf("other writers got in first %d times (last: %v); try again", attempt, failure)}
		}
		if failure = l.sendBranchCommits(ctx, commits); failure == nil {
			return nil
		}
		if catalogs.Refused(failure) && !errors.Is(failure, table.ErrCommitFailed) && attempt > 0 {
			return failure // some servers call an outdated snapshot a bad request, so it got one more try
		}
		if err := backoff.Sleep(ctx, backoff.Delay(attempt)); err != nil {
			return err
		}
	}
}

func (l *Lake) sendBranchCommits(ctx context.Context, commits []table.TableCommit) error {
	left, err := l.transact(ctx, commits)
	if err != nil {
		return err
	}
	for _, c := range left {
		if _, _, err := l.cat.CommitTable(ctx, c.Identifier, c.Requirements, c.Updates); err != nil {
			return err
		}
	}
	return nil
}
