package lake

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"
)

// commitAll sends the commits that plan makes for the governed tables, and plans
// again when another writer got in first. It is for branches only: none of its
// commits moves main, so a catalog without transactions may take them one by one.
func (l *Lake) commitAll(ctx context.Context, ref string, plan func([]named) ([]table.TableCommit, error)) error {
	const attempts = 8
	var done []string
	for attempt := 1; ; attempt++ {
		tables, err := l.pin(ctx, ref)
		if err != nil {
			return err
		}
		commits, err := plan(tables)
		if err != nil {
			return err
		}
		err = l.send(ctx, commits, &done)
		switch {
		case err == nil:
			return nil
		case len(done) > 0:
			return fmt.Errorf("this catalog commits one table at a time, and only %s changed; `wapgate branch delete` clears the branch: %w", strings.Join(done, ", "), err)
		case attempt == attempts || !l.raced(ctx, err, tables):
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(10 * time.Millisecond << attempt)):
		}
	}
}

// send commits in one transaction if it can, and otherwise adds each table that it changes to done.
func (l *Lake) send(ctx context.Context, commits []table.TableCommit, done *[]string) error {
	if tx, ok := l.cat.(catalog.TransactionalCatalog); ok && len(commits) > 1 {
		if err := tx.CommitTransaction(ctx, commits); !errors.Is(err, rest.ErrEndpointNotSupported) {
			return err
		}
	}
	for _, c := range commits {
		name := strings.Join(c.Identifier, ".")
		_, _, err := l.cat.CommitTable(ctx, c.Identifier, c.Requirements, c.Updates)
		// A busy table loses the catalog's own race without failing any assertion.
		for retry := 0; retry < 4 && errors.Is(err, table.ErrCommitFailed); retry++ {
			_, _, err = l.cat.CommitTable(ctx, c.Identifier, c.Requirements, c.Updates)
		}
		if err != nil {
			return fmt.Errorf("commit to %s: %w", name, err)
		}
		*done = append(*done, name)
	}
	return nil
}

// raced reports that a commit failed for another writer's sake. Not every
// catalog says so, which leaves looking whether a table has changed.
func (l *Lake) raced(ctx context.Context, err error, before []named) bool {
	if errors.Is(err, rest.ErrCommitStateUnknown) {
		return false
	}
	if errors.Is(err, table.ErrCommitFailed) {
		return true
	}
	after, err := l.loadAll(ctx)
	return err == nil && !slices.EqualFunc(before, after, func(a, b named) bool { return a.MetadataLocation() == b.MetadataLocation() })
}
