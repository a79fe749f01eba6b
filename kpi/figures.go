package kpi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/plan"
)

// grouping is how a KPI is broken down. The zero grouping is its total.
type grouping struct {
	// by is a column or an expression, and grain the length of its periods, if it is a time.
	by, grain string
	// segment splits each period by a second column or expression.
	segment string
}

// breakdown is a KPI measured in total or by one expression. A derived KPI is
// worked out from its inputs, measured in the same way.
type breakdown struct {
	kpi *Definition
	grouping
	limit *config.Percent
	// findsLastRows has it measure the time of each period's last row, as each leaf's second value.
	findsLastRows bool
	leaves        map[*Definition]Measured
	// figures has the move in each group that either side has, sorted by key.
	figures []figure
}

// figure is a KPI's move in one group.
type figure struct {
	by  string
	key *string
	move
	// arrived reports that the group is new: the head has rows in it for each of
	// the KPI's inputs, and the base doesn't. Its figure may still be 0 or null.
	arrived bool
	// segment is the group's second key, if it has one.
	segment *string
	// start is when a period starts, and lastRow the time that its rows have reached, as if their clocks showed UTC.
	start, lastRow time.Time
}

// group holds the values of the leaves that have rows in it, on each side.
type group struct {
	key, segment *string
	base, head   map[*Definition][]plan.Value
}

// ask puts the measures of the KPI's leaves on the sheet.
func (b *breakdown) ask(ctx context.Context, src *Source) error {
	b.leaves = map[*Definition]Measured{}
	var by []string
	if b.by != "" {
		by = []string{b.by}
	}
	if b.segment != "" {
		by = append(by, b.segment)
	}
	for _, leaf := range b.kpi.Leaves() {
		m, err := src.Measure(ctx, leaf, by...)
		if err != nil {
			return err
		}
		if b.by != "" {
			m.Name, m.Breakdown = b.kpi.String(), fmt.Sprintf("%s by %q", b.kpi.Name, b.grouping)
		}
		if b.segment != "" {
			m.Name += fmt.Sprintf(", by %s within each period (`segments: false` under `period` leaves that out)", b.segment)
		}
		if b.findsLastRows {
			m.Values = append(m.Values, lastRowSQL(m.By[0], src.Config.Timezone))
		}
		if b.grain != "" {
			m.By[0] = periodKey(m.By[0], b.grain, src.Config.Timezone)
		}
		if b.leaves[leaf], err = src.Ask(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// keyID tells a null key, whose id is empty, from any text.
func keyID(key *string) string {
	if key == nil {
		return ""
	}
	return "=" + *key
}

// groups gathers the leaves' rows by their keys. The id of the total is empty.
func (b *breakdown) groups() map[string]*group {
	groups := map[string]*group{}
	groupOf := func(row plan.Row) *group {
		var id string
		var key, segment *string
		if len(row.Key) > 0 {
			id, key = keyID(row.Key[0]), row.Key[0]
		}
		if len(row.Key) > 1 {
			id, segment = id+"\x00"+keyID(row.Key[1]), row.Key[1]
		}
		if groups[id] == nil {
			groups[id] = &group{key, segment, map[*Definition][]plan.Value{}, map[*Definition][]plan.Value{}}
		}
		return groups[id]
	}
	for leaf, result := range b.leaves {
		for _, row := range result.Base {
			groupOf(row).base[leaf] = row.Values
		}
		for _, row := range result.Head {
			groupOf(row).head[leaf] = row.Values
		}
	}
	return groups
}

// findFigures fills in a breakdown's figures, once its sheet has run.
func (all *Impacts) findFigures(ctx context.Context, b *breakdown) error {
	groups := b.groups()
	ids := slices.Sorted(maps.Keys(groups))
	var bases, heads []side
	for _, id := range ids {
		bases = append(bases, b.side(groupOnSide{grouping: b.grouping, id: id}, groups[id].base))
		heads = append(heads, b.side(groupOnSide{grouping: b.grouping, id: id, onHead: true}, groups[id].head))
	}
	values, err := all.valuesIn(ctx, b.kpi, slices.Concat(bases, heads))
	if err != nil {
		return err
	}
	for i, id := range ids {
		g, base, head := groups[id], values[i], values[len(ids)+i]
		var hidden Withheld
		for leaf, result := range b.leaves {
			hidden = hidden.Or(result.Withheld(g.base[leaf], g.head[leaf]))
		}
		arrived := len(g.base) < len(b.leaves) && len(g.head) == len(b.leaves)
		f := figure{by: b.by, key: g.key, segment: g.segment, move: compare(base, head).under(b.limit, hidden), arrived: arrived}
		if b.grain != "" && g.key != nil {
			f.start = startOf(*g.key)
		}
		if b.findsLastRows {
			f.lastRow = g.lastRow()
		}
		b.figures = append(b.figures, f)
	}
	return nil
}
