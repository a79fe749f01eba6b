package kpi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/support/lists"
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

// groupOnSide names one group of a grouping, on the base or the head.
type groupOnSide struct {
	grouping
	id     string
	onHead bool
	// missing names the leaves that have no rows in it. Under a collation, a
	// leaf's rows may go by this id in one KPI's breakdown and by another in the next.
	missing string
}

// derivedFigure names a derived KPI's figure, which is worked out once however many KPIs use it.
type derivedFigure struct {
	kpi *Definition
	groupOnSide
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

// lastRow returns the time that the group's rows have reached, or the zero time if the head has none.
// Main's rows count too: a period that loses its last hours is not filling again.
func (g *group) lastRow() time.Time {
	base, head := lastRowOf(g.base), lastRowOf(g.head)
	if !head.IsZero() && base.After(head) {
		return base
	}
	return head
}

// lastRowOf returns the time up to which a side has rows of each leaf that has any, or the zero time.
func lastRowOf(side map[*Definition][]plan.Value) (last time.Time) {
	for _, values := range side {
		if at := time.UnixMicro(values[1].Int()).UTC(); values[1].Rat != nil && (last.IsZero() || at.Before(last)) {
			last = at
		}
	}
	return last
}

// side is one side of a group, with the figure of each leaf there. It has no leaves if none has rows in it.
type side struct {
	groupOnSide
	leaves map[*Definition]plan.Value
}

// side takes the values of the leaves that have rows there.
func (b *breakdown) side(where groupOnSide, found map[*Definition][]plan.Value) side {
	if len(found) == 0 {
		return side{}
	}
	leaves := map[*Definition]plan.Value{}
	var missing []string
	for leaf, result := range b.leaves {
		values, hasRows := found[leaf]
		if !hasRows {
			values, missing = result.OverNoRows, append(missing, leaf.Name)
		}
		leaves[leaf] = values[0]
	}
	slices.Sort(missing)
	where.missing = strings.Join(missing, " ")
	return side{where, leaves}
}

// valuesIn returns a KPI's figure on each of some sides.
func (all *Impacts) valuesIn(ctx context.Context, d *Definition, sides []side) ([]plan.Value, error) {
	withRows := slices.DeleteFunc(slices.Clone(sides), func(s side) bool { return s.leaves == nil })
	if err := all.derive(ctx, d, withRows); err != nil {
		return nil, err
	}
	values := make([]plan.Value, len(sides))
	for i, s := range sides {
		// A quotient whose divisor has no rows in the group yet has no figure there.
		if v, _ := all.valueOf(d, s); s.leaves != nil && (!v.NonFinite() || s.missing == "") {
			values[i] = v
		}
	}
	return values, nil
}

// valueOf returns a KPI's figure on a side, and false if that is yet to be derived.
func (all *Impacts) valueOf(d *Definition, s side) (v plan.Value, known bool) {
	if d.Expr == "" {
		return s.leaves[d], true
	}
	v, known = all.derived[derivedFigure{d, s.groupOnSide}]
	return v, known
}

// derive works out a KPI's figures on those of the sides where they aren't known, and checks that all are numbers.
func (all *Impacts) derive(ctx context.Context, d *Definition, sides []side) error {
	unknown := slices.DeleteFunc(slices.Clone(sides), func(s side) bool {
		_, known := all.valueOf(d, s)
		return known
	})
	if len(unknown) > 0 {
		rows := lists.Map(unknown, func(side) map[string]plan.Value { return map[string]plan.Value{} })
		for _, input := range d.Inputs {
			if err := all.derive(ctx, input, unknown); err != nil {
				return err
			}
			for i, s := range unknown {
				rows[i][input.Name], _ = all.valueOf(input, s)
			}
		}
		values, err := all.src.Derive(ctx, d.Expr, rows)
		if err != nil {
			return fmt.Errorf("%s: %w", d, err)
		}
		for i, s := range unknown {
			all.derived[derivedFigure{d, s.groupOnSide}] = values[i]
		}
	}
	for _, s := range sides {
		if v, _ := all.valueOf(d, s); v.Text != nil && !v.Float {
			return fmt.Errorf("%s: its SQL doesn't give a number", d)
		}
	}
	return nil
}
