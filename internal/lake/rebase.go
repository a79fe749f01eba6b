package lake

import (
	"context"
	"strconv"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/tablemeta"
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
