package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/support/panics"
)

// parallelism bounds the requests that one step has in flight. They wait on
// the network, so it does not follow the number of cores.
const parallelism = 16

// Lake is the governed part of a catalog. It keeps no state between calls, and
// is safe for concurrent use.
type Lake struct {
	// Now is the clock that dates branches.
	Now func() time.Time

	cat       catalog.Catalog
	inspector Inspector
	governed  []string
	// optional are those of the governed tables that need not exist.
	optional []string
	// lenient passes over governed tables and namespaces that do not exist yet.
	lenient bool
}

// New governs the named tables of a catalog. `ns.*` names every table of a namespace.
// Those that are also named as optional need not exist.
func New(cat catalog.Catalog, governed []string, optional ...string) *Lake {
	return &Lake{Now: time.Now, cat: cat, governed: slices.Clone(governed), optional: optional}
}

// mustExist reports whether it is an error that the catalog lacks a governed table.
func (l *Lake) mustExist(name string) bool {
	return !l.lenient && slices.Contains(l.governed, name) && !slices.Contains(l.optional, name)
}

// Inspector tells a replay what metadata cannot.
type Inspector struct {
	// SameRows proves from the rows themselves that added holds exactly the rows
	// of removed. Without it no rewrite counts as row-preserving.
	SameRows func(ctx context.Context, c *TableChange, added, removed []Unit) (bool, error)
	// Restricted returns the ids of a table's restricted columns, whose partition
	// values stay out of messages. If it fails, all values do.
	Restricted func(name string, schemas []*iceberg.Schema) ([]int, error)
}

// With returns a lake like l, whose replays ask an inspector.
func (l *Lake) With(inspector Inspector) *Lake {
	inspected := *l
	inspected.inspector = inspector
	return &inspected
}

// Catalog is the catalog that the lake reads.
func (l *Lake) Catalog() catalog.Catalog { return l.cat }

// Ident splits a dotted table name.
func Ident(name string) table.Identifier { return strings.Split(name, ".") }

func namespaceOf(name string) string { return name[:max(strings.LastIndex(name, "."), 0)] }

// Governs reports whether a table of that name is governed, or would be if it existed.
func (l *Lake) Governs(name string) bool {
	return slices.Contains(l.governed, name) || slices.Contains(l.governed, namespaceOf(name)+".*")
}

// MayCreate reports whether a branch may create a table of that name: one that is governed, or lies beside one, where an audit finds it.
func (l *Lake) MayCreate(name string) bool {
	return slices.ContainsFunc(l.governed, func(g string) bool { return namespaceOf(g) == namespaceOf(name) })
}

// Excuses reports that an error of Load only says that main lacks a table which need not exist.
// One that a pattern matched may be a branch's placeholder, or may have gone since it was listed.
func (l *Lake) Excuses(name string, err error) bool {
	return errors.Is(err, catalog.ErrNoSuchTable) && !l.mustExist(name)
}

// Tables returns the sorted names of the governed tables: those that must exist, and those of the others that main has.
// It loads the others to find out, so a caller that goes on to load them all should start from Names.
func (l *Lake) Tables(ctx context.Context) ([]string, error) {
	names, err := l.Names(ctx)
	if err != nil {
		return nil, err
	}
	onMain, err := each(names, func(name string) (string, error) {
		if l.mustExist(name) {
			return name, nil
		}
		if _, err := l.Load(ctx, name); l.Excuses(name, err) {
			return "", nil
		}
		return name, nil // One that can't be loaded does exist.
	})
	return slices.DeleteFunc(onMain, func(name string) bool { return name == "" }), err
}

// Names is Tables with the placeholders, and the optional tables that don't exist. It loads no table.
func (l *Lake) Names(ctx context.Context) ([]string, error) {
	var names []string
	for _, g := range l.governed {
		namespace, isPattern := strings.CutSuffix(g, ".*")
		if !isPattern {
			names = append(names, g)
			continue
		}
		listed, err := l.list(ctx, namespace)
		if err != nil && (!l.lenient || !errors.Is(err, catalog.ErrNoSuchNamespace)) {
			return nil, fmt.Errorf("list the tables of %s: %w", g, err)
		}
		names = append(names, listed...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// NamesSoFar is Names, but takes a namespace that doesn't exist yet to be empty.
func (l *Lake) NamesSoFar(ctx context.Context) ([]string, error) { return l.existing().Names(ctx) }

func (l *Lake) list(ctx context.Context, namespace string) ([]string, error) {
	var names []string
	for ident, err := range l.cat.ListTables(ctx, Ident(namespace)) {
		if err != nil {
			return nil, err
		}
		names = append(names, namespace+"."+ident[len(ident)-1])
	}
	return names, nil
}

// Load reads a table's metadata, governed or not. The error for a missing table
// wraps catalog.ErrNoSuchTable.
func (l *Lake) Load(ctx context.Context, name string) (*table.Table, error) {
	return l.LoadOn(ctx, name, table.MainBranch)
}

// LoadOn is Load, and also finds a table that a branch has created.
func (l *Lake) LoadOn(ctx context.Context, name, branch string) (*table.Table, error) {
	tbl, err := l.load(ctx, name)
	if err == nil && hiddenFrom(tbl.Metadata(), branch) {
		return nil, notYet(name, tbl.Metadata())
	}
	return tbl, err
}

func (l *Lake) load(ctx context.Context, name string) (*table.Table, error) {
	tbl, err := panics.Read("the metadata of "+name, func() (*table.Table, error) { return l.cat.LoadTable(ctx, Ident(name)) })
	switch {
	case err == nil:
		return tbl, nil
	case errors.Is(err, catalog.ErrNoSuchTable), errors.Is(err, catalog.ErrNoSuchNamespace):
		hint := "check the name and the catalog's `name`, or create it with `wapgate import --create`"
		if others, _ := l.list(ctx, namespaceOf(name)); len(others) > 0 {
			hint = "the nearest are " + nearest(name, others)
		}
		return nil, fmt.Errorf("%s: %w in the catalog; %s", name, catalog.ErrNoSuchTable, hint)
	default:
		return nil, fmt.Errorf("load table %s: %w", name, err)
	}
}

// Metadata returns a table's metadata, or nil for a table that doesn't exist.
func (l *Lake) Metadata(ctx context.Context, name string) (table.Metadata, error) {
	live, err := l.Load(ctx, name)
	if errors.Is(err, catalog.ErrNoSuchTable) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return live.Metadata(), nil
}

// named is a loaded table under its governed name.
type named struct {
	name string
	*table.Table
}

// loadAll loads the governed tables, with the placeholders.
func (l *Lake) loadAll(ctx context.Context) ([]named, error) {
	names, err := l.Names(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := each(names, func(name string) (named, error) {
		tbl, err := l.load(ctx, name)
		if l.Excuses(name, err) {
			err = nil
		}
		return named{name, tbl}, err
	})
	return slices.DeleteFunc(tables, func(t named) bool { return t.Table == nil }), err
}

// existing is the lake less the tables that do not exist yet. Branches are managed
// on it, since the job that writes a branch may be the one to create its tables.
func (l *Lake) existing() *Lake {
	lenient := *l
	lenient.lenient = true
	return &lenient
}

// each maps in parallel, and returns the error of the earliest item that failed,
// so that a message does not depend on timing. It derives no context: a table's
// file IO outlives the call that loaded it.
func each[T, R any](items []T, f func(T) (R, error)) ([]R, error) {
	results := make([]R, len(items))
	err := panics.Each(len(items), parallelism, func(i int) (err error) {
		results[i], err = f(items[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// ungoverned loads the neighbours of governed tables that have the branch. It
// feeds a warning, so a neighbour that we may not list or read is passed over.
func (l *Lake) ungoverned(ctx context.Context, branch string) []named {
	return l.neighbours(ctx, func(meta table.Metadata) bool {
		tip, _ := tipOf(meta, branch)
		return tip != nil
	})
}

func (l *Lake) neighbours(ctx context.Context, wanted func(table.Metadata) bool) []named {
	var others []string
	seen := map[string]bool{}
	for _, g := range l.governed {
		namespace := namespaceOf(g)
		if seen[namespace] || l.Governs(namespace+".*") {
			continue
		}
		seen[namespace] = true
		listed, _ := l.list(ctx, namespace)
		others = append(others, slices.DeleteFunc(listed, l.Governs)...)
	}
	slices.Sort(others)
	found, _ := each(others, func(name string) (named, error) {
		if tbl, err := l.load(ctx, name); err == nil && wanted(tbl.Metadata()) {
			return named{name, tbl}, nil
		}
		return named{}, nil
	})
	return slices.DeleteFunc(found, func(t named) bool { return t.Table == nil })
}
