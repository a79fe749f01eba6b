package evaluators

import (
	"context"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/kpi"
)

// measureSetAside works out what the rows that were set aside would have added to the KPIs. All tables' rows are
// put back together, since they may join one another. asked are the measures that were run with the KPIs'.
//
// The rows are known to be bad, so a KPI's SQL may fail on them. No gate reads these figures, and the audit goes on without.
func (s *subject) measureSetAside(ctx context.Context, impacts *kpi.Impacts, asked []plan.PendingMeasure, in *facts.Quarantine) error {
	var supposed []measure.Supposition
	for _, t := range in.Tables {
		if t.Rows > 0 {
			supposed = append(supposed, measure.Supposition{From: t.SideTable, To: t.Table, Rows: t.Rows})
		}
	}
	kpis, err := s.kpisReading(ctx, supposed)
	if err != nil || len(kpis) == 0 {
		return err
	}
	// Results on the head are known only for the very measures that shared a pass, so all are asked again.
	var sheet plan.Sheet
	results := map[*plan.Result]*plan.Result{}
	for _, m := range asked {
		if m.Rows == plan.Sides && !m.Apart {
			results[m.Result] = sheet.Measure(m.Measure)
		}
	}
	err = s.Session.RunSupposing(ctx, supposed, &sheet)
	for i := 0; err == nil && i < len(kpis); i++ {
		err = impacts.AddSetAside(ctx, kpis[i], results)
	}
	if err != nil {
		// What follows the measure's name may quote a cell.
		in.Unmeasured, _, _ = strings.Cut(err.Error(), ": ")
	}
	return ctx.Err()
}

// kpisReading returns the KPIs that read a table with supposed rows. One that reads `base.` or `added.` rows is
// left out: it is a figure of this change, and not of the head.
func (s *subject) kpisReading(ctx context.Context, supposed []measure.Supposition) (kpis []*kpi.Definition, _ error) {
	isView := func(n sql.Node) bool {
		table, ok := n.(*sql.NamedTable)
		if !ok {
			return false
		}
		name := strings.Join(table.Parts(), ".")
		return withoutView(name) != name
	}
	for _, d := range s.kpis {
		if !slices.ContainsFunc(supposed, func(rows measure.Supposition) bool { return slices.Contains(d.Reads.Tables, rows.To) }) {
			continue
		}
		query, err := kpiQuery(ctx, s.parser, d)
		if err != nil {
			return nil, err
		}
		if !sql.Contains(isView, query) {
			kpis = append(kpis, d)
		}
	}
	return kpis, nil
}
