package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/support/backoff"
)

// commitAll sends the commits that plan makes for the governed tables, and plans
// again when another writer got in first. It is for branches only: none of its
// commits moves main, so a catalog without transactions may take them one by one.
func (l *Lake) commitAll(ctx context.Context, ref string, plan func([]named) ([]table.TableCommit, error)) error {
	for attempt := 0; ; attempt++ {
		tables, err := l.existing().pin(ctx, ref)
		if err != nil {
			return err
		}
		commits, err := plan(tables)
		if err != nil {
			return err
		}
		done, err := l.send(ctx, commits)
		switch {
		case err == nil:
			return nil
		case len(done) > 0:
			return fmt.Errorf("this catalog commits one table at a time, and only %s changed; `wapgate branch delete` clears the branch: %w", strings.Join(done, ", "), err)
		case attempt == backoff.Retries || !errors.Is(err, table.ErrCommitFailed):
			return err
		}
		if err := backoff.Sleep(ctx, backoff.Delay(attempt)); err != nil {
			return err
		}
	}
}

// send commits in one transaction if it can. If not, done names the tables that it changed.
func (l *Lake) send(ctx context.Context, commits []table.TableCommit) (done []string, err error) {
	left, err := l.transact(ctx, commits)
	if err != nil {
		return nil, err
	}
	for _, c := range commits {
		if !slices.ContainsFunc(left, func(other table.TableCommit) bool { return slices.Equal(other.Identifier, c.Identifier) }) {
			done = append(done, strings.Join(c.Identifier, "."))
		}
	}
	for _, c := range left {
		name := strings.Join(c.Identifier, ".")
		_, _, err := l.cat.CommitTable(ctx, c.Identifier, c.Requirements, c.Updates)
		// A busy table loses the catalog's own race without failing any assertion,
		// and once a table has changed it is too late to plan again.
		for retry := 0; len(done) > 0 && retry < backoff.Retries && errors.Is(err, table.ErrCommitFailed); retry++ {
			if err = backoff.Sleep(ctx, backoff.Delay(retry)); err == nil {
				_, _, err = l.cat.CommitTable(ctx, c.Identifier, c.Requirements, c.Updates)
			}
		}
		if err != nil {
			return done, fmt.Errorf("commit to %s: %w", name, err)
		}
		done = append(done, name)
	}
	return done, nil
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
