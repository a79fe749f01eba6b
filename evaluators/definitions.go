package evaluators

import (
	"context"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/kpi"
)

func init() { registry["definitions"] = gatherDefinitions }

// gatherDefinitions measures nothing. It tells the ledger's side which governed tables each KPI reads.
func gatherDefinitions(ctx context.Context, s *subject, in *facts.Input) (err error) {
	reads := map[string][]string{}
	for _, d := range s.kpis {
		reads[d.Name] = slices.DeleteFunc(slices.Clone(d.Reads.Tables), func(table string) bool {
			_, governed := s.Config.Table(table)
			return !governed
		})
	}
	in.Definitions, err = s.Definitions(ctx, reads)
	return err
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
