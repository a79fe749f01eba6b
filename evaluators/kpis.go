package evaluators

import (
	"context"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/kpi"
)

// gatherKPIs measures the KPIs: in total, by segment and by period.
func gatherKPIs(ctx context.Context, s *subject, in *facts.Input) error {
	impacts, err := kpi.Ask(ctx, s.kpiSource(), s.kpis)
	if err != nil {
		return err
	}
	s.thenTry(func() error {
		if err := impacts.Compare(ctx); err != nil {
			return err
		}
		in.KPIs, in.ExactKPIs = impacts.Facts()
		standings, err := s.Standings(ctx, in.KPIs)
		if err != nil {
			return err
		}
		impacts.Mark(ctx, standings)
		asked := s.lastRun.Measures
		s.thenTry(func() error {
			err := s.measureSetAside(ctx, impacts, asked, &in.Quarantine)
			s.reported = impacts.Report()
			return err
		})
		return nil
	})
	return nil
}

func (s *subject) kpiSource() *kpi.Source {
	return &kpi.Source{
		Config: s.Config, Parser: s.parser, Sheet: &s.sheet,
		Measure: s.kpiMeasure, Ask: s.askFigures, Derive: s.Session.Derive, RecentMoves: s.RecentMoves,
		Table: func(ctx context.Context, name string) (kpi.Table, error) {
			t, err := s.table(ctx, name)
			if err != nil {
				return kpi.Table{}, err
			}
			return kpi.Table{TableChange: t.TableChange, Key: t.rules.Key, Restricted: t.restricted, Alike: t.alike, EmptyOnMain: t.emptyOnMain()}, nil
		},
	}
}

// findKPIReads finds what each KPI reads.
func (s *subject) findKPIReads(ctx context.Context) error {
	for _, d := range s.kpis {
		for _, leaf := range d.Leaves() {
			m, err := s.kpiMeasure(ctx, leaf, d.Groupings()...)
			if err != nil {
				return err
			}
			usage, broken, err := s.breaks(ctx, m)
			if err != nil {
				return fmt.Errorf("%s: %w", leaf, err)
			}
			d.Reads.Tables, d.Reads.Columns = append(d.Reads.Tables, usage.Tables...), append(d.Reads.Columns, usage.Columns...)
			d.Broken = d.Broken || broken
		}
		d.Reads.Tables = slices.Compact(slices.Sorted(slices.Values(d.Reads.Tables)))
	}
	return nil
}

// kpiMeasure returns the measure of a KPI in SQL. Each of by is a column's name
// or, failing that, an expression.
func (s *subject) kpiMeasure(ctx context.Context, d *kpi.Definition, by ...string) (plan.Measure, error) {
	m := plan.Measure{Name: d.String(), Table: d.Table, From: d.From, Values: []string{d.SQL}, By: slices.Clone(by)}
	if d.Table == "" {
		return m, nil
	}
	t, err := s.table(ctx, d.Table)
	if err != nil {
		return m, fmt.Errorf("%s: %w", d, err)
	}
	for i, name := range by {
		if column, err := t.column(name); err == nil {
			m.By[i] = column
		}
	}
	return m, nil
}

// askFigures puts a user's SQL on the sheet, with what tells whether its figures must be withheld.
func (s *subject) askFigures(ctx context.Context, m plan.Measure) (kpi.Measured, error) {
	query, err := s.guardedQuery(ctx, m)
	if err != nil {
		return kpi.Measured{}, err
	}
	cells, err := s.countCells(ctx, &m, query)
	if err != nil {
		return kpi.Measured{}, fmt.Errorf("%s: %w", m.Name, err)
	}
	return kpi.Measured{
		Result: s.sheet.Measure(m), Withheld: cells.withheld, Cells: cells.inEachSum, SumsRestricted: cells.uncounted || len(cells.sums) > 0,
		RepeatsRestricted: slices.ContainsFunc(cells.sums, func(sum countedSum) bool { return len(sum.ranges) > 0 }),
	}, nil
}

// Totals measures the totals of some of the config's KPIs, behind the masks of an audit, and nothing else.
func Totals(ctx context.Context, req Request, names []string) (map[string]*kpi.Total, error) {
	bare := *req.Config
	bare.KPIs = map[string]config.KPI{}
	for name, k := range req.Config.KPIs {
		bare.KPIs[name] = config.KPI{Table: k.Table, From: k.From, SQL: k.SQL, Expr: k.Expr, Place: k.Place}
	}
	req.Config = &bare
	s, err := newSubject(ctx, req)
	if err != nil {
		return nil, err
	}
	wanted := slices.DeleteFunc(s.kpis, func(d *kpi.Definition) bool { return !slices.Contains(names, d.Name) })
	for _, d := range wanted {
		if d.Broken {
			return nil, fmt.Errorf("%s can't be measured: it reads a column that the branch takes away", d)
		}
	}
	impacts, err := kpi.Ask(ctx, s.kpiSource(), wanted)
	if err != nil {
		return nil, err
	}
	if err := s.runRound(ctx); err != nil {
		return nil, err
	}
	return impacts.Totals(ctx)
}
