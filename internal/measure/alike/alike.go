// Package alike says when two rows that differ count as the same row, by the columns'
// settings `volatile` and `tolerance`.
//
// That is only for counting and showing changed rows. Such a row still lands with its
// new cells, so whatever judges cells must read them all.
package alike

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/sql"
)

// Rule holds the fields of one table that may differ, by field id. With none, only equal rows are alike.
type Rule map[int]Leeway

// Leeway is how far a field may differ: in any way, or by a fraction of its old value.
type Leeway struct {
	Volatile  bool    `json:"volatile,omitempty"`
	Tolerance float64 `json:"tolerance,omitempty"`
}

// near reports whether a float has moved by no more than a fraction of its old value. A quotient
// is rounded as the fraction itself was, so a move of just that fraction is inside; a product
// could put it outside. Zero, an infinity and NaN are near only to themselves.
func near(before, after, fraction float64) bool {
	return before == after || math.IsNaN(before) && math.IsNaN(after) || math.Abs(after-before)/math.Abs(before) <= fraction
}

// nearSQL is near for DuckDB, to which NaN is above every number. Null too is near only to itself.
func nearSQL(before, after string, fraction float64) string {
	return fmt.Sprintf("(%s IS NOT DISTINCT FROM %s OR coalesce(abs(%[2]s - %[1]s) / abs(%[1]s) <= %[3]s, false))",
		asDouble(before), asDouble(after), asDouble(sql.Literal(strconv.FormatFloat(fraction, 'g', -1, 64))))
}

func asDouble(cell string) string { return "CAST(" + cell + " AS DOUBLE)" }

// Differs returns a SQL condition, which is never null: a column has changed between two of its cells.
func (r Rule) Differs(column iceberg.NestedField, before, after string) string {
	if r[column.ID].Volatile {
		return "false"
	}
	conditions := []string{r.Fixed(column, before) + " IS DISTINCT FROM " + r.Fixed(column, after)}
	afters := r.Floats(column, after)
	for i, f := range r.Floats(column, before) {
		conditions = append(conditions, "NOT "+nearSQL(f.SQL, afters[i].SQL, f.Tolerance))
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}

// Fixed returns SQL for the part of a cell in which alike rows are equal. It has the cell's type,
// with null for each field that has leeway.
func (r Rule) Fixed(f iceberg.NestedField, cell string) string {
	if _, free := r[f.ID]; free {
		return "(CASE WHEN false THEN " + cell + " END)"
	}
	if !r.Reaches(f) {
		return cell
	}
	var members []string
	for _, inner := range membersOf(f) {
		members = append(members, sql.Literal(inner.Name)+": "+r.Fixed(inner, mask.Member(cell, inner.Name)))
	}
	return "(CASE WHEN " + cell + " IS NOT NULL THEN {" + strings.Join(members, ", ") + "} END)"
}

// Float is a field that has a tolerance, as SQL for a DOUBLE.
type Float struct {
	SQL       string
	Tolerance float64
}

// Floats lists the fields of a cell that have a tolerance.
func (r Rule) Floats(f iceberg.NestedField, cell string) (floats []Float) {
	switch leeway := r[f.ID]; {
	case leeway.Volatile:
		return nil
	case leeway.Tolerance > 0:
		return []Float{{asDouble(cell), leeway.Tolerance}}
	}
	for _, inner := range membersOf(f) {
		floats = append(floats, r.Floats(inner, mask.Member(cell, inner.Name))...)
	}
	return floats
}

// IsVolatile reports whether a field is volatile, or lies in one that is.
func (r Rule) IsVolatile(f mask.Field) bool {
	return r[f.ID].Volatile || slices.ContainsFunc(f.Parents, func(parent iceberg.NestedField) bool { return r[parent.ID].Volatile })
}

// Reaches reports whether a field, or one inside it, has leeway.
func (r Rule) Reaches(f iceberg.NestedField) bool {
	_, free := r[f.ID]
	return free || slices.ContainsFunc(membersOf(f), r.Reaches)
}

func membersOf(f iceberg.NestedField) []iceberg.NestedField {
	if s, isStruct := f.Type.(*iceberg.StructType); isStruct {
		return s.FieldList
	}
	return nil
}

// Of finds the rule of a table whose head has a schema. A field goes by the name that it had before
// the change, so that no rename hides a change to its cells. Older schemas don't count, since any
// writer can add one. A name that means no column is passed over: a namespace's rules serve many tables.
func Of(table string, rules config.Table, before, head *iceberg.Schema) (Rule, error) {
	earlier := map[int]string{}
	for _, f := range mask.Fields(before) {
		earlier[f.ID] = f.Path
	}
	rule := Rule{}
	var place config.Place
	for _, f := range mask.Fields(head) {
		leeway, at := named(rules, cmp.Or(earlier[f.ID], f.Path))
		if leeway == (Leeway{}) {
			continue
		}
		if err := leeway.fits(f, rules.Key, head); err != nil {
			return nil, fmt.Errorf("%s: %s.%s %w", at, table, f.Path, err)
		}
		rule[f.ID], place = leeway, at
	}
	if len(rule) > 0 && !slices.ContainsFunc(head.Fields(), rule.compares) {
		return nil, fmt.Errorf("%s: every column of %s is volatile, so no row could count as changed; leave one that isn't", place, table)
	}
	return rule, nil
}

// named returns the leeway that the config gives a dotted name, and where it does.
func named(rules config.Table, path string) (Leeway, config.Place) {
	for _, name := range slices.Sorted(maps.Keys(rules.Columns)) {
		if strings.EqualFold(name, path) {
			column := rules.Columns[name]
			return Leeway{Volatile: column.IsVolatile(), Tolerance: column.Tolerates()}, column.Place
		}
	}
	return Leeway{}, config.Place{}
}

// Loosens reports whether a field may differ by more under a new dotted name than under its old one.
func Loosens(rules config.Table, from, to string) bool {
	old, _ := named(rules, from)
	now, _ := named(rules, to)
	return !old.Volatile && (now.Volatile || now.Tolerance > old.Tolerance)
}

// fits says why a field can't have this leeway, in words that follow its name.
func (l Leeway) fits(f mask.Field, key []string, head *iceberg.Schema) error {
	setting := "have a tolerance"
	if l.Volatile {
		setting = "be volatile"
	}
	for _, name := range key {
		if k, found := mask.Find(head, name); found && (f.IsWithin(k) || k.IsWithin(f)) {
			return fmt.Errorf("can't %s, since the table's key has %s, and a row with another key is another row", setting, k.Path)
		}
	}
	if f.InCollection() {
		return fmt.Errorf("can't %s, since it is inside a list or a map, and a row has no one value of it", setting)
	}
	if kind := f.Type.Type(); !l.Volatile && kind != "float" && kind != "double" {
		return fmt.Errorf("can't %s, since its type is %s; only a float or a double can", setting, kind)
	}
	return nil
}

// compares reports whether any value in a field can make a row count as changed.
func (r Rule) compares(f iceberg.NestedField) bool {
	members := membersOf(f)
	return !r[f.ID].Volatile && (members == nil || slices.ContainsFunc(members, r.compares))
}
