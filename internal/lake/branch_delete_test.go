package lake_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
)

// overtaken is a catalog without transactions, in which another writer acts just before the first commit to one table.
type overtaken struct {
	catalog.Catalog
	table  string
	writer func()
}

func (c *overtaken) CommitTable(ctx context.Context, ident table.Identifier, requirements []table.Requirement, updates []table.Update) (table.Metadata, string, error) {
	if writer := c.writer; writer != nil && strings.Join(ident, ".") == c.table {
		c.writer = nil
		writer()
	}
	return c.Catalog.CommitTable(ctx, ident, requirements, updates)
}

func TestACommitThatOvertakesADeleteIsKept(t *testing.T) {
	for name, wantReason := range map[string]string{"sales.orders": "gained a commit", "sales.products": "gone from sales.orders already"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.main.Append(on("mon", 1))
			w.Create("sales.products", columns).Main().Append(on("mon", 1))
			late := w.Table(name).Branch("b")
			l := lake.New(&overtaken{w.Catalog, name, func() { late.Append(on("mon", 2)) }}, []string{"sales.*"})
			for _, branch := range []string{"a", "b", "c"} {
				w.ok(w.Governing("sales.*").CreateBranch(t.Context(), lake.NewBranch{Name: branch}))
			}
			listed, err := l.Branches(t.Context())
			w.ok(err)

			kept, err := l.DeleteBranches(t.Context(), listed)
			w.ok(err)
			if got := slices.Collect(maps.Keys(kept)); fmt.Sprint(got) != "[b]" {
				t.Fatalf("kept %q", got)
			}
			wantConflict(t, kept["b"], wantReason)
			wantIDs(t, "the late commit", late.Ints("id"), 1, 2)
			if left, err := l.Branches(t.Context()); err != nil || len(left) != 1 {
				t.Errorf("left %+v, %v", left, err)
			}
		})
	}
}

func TestABranchThatIsCreatedAgainAtItsHeadIsKept(t *testing.T) {
	w := newWorld(t)
	w.main.Append(on("mon", 1))
	w.main.Set(w.b.Append(on("mon", 2)))
	published, err := w.lake.Branch(t.Context(), "b")
	w.ok(err)
	w.ok(w.lake.CreateBranch(t.Context(), lake.NewBranch{Name: "b", Reset: true}))
	wantConflict(t, w.lake.DeleteBranch(t.Context(), published), "created again")
}
