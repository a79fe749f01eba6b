package measure

import (
	"cmp"
	"maps"
	"slices"

	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// DuckDB's planning grows with the square of a statement's aggregates, and it computes each of them for
// each grouping. So the measures of one FROM clause are divided into parts, with a statement
// each. An ordinary config has one part.
const (
	partColumns   = 256
	partGroupings = 16
	// partWaste bounds the columns that are computed for a grouping which doesn't need them.
	partWaste = 256
)

// withinBounds takes a statement's columns and groupings, and how many of their pairs are needed.
func withinBounds(columns, groupings, needed int) bool {
	return columns <= partColumns && groupings <= partGroupings && columns*groupings-needed <= partWaste
}

// demand is what a measure asks of a statement.
type demand struct {
	*compiledMeasure
	// keys is empty for a total.
	keys string
	// widths holds the number of columns that each of its calls takes.
	widths map[string]int
}

// part is the demands that one statement meets.
type part struct {
	widths map[string]int
	// needs holds the calls of each grouping. Totals come from the first grouping's groups.
	needs           map[string]map[string]bool
	first           string
	columns, needed int
}

// divide gives each measure its part.
func divide(measures []*compiledMeasure) {
	demands := map[string][]demand{}
	for _, c := range measures {
		// One that differs between audits mustn't move the others, whose cached results hold only while their part stays the same.
		if !c.Apart && !readsClock(c.from.Selecting(slices.Concat(c.by, c.calls)...)) {
			key := digest(sql.Encode(c.from), c.Rows)
			demands[key] = append(demands[key], c.demand())
		}
	}
	for _, alike := range demands {
		// Those of one grouping come together. Totals come last, since most find their calls in a part already.
		slices.SortStableFunc(alike, func(a, b demand) int { return cmp.Compare(b.keys, a.keys) })
		var parts []*part
		for _, d := range alike {
			d.part = slices.IndexFunc(parts, func(p *part) bool { return p.meets(d) })
			if d.part >= 0 {
				continue
			}
			if len(parts) == 0 || !withinBounds(parts[len(parts)-1].grownBy(d)) {
				parts = append(parts, &part{widths: map[string]int{}, needs: map[string]map[string]bool{}, first: d.keys})
			}
			d.part = len(parts) - 1
			parts[d.part].add(d)
		}
	}
}

func (c *compiledMeasure) demand() demand {
	d := demand{compiledMeasure: c, widths: map[string]int{}}
	if len(c.by) > 0 {
		d.keys = digest(lists.Map(c.by, func(key sql.Expr) string { return sql.Encode(key) }))
	}
	for at, call := range c.calls {
		value, divisor := mergeableAggregates(call, c.argTypes[at])
		aggregates := []*aggregate{value, divisor}
		if s := c.spreadOf(at); s != nil {
			aggregates = lists.Map(slices.Concat(s.terms[:]...), func(t term) *aggregate { return t.aggregate })
		}
		width := 0
		for _, agg := range aggregates {
			if agg != nil {
				width += len(agg.kind.Columns(""))
			}
		}
		if width > 0 {
			d.widths[sql.Encode(call)] = width
		}
	}
	return d
}

// meets reports whether the part computes all of a demand as it is.
func (p *part) meets(d demand) bool {
	for call := range d.widths {
		if d.keys == "" && p.widths[call] == 0 || d.keys != "" && !p.needs[d.keys][call] {
			return false
		}
	}
	return d.keys == "" || p.needs[d.keys] != nil
}

// grownBy returns the part's counts with a demand added.
func (p *part) grownBy(d demand) (columns, groupings, needed int) {
	columns, groupings, needed = p.columns, len(p.needs), p.needed
	needs := p.needs[cmp.Or(d.keys, p.first)]
	if needs == nil {
		groupings++
	}
	for call, width := range d.widths {
		if p.widths[call] == 0 {
			columns += width
		}
		if !needs[call] {
			needed += width
		}
	}
	return columns, groupings, needed
}

func (p *part) add(d demand) {
	p.columns, _, p.needed = p.grownBy(d)
	maps.Copy(p.widths, d.widths)
	keys := cmp.Or(d.keys, p.first)
	if p.needs[keys] == nil {
		p.needs[keys] = map[string]bool{}
	}
	for call := range d.widths {
		p.needs[keys][call] = true
	}
}

// inStatements puts as many of a scan's queries in each statement as the bounds of a part allow.
func inStatements(queries []*sharedQuery) (statements [][]*sharedQuery) {
	var columns, groupings, needed int
	for _, q := range queries {
		width := 0
		for _, agg := range q.aggregates {
			width += len(agg.kind.Columns(""))
		}
		own := width * max(len(q.groupings), 1)
		columns, groupings, needed = columns+width, groupings+len(q.groupings), needed+own
		if statements == nil || !withinBounds(columns, groupings, needed) {
			statements, columns, groupings, needed = append(statements, nil), width, len(q.groupings), own
		}
		statements[len(statements)-1] = append(statements[len(statements)-1], q)
	}
	return statements
}
