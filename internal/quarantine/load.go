package quarantine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// load is what a branch brings to a table that has a side table.
type load struct {
	// Table is the change as it was found.
	*measure.Table
	rules config.Table
	// files are the data files that the branch adds, in the order that says which of two twins is the first.
	files []*loadedFile
	// key holds SQL for the columns of the table's key, if it has one.
	key []string

	// first counts the change as it was found, and now as it is after the rounds so far.
	first, now tally
	// asideBefore counts the rows that the branch had in the side table already.
	asideBefore int64
	moved       []batch
	movedRows   int64
	// written holds all the files that the rounds have made.
	written []iceberg.DataFile
}

// loadedFile is one of the branch's data files, and what has become of it.
type loadedFile struct {
	original lake.Unit
	// rest holds the rows that stay, in their order. It is the original until that is rewritten.
	rest      []lake.Unit
	rewritten bool
}

// tally counts the real rows of a change. gained is as the report counts those added,
// and changed is how many of the removed ones have the key of an added one.
type tally struct{ added, gained, removed, changed int64 }

func newLoad(ctx context.Context, r *reader.Reader, cfg *config.Config, name string) (*load, error) {
	t, before, err := r.FindWithBefore(ctx, name)
	if err != nil {
		return nil, err
	}
	key, err := reader.KeyOf(cfg, t.TableChange, before)
	if err != nil {
		return nil, err
	}
	rules, _ := cfg.Table(name)
	l := &load{Table: t, rules: rules, key: lists.Map(key, func(f mask.Field) string { return f.Value("") })}
	waiting := map[string]lake.Unit{}
	for _, u := range lake.OnlyIn(t.Added, t.Removed) {
		waiting[u.Data.FilePath()] = u
	}
	for _, commit := range t.Commits {
		for _, path := range commit.NewPaths() {
			if u, live := waiting[path]; live {
				l.files = append(l.files, &loadedFile{original: u, rest: []lake.Unit{u}})
				delete(waiting, path)
			}
		}
	}
	if l.first, err = l.count(ctx, r); err != nil {
		return nil, err
	}
	l.now = l.first
	if side := r.Change.Table(rules.Quarantine.Table); side != nil && len(side.Added) > 0 {
		l.asideBefore, err = countRows(ctx, r, "added."+sql.TableIdent(side.Name))
	}
	return l, err
}

func (l *load) count(ctx context.Context, r *reader.Reader) (n tally, _ error) {
	t, err := r.Find(ctx, l.Name)
	if err != nil {
		return n, err
	}
	added, removed := "added."+sql.TableIdent(l.Name), "removed."+sql.TableIdent(l.Name)
	counts := map[*int64]string{&n.added: added, &n.gained: t.Gained(), &n.removed: removed}
	if len(l.key) > 0 && len(t.Removed) > 0 {
		counts[&n.changed] = fmt.Sprintf("(SELECT %s FROM %s INTERSECT ALL SELECT %[1]s FROM %[3]s)", strings.Join(l.key, ", "), removed, added)
	}
	for count, from := range counts {
		if *count, err = countRows(ctx, r, from); err != nil {
			return n, err
		}
	}
	return n, nil
}

func countRows(ctx context.Context, r *reader.Reader, from string) (int64, error) {
	counted, err := r.Query(ctx, plan.Query{Name: "the rows of the change", Raw: true, SQL: "SELECT count(*) FROM " + from})
	if err != nil {
		return 0, err
	}
	return counted.Rows[0][0].Int(), nil
}

// recount proves that a round took so many rows from the change, and did nothing else to it.
func (l *load) recount(ctx context.Context, r *reader.Reader, taken int64) (err error) {
	before := l.now
	if l.now, err = l.count(ctx, r); err != nil {
		return err
	}
	if l.now.added != before.added-taken || l.now.removed != before.removed {
		return fmt.Errorf("the rows that stay in %s don't read back as they were, so nothing was set aside; fix the failing rows at their source", l.Name)
	}
	return nil
}

// checkMovable refuses a change from which no row can be taken safely.
func (l *load) checkMovable() error {
	const remedy = "fix the failing rows at their source and write the branch again"
	rewrote, err := l.RewroteSinceMove()
	switch {
	case err != nil:
		return err
	case rewrote:
		return refuse("the branch has rewritten its rows of %s since some were set aside, so those could be set aside twice; delete the branch and write it again", l.Name)
	case slices.ContainsFunc(l.Commits, func(c lake.Commit) bool { return c.Summary[lake.KeyRollback] != "" }):
		return refuse("the branch rolls %s back, so its rows are not a load's; waive the check, or write a branch that mends them", l.Name)
	case l.first.removed > 0 && len(l.key) == 0:
		return refuse("the branch also removes rows from %s, which has no `key`, so a failing row may be the new version of one of main's; give the table a key, or %s", l.Name, remedy)
	case !l.Head.Schema.Equals(l.NextSchema()):
		return refuse("the branch gives a column of %s a type that doesn't hold main's values; %s", l.Name, remedy)
	case len(l.files) != len(lake.OnlyIn(l.Added, l.Removed)):
		return refuse("the branch adds one data file to %s twice; write the branch again", l.Name)
	}
	for _, column := range l.Head.Schema.Fields() {
		if lake.IsSideColumn(column.Name) {
			return fmt.Errorf("%s has a column %s, which its side table needs for itself; rename it", l.Name, column.Name)
		}
	}
	return nil
}

// units lists the branch's files as they are now, in the order of their rows.
func (l *load) units() (units []lake.Unit) {
	for _, f := range l.files {
		units = append(units, f.rest...)
	}
	return units
}

func (l *load) statement(query string, args ...any) scan.Statement {
	return scan.Statement{SQL: fmt.Sprintf(query, args...), Secret: l.Secret()}
}
