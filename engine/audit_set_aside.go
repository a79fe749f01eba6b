package engine

import (
	"context"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// reportSetAside adds to a report the rows that the branch adds to side tables.
func reportSetAside(r *Report, in facts.Quarantine) {
	for _, t := range in.Tables {
		if t.Rows > 0 {
			r.SetAside = append(r.SetAside, report.SetAside{Table: t.Table, SideTable: t.SideTable, Rows: t.Rows, Brought: t.Brought, Reasons: t.Reasons})
		}
	}
	if in.Unmeasured != "" {
		warnf(r, "What the rows set aside would have added to the KPIs is not known, because %s could not take them.", in.Unmeasured)
	}
}

// sealSideTags gives each side table of a block the tags that it has from its source.
func (e *Engine) sealSideTags(ctx context.Context, change *lake.Change, block *ledger.Block) (err error) {
	for i, t := range block.Tables {
		if rules, _ := e.cfg.Table(t.Name); rules.SideOf == "" {
			continue
		}
		if block.Tables[i].Tags, err = e.readers.Masks.SideTags(ctx, change, change.Table(t.Name)); err != nil {
			return err
		}
	}
	return nil
}
