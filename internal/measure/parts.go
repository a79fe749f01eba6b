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
	// partWaste bounds the columns that are computed for a grouping which doesn't need them. Any more cost more than reading the rows again.
	partWaste = 48
	// planningCells is about how many cells DuckDB aggregates in the time that it takes to plan a statement.
	planningCells = 500_000
)

// statementSize is a statement's columns and groupings, and how many of their pairs are needed.
type statementSize struct{ columns, groupings, needed int }

func (s statementSize) within(waste int) bool {
	return s.columns <= partColumns && s.groupings <= partGroupings && s.columns*s.groupings-s.needed <= waste
}

// demand is what some measures of one grouping ask of a statement.
type demand struct {
	measures []*compiledMeasure
	// keys is empty for totals.
	keys string
	// widths holds the number of columns that each call takes.
	widths map[string]int
}

// part is the demands that one statement meets.
type part struct {
	size   statementSize
	widths map[string]int
	// needs holds the calls of each grouping. Totals come from the groups of the first.
	needs map[string]map[string]bool
	first string
}

// divide gives each measure its part.
func divide(measures []*compiledMeasure) {
	demands := map[string][]demand{}
	for _, c := range measures {
		// One that differs between audits mustn't move the others, whose cached results hold only while their part stays the same.
		if !c.Apart && !c.readsClockOfRows() {
			key := digest(sql.Encode(c.from), c.Rows)
			demands[key] = append(demands[key], c.demand())
		}
	}
	for _, alike := range demands {
		parts := place(nil, slices.DeleteFunc(slices.Clone(alike), func(d demand) bool { return d.keys == "" }))
		// Totals come last, since many find their calls in a part already.
		var totals []demand
		for _, d := range alike {
			if d.keys != "" {
				continue
			}
			if d.measures[0].part = slices.IndexFunc(parts, d.isComputedBy); d.measures[0].part < 0 {
				totals = append(totals, d)
			}
		}
		place(parts, totals)
	}
}

// place puts each demand in the first part that has room for it, or in a new one.
func place(parts []*part, demands []demand) []*part {
	for _, d := range bundled(demands) {
		at := slices.IndexFunc(parts, func(p *part) bool { return p.grownBy(d).within(partWaste) })
		if at < 0 {
			at, parts = len(parts), append(parts, &part{widths: map[string]int{}, needs: map[string]map[string]bool{}, first: d.keys})
		}
		parts[at].add(d)
		for _, c := range d.measures {
			c.part = at
		}
	}
	return parts
}

// bundled joins the demands of each grouping, as far as a part can hold them.
func bundled(demands []demand) (bundles []demand) {
	latest := map[string]int{}
	for _, d := range demands {
		at, ok := latest[d.keys]
		if !ok || columnsOfBoth(bundles[at].widths, d.widths) > partColumns {
			at, bundles = len(bundles), append(bundles, demand{keys: d.keys, widths: map[string]int{}})
			latest[d.keys] = at
		}
		bundles[at].measures = append(bundles[at].measures, d.measures...)
		maps.Copy(bundles[at].widths, d.widths)
	}
	return bundles
}

// columnsOfBoth counts the columns of two sets of calls, and those of a call that is in both once.
func columnsOfBoth(first, second map[string]int) (sum int) {
	for _, columns := range first {
		sum += columns
	}
	for call, columns := range second {
		sum += columns - first[call]
	}
	return sum
}

func (c *compiledMeasure) demand() demand {
	d := demand{measures: []*compiledMeasure{c}, widths: map[string]int{}}
	if len(c.by) > 0 {
		d.keys = digest(lists.Map(c.by, func(key sql.Expr) string { return sql.Encode(key) }))
	}
	for at, call := range c.calls {
		value, divisor := mergeableAggregates(call, c.argTypes[at])
		aggregates := []*aggregate{value, divisor}
		if s := c.spreadOf(at); s != nil {
			aggregates = lists.Map(slices.Concat(s.terms[:]...), func(t term) *aggregate { return t.aggregate })
		}
		if columns := width(aggregates); columns > 0 {
			d.widths[sql.Encode(call)] = columns
		}
	}
	return d
}

func (d demand) isComputedBy(p *part) bool {
	for call := range d.widths {
		if p.widths[call] == 0 {
			return false
		}
	}
	return true
}

// grownBy returns the part's size with a demand added.
func (p *part) grownBy(d demand) statementSize {
	size, needs := p.size, p.needs[cmp.Or(d.keys, p.first)]
	if needs == nil {
		size.groupings++
	}
	for call, columns := range d.widths {
		if p.widths[call] == 0 {
			size.columns += columns
		}
		if !needs[call] {
			size.needed += columns
		}
	}
	return size
}

func (p *part) add(d demand) {
	p.size = p.grownBy(d)
	maps.Copy(p.widths, d.widths)
	keys := cmp.Or(d.keys, p.first)
	if p.needs[keys] == nil {
		p.needs[keys] = map[string]bool{}
	}
	for call := range d.widths {
		p.needs[keys][call] = true
	}
}

// inStatements puts as many of a scan's queries in each statement as is worth it for so many rows.
func inStatements(queries []*sharedQuery, rows int64) (statements [][]*sharedQuery) {
	waste := partWaste + int(min(planningCells/max(rows, 1), partColumns))
	var sum statementSize
	for _, q := range queries {
		own := q.size()
		sum = statementSize{sum.columns + own.columns, sum.groupings + own.groupings, sum.needed + own.needed}
		if statements == nil || !sum.within(waste) {
			statements, sum = append(statements, nil), own
		}
		statements[len(statements)-1] = append(statements[len(statements)-1], q)
	}
	return statements
}

func (q *sharedQuery) size() statementSize {
	columns := width(q.aggregates)
	return statementSize{columns, len(q.groupings), columns * max(len(q.groupings), 1)}
}

// width returns how many columns some aggregates take. Those that are nil take none.
func width(aggregates []*aggregate) (columns int) {
	for _, agg := range aggregates {
		if agg != nil {
			columns += len(agg.kind.Columns(""))
		}
	}
	return columns
}
