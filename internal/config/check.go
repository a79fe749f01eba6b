package config

import (
	"regexp"
	"slices"
	"strings"
)

// Version is the newest version of the file that this package reads.
const Version = 1

func (c *Config) check(s *scope) {
	if c.Version != Version {
		s.errorf("version", "the version must be %d", Version)
	}
	if c.TaggedPublishes < 0 {
		s.errorf("tagged_publishes", "it can't be negative; 0 sets no tags")
	}
	c.StateIsDefault = true
	if s.has("state") {
		// `state: ${STATE}` with an empty variable falls back to the default too.
		text, _ := s.d.scalar(s.keys["state"])
		c.StateIsDefault = text == ""
	}
	var err error
	if c.Location, err = ParseZone(c.Timezone); err != nil {
		s.errorf("timezone", "%v", err)
	}
	if s.has("catalog") {
		checkCatalog(s, c.Catalog)
	}
	for _, entry := range s.entries("tables") {
		if !IsTablePattern(entry.key) {
			s.d.fail(entry, "write a table as namespace.table, or a whole namespace as namespace.*")
		}
	}
	c.checkSideTables(s)
	for _, entry := range s.entries("kpis") {
		for _, other := range c.kpiOrder {
			if strings.EqualFold(other, entry.key) {
				s.d.fail(entry, "SQL can't tell this name from %q; rename one", other)
			}
		}
		c.AddKPI(entry.key, c.KPIs[entry.key])
	}
}

// IsTablePattern reports whether name is namespace.table or namespace.*.
func IsTablePattern(name string) bool {
	parts := strings.Split(name, ".")
	return len(parts) > 1 && !slices.Contains(parts, "") && !strings.Contains(strings.TrimSuffix(name, ".*"), "*")
}

// IsTableName reports whether name is namespace.table.
func IsTableName(name string) bool { return IsTablePattern(name) && !strings.HasSuffix(name, "*") }

func checkTableName(s *scope, key, name string) {
	if name != "" && !IsTableName(name) {
		s.errorf(key, "write the table %q as namespace.table", name)
	}
}

func checkPattern(s *scope, key, pattern string) {
	if _, err := regexp.Compile(pattern); err != nil {
		s.errorf(key, "%v; patterns use RE2 syntax", err)
	}
}

func checkNames(s *scope, key string, names []string) {
	for i, name := range names {
		if strings.TrimSpace(name) == "" {
			s.errorf(key, "an entry is empty")
		} else if slices.Contains(names[:i], name) {
			s.errorf(key, "%q is listed twice", name)
		}
	}
}

func (t *Table) check(s *scope) { checkNames(s, "key", t.Key) }

func (r *Routine) check(s *scope) {
	if r.Where == "" && r.MaxChanged == nil && r.MaxDeleted == nil {
		s.errorf("", "say what is routine, with where, max_changed or max_deleted")
	}
}

func (c *Column) check(s *scope) {
	for i, tag := range c.Tags {
		c.Tags[i] = strings.ToLower(strings.TrimSpace(tag))
	}
	checkNames(s, "tags", c.Tags)
	checkPattern(s, "mask_pattern", c.MaskPattern)
	if c.MaskPattern != "" && c.Mask == MaskOnRead {
		s.errorf("mask_pattern", "mask_pattern describes stored masks, but with `mask: on_read` the files hold plain values; keep one")
	}
	if c.IsVolatile() && c.Tolerates() > 0 {
		s.errorf("tolerance", "a volatile column may differ by any amount, so it takes no tolerance; keep one")
	}
	if c.Ratio != "" && !strings.Contains(c.Ratio, "/") {
		s.errorf("ratio", "write a ratio as numerator / denominator")
	}
}

func (k *KPI) check(s *scope) {
	switch {
	case k.Expr != "" && k.SQL+k.Table+k.From != "":
		s.errorf("expr", "a KPI with expr is worked out from other KPIs, and takes no sql, table or from")
	case k.Expr != "":
	case strings.TrimSpace(k.SQL) == "":
		s.errorf("", "a KPI needs sql (with table or from), or expr")
	case (k.Table == "") == (k.From == ""):
		s.errorf("", "a KPI with sql needs either table or from, and not both")
	}
	checkTableName(s, "table", k.Table)
	checkNames(s, "by", k.By)
	if key := k.KeyWithoutSegments(); key != "" {
		s.errorf(key, "there are no segments to limit; add `by: [column]`")
	}
}

func (p *Period) check(s *scope) {
	if p.Window < 1 {
		s.errorf("window", "the window must hold at least 1 period")
	}
	switch {
	case p.Segments == nil:
	case *p.Segments && p.SegmentLimit() == nil:
		s.errorf("segments", "the segments have no limit; give the period a max_change or a max_segment_change")
	case !*p.Segments && p.MaxSegmentChange != nil:
		s.errorf("segments", "it switches max_segment_change off; keep one")
	}
}

func (d *Drift) check(s *scope) {
	if d.Publishes < 1 {
		s.errorf("publishes", "drift is summed over at least 1 publish")
	}
}

func (c *Consumer) check(s *scope) { checkNames(s, "depends_on", c.DependsOn) }
