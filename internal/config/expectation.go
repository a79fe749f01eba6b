package config

import (
	"reflect"
	"slices"
	"strings"
)

// Expectation is one entry of a table's `expect` list. Exactly one check is set.
// The fields tagged `kind` are the table of kinds; the evaluator has an entry for each.
type Expectation struct {
	NotNull    []string    `yaml:"not_null" config:"kind=rows,set"`
	Unique     []string    `yaml:"unique" config:"kind=rows,set"`
	InSet      *InSet      `yaml:"in_set" config:"kind=rows"`
	Between    *Between    `yaml:"between" config:"kind=rows"`
	Matches    *Matches    `yaml:"matches" config:"kind=rows"`
	References *References `yaml:"references" config:"kind=rows"`
	Fresh      *Fresh      `yaml:"fresh" config:"kind=amount"`
	RowCount   *RowCount   `yaml:"row_count" config:"kind=amount"`
	SQL        string      `yaml:"sql" config:"kind=rows"`

	// NullsEqual makes Unique take a null for a value, as GROUP BY does.
	NullsEqual bool `yaml:"nulls_equal"`
	// Severity is deny or warn, and Scope is added or table.
	Severity string   `yaml:"severity" config:"default=deny,oneof=deny|error|warn"`
	Mostly   *Percent `yaml:"mostly"`
	Scope    string   `yaml:"scope" config:"default=added,oneof=added|table"`
	Place    Place    `yaml:"-"`
}

// ExpectationKinds lists the keys that make a check.
func ExpectationKinds() []string {
	var keys []string
	for f := range reflect.TypeFor[Expectation]().Fields() {
		if tags := tagsOf(f); tags.kind != "" {
			keys = append(keys, tags.key)
		}
	}
	return keys
}

// Kind returns the key of the check, or "" if it is empty.
func (e *Expectation) Kind() string { return e.kindTags().key }

// JudgesRows reports that single rows pass or fail the check, and not the load as a whole.
func (e *Expectation) JudgesRows() bool { return e.kindTags().kind == "rows" }

func (e *Expectation) kindTags() field {
	for f, v := range reflect.ValueOf(*e).Fields() {
		empty := v.IsZero() || v.Kind() == reflect.Slice && v.Len() == 0 || v.Kind() == reflect.String && strings.TrimSpace(v.String()) == ""
		if tags := tagsOf(f); tags.kind != "" && !empty {
			return tags
		}
	}
	return field{}
}

// InSet allows only the listed values, kept as they were typed.
type InSet struct {
	Column string   `yaml:"column" config:"required"`
	Values []string `yaml:"values" config:"required,set"`
}

// Between bounds a column on one side or both, inclusively.
type Between struct {
	Column string  `yaml:"column" config:"required"`
	Min    *string `yaml:"min"`
	Max    *string `yaml:"max"`
}

// Matches holds a column to a regular expression.
type Matches struct {
	Column  string `yaml:"column" config:"required"`
	Pattern string `yaml:"pattern" config:"required"`
}

// References is a foreign key.
type References struct {
	Column string `yaml:"column" config:"required"`
	Table  string `yaml:"table" config:"required"`
	To     string `yaml:"to" config:"required"`
}

// Fresh bounds the age of a column's newest value.
type Fresh struct {
	Column string   `yaml:"column" config:"required"`
	Within Duration `yaml:"within" config:"required"`
}

// RowCount bounds the rows that a branch adds or removes, and the table's size.
type RowCount struct {
	MinAdded   *int64 `yaml:"min_added"`
	MaxAdded   *int64 `yaml:"max_added"`
	MaxRemoved *int64 `yaml:"max_removed"`
	Min        *int64 `yaml:"min"`
	Max        *int64 `yaml:"max"`
}

func (e *Expectation) check(s *scope) {
	checks := ExpectationKinds()
	given := slices.DeleteFunc(slices.Clone(checks), func(key string) bool { return !s.has(key) })
	switch {
	case len(given) == 0:
		s.errorf("", "name a check: one of %s", strings.Join(checks, ", "))
	case len(given) > 1:
		s.errorf(given[1], "%s share one entry; start each check with its own `-`", strings.Join(given, " and "))
	case e.Kind() == "":
		s.errorf(given[0], "the check is empty")
	case e.Mostly != nil && !e.JudgesRows():
		s.errorf("mostly", "%s judges no single rows, so it takes no mostly", given[0])
	case e.NullsEqual && given[0] != "unique":
		s.errorf("nulls_equal", "%s compares no keys; only unique takes nulls_equal", given[0])
	case e.Mostly != nil && e.Mostly.overHundred():
		s.errorf("mostly", "a share of the rows can't be over 100%%")
	}
	checkNames(s, "not_null", e.NotNull)
	checkNames(s, "unique", e.Unique)
	if e.Severity == "error" { // dbt's word
		e.Severity = "deny"
	}
}

func (b *Between) check(s *scope) {
	if b.Min == nil && b.Max == nil {
		s.errorf("", "give min, max or both")
	}
	if b.Min == nil || b.Max == nil {
		return
	}
	low, errLow := parseDecimal(*b.Min)
	high, errHigh := parseDecimal(*b.Max)
	if errLow == nil && errHigh == nil && low.GreaterThan(high) {
		s.errorf("min", "min is above max, so no value could pass")
	}
}

func (m *Matches) check(s *scope) { checkPattern(s, "pattern", m.Pattern) }

func (r *References) check(s *scope) { checkTableName(s, "table", r.Table) }

func (r *RowCount) check(s *scope) {
	crossed := func(low, high *int64) bool { return low != nil && high != nil && *low > *high }
	switch {
	case *r == RowCount{}:
		s.errorf("", "give one of min_added, max_added, max_removed, min and max")
	case crossed(r.MinAdded, r.MaxAdded), crossed(r.Min, r.Max):
		s.errorf("", "the minimum is above the maximum, so no branch could pass")
	}
}
