package kpi

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
)

// Impacts is what a branch does to the KPIs. An audit calls Ask, runs the sheet, and
// then calls Compare, Facts and Mark. Report comes once Mark's sheet has run.
type Impacts struct {
	src  *Source
	kpis []*impact
	// derived holds the figures of derived KPIs, once they are worked out.
	derived map[derivedFigure]plan.Value
}

// impact is what the branch does to one KPI.
type impact struct {
	*Definition
	tables []Table
	// firstLoad reports that its figure starts with the branch, which changes a table that has no rows on main.
	firstLoad bool
	// noBaseline reports that such a table has not even a snapshot there.
	noBaseline bool
	// A broken KPI has none of these breakdowns, and one without a period lacks the last two.
	inTotal            *breakdown
	bySegment          []*breakdown
	byPeriod           *breakdown
	byPeriodAndSegment []*breakdown
	// noise is nil unless it has periods, and reads a float that has a tolerance.
	noise *noise

	total       move
	periods     []period
	drift       *report.Drift
	pastLimit   bool
	drivingRows *plan.Table
	setAside    *report.Forgone

	// teachNothing has the keys of the unusual periods, and of main's open ones that the branch changes.
	teachNothing map[string]bool
	// learning is the length of a history that is too short for a learned limit, if there is one.
	learning *int
}

// Ask puts the KPIs' measures on the sheet.
func Ask(ctx context.Context, src *Source, kpis []*Definition) (*Impacts, error) {
	all := &Impacts{src: src, derived: map[derivedFigure]plan.Value{}}
	for _, d := range kpis {
		k := &impact{Definition: d}
		all.kpis = append(all.kpis, k)
		if d.Broken {
			continue
		}
		if err := k.ask(ctx, src); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (k *impact) ask(ctx context.Context, src *Source) error {
	for _, name := range k.Reads.Tables {
		t, err := src.Table(ctx, name)
		if err != nil {
			return err
		}
		k.tables = append(k.tables, t)
		k.noBaseline = k.noBaseline || t.Changed() && t.Base.Snapshot == nil
		k.firstLoad = k.firstLoad || t.Changed() && t.EmptyOnMain
	}
	for _, by := range k.By {
		k.bySegment = append(k.bySegment, &breakdown{kpi: k.Definition, grouping: grouping{by: by}, limit: k.MaxSegmentChange})
	}
	k.inTotal = &breakdown{kpi: k.Definition, limit: k.MaxChange}
	if k.Period != nil {
		k.byPeriod = &breakdown{kpi: k.Definition, grouping: grouping{by: k.Period.Column, grain: k.Period.Grain}, limit: k.Period.MaxChange.Fixed(), findsLastRows: k.learns()}
		if k.Period.SegmentLimit() != nil {
			for _, by := range k.By {
				k.byPeriodAndSegment = append(k.byPeriodAndSegment, &breakdown{kpi: k.Definition, grouping: grouping{k.Period.Column, k.Period.Grain, by}})
			}
		}
	}
	for _, b := range k.breakdowns() {
		if err := b.ask(ctx, src); err != nil {
			return err
		}
	}
	if k.Period == nil {
		return nil
	}
	return k.askNoise(ctx, src)
}

func (k *impact) breakdowns() []*breakdown {
	all := append([]*breakdown{k.inTotal}, k.bySegment...)
	if k.byPeriod != nil {
		all = append(all, k.byPeriod)
	}
	return append(all, k.byPeriodAndSegment...)
}

// Compare works out every move from the measures' results.
func (all *Impacts) Compare(ctx context.Context) error {
	var questions []question
	for _, k := range all.kpis {
		if k.Broken {
			continue
		}
		for _, b := range k.breakdowns() {
			if err := all.findFigures(ctx, b); err != nil {
				return err
			}
		}
		k.settleFirstLoad()
		k.total = k.inTotal.figures[0].move
		if k.noise != nil {
			k.noise.settle(k.byPeriod.figures)
		}
		if k.byPeriod != nil {
			zone := all.src.Config.Location
			k.periods = periodsOf(k.byPeriod.figures, k.Period, k.firstLoad, horizonOfMain(k.tables, zone))
			questions = append(questions, k.comparePeriods(writtenAt(k.tables, zone), k.watches(all.src.Config))...)
			nameRepeatedHours(k.periods, zone)
		}
		if err := k.sumDrift(ctx, all.src); err != nil {
			return err
		}
	}
	answer(questions, falseAlarmsOf(questions, all.src.Config))
	for _, k := range all.kpis {
		k.pickLimits()
	}
	return nil
}

// comparePeriods compares the periods' segments under a fixed limit, and returns what the learned limits have to ask of history.
func (k *impact) comparePeriods(written time.Time, watches []*config.Watch) (questions []question) {
	totals := dated(k.byPeriod.figures)
	if k.Period.SegmentLimit().Fixed() != nil {
		k.compareSegments(totals)
	}
	if !k.learns() {
		return nil
	}
	markFilling(k.periods, totals, k.Period.Grain, written)
	unusual := unusualPeriods(totals, k.Period.Grain, watches)
	k.teachNothing = maps.Clone(unusual)
	for i, p := range k.periods {
		k.periods[i].unusual = unusual[*p.key]
		if p.changed && !p.closed {
			k.teachNothing[*p.key] = true
		}
	}
	total := k.historiesOf(totals)
	if k.Period.MaxChange.IsLearned() {
		questions = k.askHistory(total)
	}
	if k.Period.SegmentLimit().IsLearned() {
		questions = append(questions, k.askSegmentHistories(total)...)
	}
	return questions
}

// settleFirstLoad takes the baselines away from a KPI whose table has no snapshot on main.
func (k *impact) settleFirstLoad() {
	// A KPI that has a figure before its table has rows, as over an outer join, is judged on it.
	k.firstLoad = k.firstLoad && orZero(k.inTotal.figures[0].base).Sign() == 0
	if !k.firstLoad || !k.noBaseline {
		return
	}
	for _, b := range k.breakdowns() {
		for i, f := range b.figures {
			b.figures[i].move = move{head: f.head, moved: !f.head.Null()}.under(f.limit, f.withheld)
		}
	}
}

// Mark takes Rego's answer to the Facts, and asks for the rows behind each KPI that is past a limit.
func (all *Impacts) Mark(ctx context.Context, standings map[string]facts.Standings) {
	for _, k := range all.kpis {
		said := standings[k.Name]
		k.total.standing = said.Total
		for i, s := range k.sortedSegments() {
			s.standing = said.Segments[i]
		}
		for i, p := range k.periods {
			k.periods[i].standing = said.Restatements[i]
			if p.vsMedian != nil {
				p.vsMedian.standing = said.Medians[i]
			}
			for j, s := range p.segments {
				s.standing = said.PeriodSegments[i][j]
			}
		}
		if k.drift != nil {
			k.drift.Standing, k.drift.UnderMinChange = reported(said.Drift)
		}
		every := slices.Concat([]report.Standing{said.Total, said.Drift}, said.Segments, said.Restatements, said.Medians, slices.Concat(said.PeriodSegments...))
		k.pastLimit = slices.Contains(every, report.Past)
		if k.pastLimit {
			k.askDrivingRows(ctx, all.src)
		}
	}
}
