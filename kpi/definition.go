// Package kpi orders KPI definitions and works out how their figures moved: in
// total, by segment and by period. Whether a move is past its limit is for Rego to say.
//
// It serves package engine, and is not meant for outside use: its signatures
// name internal types. A report's KPIs come from engine.Audit.
package kpi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/sql/analyze"
	"github.com/wapgate/wapgate/internal/support/suggest"
)

// Definition is a KPI of the config.
type Definition struct {
	Name string
	config.KPI
	// Inputs are the KPIs that Expr names.
	Inputs []*Definition
	// Reads is what its SQL, or that of its leaves, reads. It is Broken, and can't be measured, if the
	// head lacks a column that it read before; the schema gate reports that. The audit finds both out.
	Reads  analyze.Usage
	Broken bool
}

// String names the KPI and its place, for errors.
func (d *Definition) String() string { return fmt.Sprintf("KPI %s (%s)", d.Name, d.Place) }

// Upstream returns the KPIs that d comes from, directly or not, each after its own inputs.
func (d *Definition) Upstream() []*Definition {
	var upstream []*Definition
	seen := map[*Definition]bool{}
	var visit func(*Definition)
	visit = func(d *Definition) {
		for _, input := range d.Inputs {
			if !seen[input] {
				seen[input] = true
				visit(input)
				upstream = append(upstream, input)
			}
		}
	}
	visit(d)
	return upstream
}

// Leaves returns the KPIs in SQL that d comes from: itself, unless it is derived.
func (d *Definition) Leaves() []*Definition {
	return slices.DeleteFunc(append(d.Upstream(), d), func(d *Definition) bool { return d.Expr != "" })
}

// Groupings returns the columns and expressions that d is broken down by.
func (d *Definition) Groupings() []string {
	if d.Period == nil {
		return d.By
	}
	return append(slices.Clone(d.By), d.Period.Column)
}

// Define links derived KPIs to their inputs, and returns all KPIs sorted by
// name. An unknown input and a cycle are errors.
func Define(ctx context.Context, parser sql.Parser, kpis map[string]config.KPI) ([]*Definition, error) {
	names := slices.Sorted(maps.Keys(kpis))
	all := make([]*Definition, len(names))
	byName := map[string]*Definition{}
	for i, name := range names {
		all[i] = &Definition{Name: name, KPI: kpis[name]}
		if other := byName[strings.ToLower(name)]; other != nil {
			return nil, fmt.Errorf("%s: its name differs from %s only in case; rename one", all[i], other.Name)
		}
		byName[strings.ToLower(name)] = all[i]
	}
	for _, d := range all {
		if err := d.link(ctx, parser, byName, names); err != nil {
			return nil, fmt.Errorf("%s: %w", d, err)
		}
	}
	sound := map[*Definition]bool{}
	for _, d := range all {
		if cycle := d.cycle(nil, sound); cycle != nil {
			return nil, fmt.Errorf("%s: its expr goes in a circle: %s", d, strings.Join(cycle, " -> "))
		}
	}
	return all, nil
}

func (d *Definition) link(ctx context.Context, parser sql.Parser, byName map[string]*Definition, names []string) error {
	if d.Expr == "" {
		return nil
	}
	expr, err := sql.ParseExpr(ctx, parser, d.Expr)
	if err != nil {
		return err
	}
	if sql.Contains(sql.IsAggregate, expr) || sql.Contains(sql.ReadsOtherRows, expr) {
		return fmt.Errorf("expr combines other KPIs and reads no rows; use `table` and `sql` for %s", d.Expr)
	}
	for column := range sql.All[*sql.ColumnRef](expr) {
		name := strings.Join(column.Parts, ".")
		input := byName[strings.ToLower(name)]
		if input == nil {
			return fmt.Errorf("expr names %s, which is not a KPI; did you mean %s?", name, suggest.Nearest(name, names))
		}
		if !slices.Contains(d.Inputs, input) {
			d.Inputs = append(d.Inputs, input)
		}
	}
	if len(d.Inputs) == 0 {
		return fmt.Errorf("expr %s names no other KPI", d.Expr)
	}
	return nil
}

// cycle returns a path from d that comes back on itself. It notes in sound the KPIs that have none.
func (d *Definition) cycle(path []string, sound map[*Definition]bool) []string {
	if sound[d] {
		return nil
	}
	if slices.Contains(path, d.Name) {
		return append(path, d.Name)
	}
	for _, input := range d.Inputs {
		if cycle := input.cycle(append(slices.Clip(path), d.Name), sound); cycle != nil {
			return cycle
		}
	}
	sound[d] = true
	return nil
}
