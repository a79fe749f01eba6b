package kpi

import (
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/learn"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
)

// Facts returns the KPIs as the gates read them. If that withholds a figure, exact has them all.
func (all *Impacts) Facts() (shown, exact map[string]*facts.KPI) {
	withholds := false
	shown = all.facts(func(m move) move {
		withholds = withholds || m.withholds()
		return m
	})
	if withholds {
		exact = all.facts(move.exact)
	}
	return shown, exact
}

// facts gives each move as view returns it.
func (all *Impacts) facts(view func(move) move) map[string]*facts.KPI {
	kpis := map[string]*facts.KPI{}
	for _, k := range all.kpis {
		fact := func(m move) facts.Move { return view(m).fact(k.Definition) }
		segment := func(s *figure) facts.Segment { return facts.Segment{By: s.by, Value: s.key, Move: fact(s.move)} }
		f := &facts.KPI{
			Name: k.Name, Move: fact(k.total), Format: k.Format, Better: k.Better, FirstLoad: k.firstLoad,
			MaxChange: (*facts.Number)(k.MaxChange), MaxSegmentChange: (*facts.Number)(k.MaxSegmentChange), MaxPeriodChange: (*facts.Number)(k.period().MaxChange.Fixed()),
			Tables: append([]string{}, k.Reads.Tables...), Segments: []facts.Segment{}, Periods: []facts.Period{},

			MaxRise: (*facts.Number)(k.MaxRise), MaxFall: (*facts.Number)(k.MaxFall), MinChange: (*facts.Number)(k.MinChange),
			MaxPeriodRise: (*facts.Number)(k.period().MaxRise), MaxPeriodFall: (*facts.Number)(k.period().MaxFall),
			MaxRestatement: (*facts.Number)(k.period().MaxRestatement), MaxPeriodSegmentChange: (*facts.Number)(k.period().SegmentLimit().Fixed()),
			NewSegments: k.NewSegments, Learned: k.learns(),
			Approvers: (*facts.Approvers)(k.Approvers), PeriodApprovers: (*facts.Approvers)(k.period().Approvers),
		}
		if k.learning != nil {
			f.Learning = &facts.Learning{History: *k.learning, Needs: learn.Needs}
		}
		for _, s := range k.sortedSegments() {
			f.Segments = append(f.Segments, segment(s))
		}
		for _, p := range k.periods {
			period := facts.Period{Start: *p.key, Move: fact(p.move), Closed: p.closed}
			if p.vsMedian != nil {
				period.VsMedian = new(fact(*p.vsMedian))
			}
			for _, s := range p.segments {
				period.Segments = append(period.Segments, segment(s))
			}
			f.Periods = append(f.Periods, period)
		}
		if d := k.drift; d != nil {
			f.Drift = &facts.Drift{Publishes: d.Publishes, Pct: facts.Number(d.Pct), MaxChange: facts.Number(d.MaxChange)}
		}
		kpis[k.Name] = f
	}
	return kpis
}

// sortedSegments lists the segments as the gates read them: the order of `by` in the file must not change the digest.
func (k *impact) sortedSegments() []*figure {
	var segments []*figure
	for _, b := range k.bySegment {
		for i := range b.figures {
			segments = append(segments, &b.figures[i])
		}
	}
	slices.SortStableFunc(segments, func(a, b *figure) int { return strings.Compare(a.by, b.by) })
	return segments
}

// Report lists the KPIs in the config's order.
func (all *Impacts) Report() []report.KPI {
	order := all.src.Config.KPINames()
	kpis := make([]report.KPI, len(order))
	for _, k := range all.kpis {
		r := report.KPI{
			Name: k.Name, Title: k.Title, Move: k.total.report(), Format: k.Format, Currency: k.Currency, Better: k.Better, FirstLoad: k.firstLoad,
			MaxChange: (*string)(k.MaxChange), MaxSegmentChange: (*string)(k.MaxSegmentChange), MaxPeriodChange: (*string)(k.period().MaxChange.Fixed()),
			MaxRise: (*string)(k.MaxRise), MaxFall: (*string)(k.MaxFall), MinChange: (*string)(k.MinChange),
			MaxPeriodRise: (*string)(k.period().MaxRise), MaxPeriodFall: (*string)(k.period().MaxFall), MaxRestatement: (*string)(k.period().MaxRestatement),
			Tables: append([]string{}, k.Reads.Tables...), Place: new(report.Place(k.Place)), SetAside: k.setAside,
		}
		// Where the earlier moves nearly cancel a withheld one, their sum would give more digits of it.
		if k.drift != nil && (!k.total.withheld.any() || k.drift.Standing == report.Past) {
			r.Drift = k.drift
		}
		for _, b := range k.bySegment {
			r.Segments = append(r.Segments, segmentsOf(b.figures)...)
		}
		for _, p := range k.periods {
			period := report.Period{Start: *p.key, Move: p.report(), Restated: p.closed && p.moved}
			if p.vsMedian != nil {
				against := p.vsMedian.report()
				period.Median, period.MedianWithheld = against.Baseline, against.BaselineWithheld
				period.VsMedianPct, period.VsMedianStanding = against.DeltaPct, against.Standing
				period.VsMedianLimit, period.VsMedianUnderMinChange = against.Limit, against.UnderMinChange
			}
			for _, s := range p.segments {
				period.Segments = append(period.Segments, s.asSegment())
			}
			r.Periods = append(r.Periods, period)
		}
		if k.pastLimit {
			r.Drivers = k.drivers()
		}
		kpis[slices.Index(order, k.Name)] = r
	}
	return kpis
}

func segmentsOf(figures []figure) (segments []report.Segment) {
	for _, f := range figures {
		segments = append(segments, f.asSegment())
	}
	return segments
}

func (f figure) asSegment() report.Segment {
	return report.Segment{By: f.by, Value: f.key, Move: f.report()}
}
