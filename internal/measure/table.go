package measure

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/alike"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
)

// Table is a table that SQL may read. Both sides are read with the head's schema.
type Table struct {
	*lake.TableChange
	// Rules are the config's. A side table's also restrict what its source does.
	Rules      config.Table
	Restricted mask.Columns
	// Leased holds the restricted fields that the actor may see in rows that are shown.
	Leased map[int]bool
	// Alike says which rows that differ count as the same.
	Alike alike.Rule
}

// Source says how to read the table's files.
func (t *Table) Source() scan.Source {
	return scan.Source{IO: t.IO, Metadata: t.Table.Metadata(), NameMapping: t.NameMapping}
}

// column finds a top-level column of the head, in any case.
func (t *Table) column(name string) (iceberg.NestedField, bool) {
	for _, f := range t.Head.Schema.Fields() {
		if strings.EqualFold(f.Name, name) {
			return f, true
		}
	}
	return iceberg.NestedField{}, false
}

// field finds a column, or a field inside structs, by its path.
func (t *Table) field(path string) (mask.Field, error) {
	if f, found := mask.Find(t.Head.Schema, path); found {
		return f, nil
	}
	return mask.Field{}, fmt.Errorf("%s has no column %s", t.Name, path)
}

// secret reports whether any of the columns holds a restricted field.
func (t *Table) secret(columns []iceberg.NestedField) bool {
	return slices.ContainsFunc(columns, t.Restricted.AnyWithin)
}

// Secret reports whether any of the table's columns holds a restricted field.
func (t *Table) Secret() bool { return t.secret(t.Head.Schema.Fields()) }

func (t *Table) columnList() string { return scan.ColumnList(t.Head.Schema.Fields()) }

// Statement is SQL that reads all of a table's columns.
func (t *Table) Statement(query string) scan.Statement {
	return scan.Statement{SQL: query, Secret: t.Secret()}
}

// Hidden returns the fields that are masked in rows that are shown: the restricted ones that no lease has opened.
func (t *Table) Hidden() mask.Columns { return t.hiddenFrom(plan.Query{Shown: true}) }

func (t *Table) hiddenFrom(q plan.Query) mask.Columns {
	hidden := maps.Clone(t.Restricted)
	maps.DeleteFunc(hidden, func(id int, _ mask.Column) bool { return q.Shown && t.Leased[id] })
	return hidden
}

// addedRows is the real rows that the change adds, and removedRows those that it removes.
func (t *Table) addedRows() rowSet { return rowSet{t.Added, t.Removed} }

func (t *Table) removedRows() rowSet { return rowSet{t.Removed, t.Added} }

func changedFiles(t *Table) map[string]bool {
	changed := map[string]bool{}
	for _, u := range slices.Concat(t.Added, t.Removed) {
		changed[u.Data.FilePath()] = true
	}
	return changed
}

// copy returns a table whose change can be edited without touching t's.
func (t *Table) copy() *Table {
	table, change := *t, *t.TableChange
	table.TableChange = &change
	return &table
}

// withGroups returns a copy of a table whose sides have other groups.
func (t *Table) withGroups(base, head []*lake.Group) *Table {
	t = t.copy()
	t.Base.Groups, t.Head.Groups = base, head
	return t
}

// atHead returns a copy of a table with its head on both sides.
func (t *Table) atHead() *Table {
	t = t.copy()
	t.Base, t.Added, t.Removed, t.Commits = t.Head, nil, nil, nil
	return t
}
