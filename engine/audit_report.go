package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/config/semantic"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/policy"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
)

func newReport(cfg *config.Config, r *reader.Reader, in *facts.Input, kpis []report.KPI, decision *policy.Decision) *Report {
	rep := &Report{
		Version: report.Version, Branch: in.Branch, Tables: []report.Table{}, KPIs: kpis, Gates: decision.Gates, Leases: decision.Leases,
		Scan: report.Scan{FullScans: r.FullScans()},
	}
	for _, tc := range r.Change.Tables {
		if !tc.HasBranch && !tc.Changed() && !r.Read[tc.Name] {
			continue
		}
		t := in.Tables[tc.Name]
		if t == nil { // Only a check read it.
			t = &facts.Table{Name: tc.Name, UUID: tc.UUID, FastForward: true}
			if s := tc.Base.Snapshot; s != nil {
				t.BaseSnapshot = new(fmt.Sprint(s.SnapshotID))
				t.HeadSnapshot = t.BaseSnapshot
			}
		}
		rep.Tables = append(rep.Tables, report.Table{
			Name: t.Name, UUID: t.UUID, BaseSnapshot: t.BaseSnapshot, HeadSnapshot: t.HeadSnapshot, FastForward: t.FastForward, Changed: t.Changed,
			RowsAdded: t.RowsAdded, RowsRemoved: t.RowsRemoved, FilesAdded: t.FilesAdded, FilesRemoved: t.FilesRemoved,
		})
		if rules, governed := cfg.Table(t.Name); governed && rules.Place.File != "" {
			rep.Tables[len(rep.Tables)-1].Place = &report.Place{File: rules.Place.File, Line: rules.Place.Line}
		}
		if lake.IsPlaceholder(tc.Table.Metadata()) {
			rep.Notes = append(rep.Notes, "The branch creates "+t.Name+".")
		} else if also := tc.AlsoSets(); also != "" {
			rep.Notes = append(rep.Notes, "On "+t.Name+", the branch also changes "+also+".")
		}
		if t.Stamp != "" {
			rep.Notes = append(rep.Notes, fmt.Sprintf(
				"The changed rows of %s differ only in %s. If that is a load's stamp, mark the column as volatile in the config, and they won't count as changed.", t.Name, t.Stamp))
		}
		for _, c := range t.Commits {
			if c.Author != "" {
				rep.Authors = append(rep.Authors, c.Author)
			}
		}
	}
	tellLossesApart(rep, in)
	reportSetAside(rep, in.Quarantine)
	slices.Sort(rep.Authors)
	rep.Authors = slices.Compact(rep.Authors)
	for _, name := range slices.Sorted(maps.Keys(in.Downstream)) {
		c := in.Downstream[name]
		rep.Downstream = append(rep.Downstream, report.Consumer{Name: name, Owner: c.Owner, Critical: c.Critical, Tables: c.Tables})
	}
	if !changesATable(rep) {
		rep.Notes = append(rep.Notes, "Nothing changed: the branch holds no commit that main lacks.")
	}
	noteOmissions(rep, cfg)
	for _, name := range r.Change.Ungoverned {
		rep.Warnings = append(rep.Warnings, name+" has the branch, but the config doesn't govern it, so it is neither audited nor published. Add it under `tables`.")
	}
	return rep
}

// mostOmissionsNamed is how many names one note of a report gives.
const mostOmissionsNamed = 20

// noteOmissions tells a report's reader what dbt or Cube defines and the audit
// didn't hold the branch to. What is expected, they know.
func noteOmissions(r *Report, cfg *config.Config) {
	for _, o := range cfg.LeftOut {
		if o.Expected {
			continue
		}
		named := min(len(o.Names), mostOmissionsNamed)
		note := o.Summary + ": " + strings.Join(o.Names[:named], ", ")
		if more := len(o.Names) - named; more > 0 {
			note += fmt.Sprintf(", and %d more that `wapgate doctor` names", more)
		}
		r.Notes = append(r.Notes, note+".")
	}
}

// compareWithCube adds to a report the gate that compares its baselines with a
// live Cube. What a server says today is no fact of the change, so this comes
// after the digest.
func (e *Engine) compareWithCube(ctx context.Context, r *Report, in *facts.Input) error {
	if e.cfg.Cube == nil || e.cfg.Cube.API == nil {
		return nil
	}
	kpis := slices.Clone(r.KPIs)
	for i, k := range kpis {
		if k.BaselineWithheld {
			kpis[i].Baseline = (*string)(in.ExactKPIs[k.Name].Baseline)
		}
	}
	gate, err := semantic.CompareBaselines(ctx, e.cfg.Cube, kpis)
	r.Gates = append(r.Gates, gate)
	return err
}

// tellLossesApart adds to a report which of the removed rows are changed and not deleted, and which its samples show.
func tellLossesApart(r *Report, in *facts.Input) {
	for _, loss := range in.HITL.Losses {
		for i := range r.Tables {
			if r.Tables[i].Name == loss.Table && loss.Keyed {
				r.Tables[i].RowsChanged = &loss.Changed
			}
		}
		for _, gate := range r.Gates {
			for i, f := range gate.Findings {
				if gate.Name == "hitl" && f.Table == loss.Table && f.Sample != nil {
					gate.Findings[i].SampleOf, gate.Findings[i].DeletedSample = loss.SampleOf, loss.DeletedSample
				}
			}
		}
	}
}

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

func warnf(r *Report, format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func changesATable(r *Report) bool {
	return slices.ContainsFunc(r.Tables, func(t Table) bool { return t.Changed })
}
