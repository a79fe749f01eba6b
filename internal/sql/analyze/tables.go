// Package analyze reads what a SELECT means from its syntax tree, without
// running it: the columns that it uses, whether a restricted cell can come out
// of it, and whether it sums or averages ratios.
//
// All three rest on one resolver, which turns each expression into a term over
// the columns of base tables. Where DuckDB's binder could read a name in two
// ways the term holds both, and what the resolver doesn't understand becomes an
// opaque term over every column in reach, so that it errs towards too much.
package analyze

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// Tables holds the tables that a query may name, by dotted name.
type Tables map[string]Table

// Table is what the analysis knows of a table.
type Table struct {
	Schema *iceberg.Schema
	// Restricted says whether the field with this id is restricted. What is
	// inside a restricted field is restricted too. Nil restricts nothing.
	Restricted func(fieldID int) bool
	// Key names the columns that tell one row from another, if they are known.
	Key []string
	// Ratios holds the expression of each column that is declared a ratio, and
	// Additive what is declared of whether a column may be summed, by field id.
	Ratios   map[int]sql.Expr
	Additive map[int]bool
}

// Column is a column of a base table, or a field inside one.
type Column struct {
	Table string
	// Name is spelt as in the schema, with dots for a nested field.
	Name string
	// ID is the field's id, and RootID that of the top-level column that holds it.
	ID, RootID int
}

func (c Column) String() string { return c.Table + "." + c.Name }

// UnknownTableError reports a table that is not among those given.
type UnknownTableError struct {
	Name  string
	Known []string
}

func (e *UnknownTableError) Error() string {
	return fmt.Sprintf("there is no table %s among those that wapgate reads: %s", e.Name, format.List(e.Known, 10))
}

// find looks a table up as DuckDB would, also under the prefixes that name its
// other sides.
func (ts Tables) find(name string) (string, bool) {
	if _, ok := ts[name]; ok {
		return name, true
	}
	for _, prefix := range []string{"", "base.", "added.", "removed.", "(gained).", "(lost)."} {
		for _, known := range ts.names() {
			if sameName(prefix+known, name) {
				return known, true
			}
		}
	}
	return "", false
}

func (ts Tables) names() []string { return slices.Sorted(maps.Keys(ts)) }

// field is a Column with what the analysis needs to know of it.
type field struct {
	Column
	// leaf is the field's own name, without those of the fields around it.
	leaf string
	typ  iceberg.Type
	// restricted is set if this field, or one around it, is restricted.
	restricted bool
	table      Table
}

// columns returns those of a table, as read through rel.
func (ts Tables) columns(name string, rel *relation) []output {
	root := &field{Column: Column{Table: name}, table: ts[name]}
	var out []output
	for _, f := range ts[name].Schema.Fields() {
		out = append(out, output{name: f.Name, term: &term{kind: column, field: root.child(f), rel: rel}})
	}
	return out
}

func (f *field) child(nested iceberg.NestedField) *field {
	c := &field{Column: Column{f.Table, nested.Name, nested.ID, nested.ID}, leaf: nested.Name, typ: nested.Type, table: f.table}
	if f.typ != nil {
		c.Name, c.RootID = f.Name+"."+nested.Name, f.RootID
	}
	c.restricted = f.restricted || f.table.Restricted != nil && f.table.Restricted(nested.ID)
	return c
}

func (f *field) children() []*field {
	nested, ok := f.typ.(iceberg.NestedType)
	if !ok {
		return nil
	}
	return lists.Map(nested.Fields(), f.child)
}

func (f *field) numeric() bool {
	switch f.typ.(type) {
	case iceberg.Int32Type, iceberg.Int64Type, iceberg.Float32Type, iceberg.Float64Type, iceberg.DecimalType:
		return true
	}
	return false
}

// fold lowers ASCII letters only, as DuckDB does with names.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

func sameName(a, b string) bool { return len(a) == len(b) && fold(a) == fold(b) }
