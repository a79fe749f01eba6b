package config

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/support/address"
)

// defaultRevenueLimit is the max_change of the KPI named revenue. It holds for each direction that has no limit of its own.
const defaultRevenueLimit Percent = "8.5"

// Governed lists the table names, with the side tables, and `namespace.*` patterns, sorted.
func (c *Config) Governed() []string {
	written := slices.DeleteFunc(slices.Collect(maps.Keys(c.Tables)), func(name string) bool { return c.Tables[name].Implied })
	return slices.Compact(slices.Sorted(slices.Values(append(written, c.SideTables()...))))
}

// RolesOf returns the roles that `people` gives a name.
func (c *Config) RolesOf(name string) []string {
	var roles []string
	for written, person := range c.People {
		if address.Same(written, name) {
			roles = append(roles, person.Roles...)
		}
	}
	return roles
}

// namespacePattern returns the `namespace.*` that covers a table.
func namespacePattern(table string) string {
	return table[:strings.LastIndex(table, ".")+1] + "*"
}

// Table returns a table's rules, and whether it is governed. The table's own
// entry is laid over its namespace's: its settings win, while tags and
// expectations add up. DirectWrites and each column's Mask are never empty.
// A side table has its source's owner and masks, and none of its checks.
func (c *Config) Table(name string) (Table, bool) {
	if source := c.sourceOf(name); source != "" {
		return c.sideRules(name, source), true
	}
	return c.writtenRules(name)
}

func (c *Config) writtenRules(name string) (Table, bool) {
	own, named := c.Tables[name]
	shared, covered := c.Tables[namespacePattern(name)]
	if name == namespacePattern(name) {
		shared = Table{}
	}
	t := Table{
		Owner:        cmp.Or(own.Owner, shared.Owner),
		Key:          own.Key,
		Routine:      cmp.Or(own.Routine, shared.Routine),
		Watch:        cmp.Or(own.Watch, shared.Watch),
		DirectWrites: cmp.Or(own.DirectWrites, shared.DirectWrites, "deny"),
		Quarantine:   own.Quarantine,
		Columns:      mergeColumns(shared.Columns, own.Columns),
		Expect:       slices.Concat(shared.Expect, own.Expect),
		Place:        cmp.Or(own.Place, shared.Place),
	}
	if t.Watch != nil && !t.Watch.Enabled {
		t.Watch = nil
	} else if t.Watch != nil && own.Watch == nil {
		t.Watch = new(*t.Watch)
		t.Watch.Shared = true
	}
	if t.Key == nil {
		t.Key = shared.Key
	}
	return t, named || covered
}

// mergeColumns lays own over shared. A column's name matches in any case, and the spelling in own wins.
func mergeColumns(shared, own map[string]Column) map[string]Column {
	all, spellings := map[string]Column{}, map[string]string{}
	for _, columns := range []map[string]Column{shared, own} {
		for _, written := range slices.Sorted(maps.Keys(columns)) {
			earlier := cmp.Or(spellings[strings.ToLower(written)], written)
			merged := columns[written].Over(all[earlier])
			merged.Mask = cmp.Or(merged.Mask, MaskStored)
			delete(all, earlier)
			all[written], spellings[strings.ToLower(written)] = merged, written
		}
	}
	return all
}

// TableWith returns the first governed table, or pattern, whose rules have a key such as `watch`.
func (c *Config) TableWith(key string) (string, bool) {
	for _, name := range c.Governed() {
		rules, _ := c.Table(name)
		for f, value := range reflect.ValueOf(rules).Fields() {
			if f.Tag.Get("yaml") == key && !value.IsZero() {
				return name, true
			}
		}
	}
	return "", false
}

// Over lays a column's rules over shared ones: its settings win, and tags add up.
func (c Column) Over(shared Column) Column {
	c.Tags = slices.Compact(slices.Sorted(slices.Values(slices.Concat(shared.Tags, c.Tags))))
	if c.Mask == "" && c.MaskPattern == "" {
		c.Mask, c.MaskPattern = shared.Mask, shared.MaskPattern
	}
	if c.Volatile == nil && c.Tolerance == nil {
		c.Volatile, c.Tolerance = shared.Volatile, shared.Tolerance
	}
	c.Place = cmp.Or(c.Place, shared.Place)
	c.Ratio = cmp.Or(c.Ratio, shared.Ratio)
	c.Additive = cmp.Or(c.Additive, shared.Additive)
	c.NotSensitive = c.NotSensitive || shared.NotSensitive
	return c
}

// AddKPI sets a KPI, fills in its defaults, and lists it after the others.
func (c *Config) AddKPI(name string, k KPI) {
	k.Format, k.Better = cmp.Or(k.Format, "number"), cmp.Or(k.Better, "higher")
	if name == "revenue" && k.MaxChange == nil && (k.MaxRise == nil || k.MaxFall == nil) {
		k.MaxChange = new(defaultRevenueLimit)
	}
	if c.KPIs == nil {
		c.KPIs = map[string]KPI{}
	}
	c.KPIs[name] = k
	if !slices.Contains(c.kpiOrder, name) {
		c.kpiOrder = append(c.kpiOrder, name)
	}
}

// KPINames lists the KPIs in the file's order. That order is for display, and
// must stay out of every digest.
func (c *Config) KPINames() []string {
	rank := func(name string) uint { return uint(slices.Index(c.kpiOrder, name)) } // absent ones go last
	return slices.SortedFunc(maps.Keys(c.KPIs), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
	})
}
