package evaluators

import (
	"context"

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
