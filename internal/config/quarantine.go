package config

import (
	"maps"
	"slices"
	"strings"
)

// Quarantine names the side table that takes a table's bad rows.
type Quarantine struct {
	Table string `yaml:"table" config:"required"`
	// Max is the most that one branch may set aside: a count, or a share of all the rows that it brought.
	Max   Amount `yaml:"max" config:"default=1%"`
	Place Place  `yaml:"-"`
}

func (*Quarantine) shortKey() string { return "table" }

func (q *Quarantine) check(s *scope) {
	checkTableName(s, "table", q.Table)
	if q.Max.Percent && Percent(q.Max.Value).overHundred() {
		s.errorf("max", "a share of the rows can't be over 100%%")
	}
}

// SideTables lists the tables that a `quarantine` names, sorted. They are governed, and need not exist.
func (c *Config) SideTables() (names []string) {
	for _, t := range c.Tables {
		if t.Quarantine != nil {
			names = append(names, t.Quarantine.Table)
		}
	}
	slices.Sort(names)
	return names
}

// IsSideTable reports whether some table's `quarantine` names that one.
func (c *Config) IsSideTable(name string) bool { return c.sourceOf(name) != "" }

// sourceOf returns the table whose side table has that name, or "".
func (c *Config) sourceOf(side string) string {
	for name, t := range c.Tables {
		if t.Quarantine != nil && t.Quarantine.Table == side {
			return name
		}
	}
	return ""
}

// sideRules returns a side table's rules. Its rows are bad by definition, so it
// takes from its source only who answers for them, and how they are masked.
func (c *Config) sideRules(side, source string) Table {
	from, _ := c.writtenRules(source)
	own, _ := c.writtenRules(side)
	t := Table{
		Owner: from.Owner, DirectWrites: from.DirectWrites, Routine: c.Tables[side].Routine,
		Columns: mergeColumns(own.Columns, from.Columns), Place: from.Quarantine.Place, SideOf: source,
	}
	for name, column := range t.Columns {
		t.Columns[name] = Column{Tags: column.Tags, Mask: column.Mask, MaskPattern: column.MaskPattern, NotSensitive: column.NotSensitive, Place: column.Place}
	}
	return t
}

// WithColumns returns the rules with more columns' rules laid over them.
func (t Table) WithColumns(columns map[string]Column) Table {
	t.Columns = mergeColumns(t.Columns, columns)
	return t
}

// checkSideTables holds each `quarantine` against the other entries of `tables`.
func (c *Config) checkSideTables(s *scope) {
	entries := map[string]value{}
	for _, entry := range s.entries("tables") {
		entries[entry.key] = entry
	}
	// SQL finds a table in any case, so these go by lower-case names.
	sources := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		q := c.Tables[name].Quarantine
		if q == nil {
			continue
		}
		at := value{path: entries[name].path + ".quarantine", line: q.Place.Line}
		switch other := sources[strings.ToLower(q.Table)]; {
		case strings.HasSuffix(name, "*"):
			s.d.fail(at, "a side table holds the rows of one table, so a namespace can't have one; set it under each table")
		case strings.EqualFold(q.Table, name):
			s.d.fail(at, "a table can't be its own side table; name another, such as %s_rejected", name)
		case other != "":
			s.d.fail(at, "%s is the side table of %s too; give each table its own", q.Table, other)
		default:
			sources[strings.ToLower(q.Table)] = name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		source := sources[strings.ToLower(name)]
		if source == "" {
			continue
		}
		if side := c.Tables[source].Quarantine.Table; side != name {
			s.d.fail(entries[name], "this differs only in case from %s, the side table of %s; spell both alike", side, source)
			continue
		}
		for _, key := range s.d.entries(entries[name]) {
			if key.key != "routine" {
				s.d.fail(key, "%s is the side table of %s, and takes its owner and masks from there; its own entry may have only `routine`", name, source)
			}
		}
	}
}
