package guard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/guard/rest"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

func (c call) commitTable(ctx context.Context, body rest.Commit) (any, error) {
	body.Identifier = rest.IDOf(c.Ident())
	name, err := c.governed(c.Ident())
	if err != nil {
		return nil, err
	}
	if name == "" {
		return c.pass(ctx, body)
	}
	commit, err := body.Parse()
	if err != nil {
		return nil, err
	}
	if catalogs.Creates(commit.Requirements) {
		return c.createWithRows(ctx, name, commit)
	}
	return c.commitGoverned(ctx, name, commit)
}

func (c call) commitGoverned(ctx context.Context, name string, commit table.TableCommit) (any, error) {
	r, err := c.review(ctx, name, commit)
	if err != nil {
		return nil, unchanged(err)
	}
	if !r.gated {
		return c.passCommit(ctx, r.commit)
	}
	if err := c.land(ctx, []review{r}); err != nil {
		return nil, err
	}
	landed, err := c.Lake.Load(context.WithoutCancel(ctx), name)
	if err != nil {
		// Any 4xx would have the engine delete files that main now holds.
		return nil, fmt.Errorf("wapgate: the commit landed, but the table cannot be read back: %v", err)
	}
	return rest.Loaded{Location: landed.MetadataLocation(), Metadata: landed.Metadata()}, nil
}

func (c call) passCommit(ctx context.Context, commit table.TableCommit) (any, error) {
	body, err := rest.CommitOf(commit)
	if err != nil {
		return nil, unchanged(err)
	}
	return c.pass(ctx, body)
}

// land has reviewed commits audited as one change, and published if they pass.
func (c call) land(ctx context.Context, reviews []review) error {
	var names []string
	var commits []table.TableCommit
	roles := c.roles()
	for _, r := range reviews {
		names, commits = append(names, strings.Join(r.commit.Identifier, ".")), append(commits, r.commit)
		if !r.branchless {
			roles = nil
		}
	}
	return c.submit(ctx, names, Submission{Roles: roles, Resolve: func(ctx context.Context) (*lake.Change, error) {
		return c.Lake.Propose(ctx, c.actor, commits)
	}})
}

func (c call) commitTransaction(ctx context.Context, body rest.Transaction) (any, error) {
	var gated []review
	var others, seen []string
	for i, raw := range body.Commits {
		name, err := c.governed(raw.Identifier.Ident())
		if err != nil {
			return nil, err
		}
		if name == "" {
			others = append(others, strings.Join(raw.Identifier.Ident(), "."))
			continue
		}
		commit, err := raw.Parse()
		if err != nil {
			return nil, err
		}
		// Each commit is reviewed on the table as it is, not as an earlier one would leave it.
		if slices.Contains(seen, name) || catalogs.Creates(commit.Requirements) {
			return nil, rest.BadRequest("a transaction may neither create the governed table %s nor name it twice", name)
		}
		seen = append(seen, name)
		r, err := c.review(ctx, name, commit)
		if err == nil {
			body.Commits[i], err = rest.CommitOf(r.commit)
		}
		if err != nil {
			return nil, unchanged(err)
		}
		if r.gated {
			gated = append(gated, r)
		} else {
			others = append(others, name)
		}
	}
	switch {
	case len(gated) == 0:
		return c.pass(ctx, body)
	case len(others) > 0:
		return nil, rest.BadRequest("wapgate: a transaction that is audited may hold only audited changes; commit to %s on its own", strings.Join(others, ", "))
	}
	return nil, c.land(ctx, gated)
}

// createWithRows ends a staged create, such as CREATE TABLE AS SELECT. A publish
// needs a table to commit to, so the table is made empty, its rows are gated as a
// first load, and it is dropped again if they are refused.
func (c call) createWithRows(ctx context.Context, name string, commit table.TableCommit) (any, error) {
	commit, _, err := c.stamp(commit, nil)
	if err != nil {
		return nil, unchanged(err)
	}
	create, load := table.TableCommit{Identifier: commit.Identifier, Requirements: commit.Requirements}, table.TableCommit{Identifier: commit.Identifier}
	for _, update := range commit.Updates {
		u, err := tablemeta.Inspect(update)
		if err != nil {
			return nil, unchanged(err)
		}
		if u.Ref == table.MainBranch {
			load.Updates = append(load.Updates, update)
		} else {
			create.Updates = append(create.Updates, update)
		}
	}
	answer, err := c.passCommit(ctx, create)
	if err != nil || len(load.Updates) == 0 {
		return answer, err
	}
	empty, err := c.Lake.Load(context.WithoutCancel(ctx), name)
	if err != nil {
		return nil, fmt.Errorf("wapgate: %s was created empty, but cannot be read back: %v", name, err)
	}
	load.Requirements = []table.Requirement{table.AssertTableUUID(empty.Metadata().TableUUID()), table.AssertRefSnapshotID(table.MainBranch, nil)}
	answer, err = c.commitGoverned(ctx, name, load)
	if refused, ok := errors.AsType[*rest.Error](err); ok && refused.Code < http.StatusInternalServerError {
		if err := c.dropUntouched(context.WithoutCancel(ctx), name, empty); err != nil {
			refused.Message += fmt.Sprintf("\nThe empty table %s is left behind: %v", name, err)
		}
	}
	return answer, err
}

func (c call) dropUntouched(ctx context.Context, name string, created *table.Table) error {
	now, err := c.Lake.Load(ctx, name)
	if err != nil {
		return err
	}
	if now.MetadataLocation() != created.MetadataLocation() {
		return errors.New("another writer has committed to it")
	}
	_, err = c.Behind.Answer(ctx, c.For(rest.DropTable, lake.Ident(name)))
	return err
}
