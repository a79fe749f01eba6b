package kpi

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/measure/learn"
	"github.com/wapgate/wapgate/internal/report"
)

// segmentByPeriod is one segment's figure in each period that has it, oldest first. Their keys are the periods'.
type segmentByPeriod struct {
	by      string
	value   *string
	figures []figure
}

// segmentsByPeriod lists the segments in the order of their `by`, and then of their values.
func (k *impact) segmentsByPeriod() (all []*segmentByPeriod) {
	for _, b := range k.byPeriodAndSegment {
		byID := map[string]*segmentByPeriod{}
		for _, f := range dated(b.figures) {
			id := keyID(f.segment)
			if byID[id] == nil {
				byID[id] = &segmentByPeriod{by: b.segment, value: f.segment}
				all = append(all, byID[id])
			}
			byID[id].figures = append(byID[id].figures, f)
		}
	}
	slices.SortFunc(all, func(a, b *segmentByPeriod) int {
		return cmp.Or(cmp.Compare(a.by, b.by), cmp.Compare(keyID(a.value), keyID(b.value)))
	})
	return all
}

// findPeriod returns how many of some figures come before a period, and the figure of that one, which may be empty.
func findPeriod(figures []figure, period figure) (int, figure) {
	at, found := slices.BinarySearchFunc(figures, *period.key, func(f figure, key string) int { return cmp.Compare(*f.key, key) })
	if !found {
		return at, figure{key: period.key, start: period.start}
	}
	return at, figures[at]
}

// add gives a period a place for the segment's move.
func (s *segmentByPeriod) add(to *period, m move) *move {
	f := &figure{by: s.by, key: s.value, move: m}
	to.segments = append(to.segments, f)
	return &f.move
}

// compareSegments sets each segment of the new and open periods against its own trailing median.
// A segment that is absent counts only if each period of the window has it.
func (k *impact) compareSegments(totals []figure) {
	window := k.Period.Window
	for _, s := range k.segmentsByPeriod() {
		for i, p := range k.periods {
			if p.vsMedian == nil {
				continue
			}
			before, _ := findPeriod(totals, p.figure)
			from, _ := findPeriod(s.figures, totals[max(0, before-window)])
			to, f := findPeriod(s.figures, p.figure)
			earlier := slices.DeleteFunc(slices.Clone(s.figures[from:to]), func(e figure) bool { return e.head.Rat == nil })
			if len(earlier) < min(fewestPeriods, window) || f.head.Null() && len(earlier) < min(before, window) {
				continue
			}
			s.add(&k.periods[i], f.against(earlier)).holdTo(report.LimitSegment, k.Period.SegmentLimit().Fixed())
		}
	}
}

// askSegmentHistories lists the questions about each segment of the new and open periods, if it has a history.
func (k *impact) askSegmentHistories(total *histories) (questions []question) {
	for _, s := range k.segmentsByPeriod() {
		own := k.historiesOf(s.figures)
		for i, p := range k.periods {
			if !p.changed || p.unusual || p.restates() || !k.hasLearned(total.like(p.start)) {
				continue
			}
			h := own.like(p.start)
			if len(h.past) < learn.Needs {
				continue
			}
			h.sporadic = h.missesSomeOf(total.like(p.start))
			_, f := findPeriod(s.figures, p.figure)
			if h.sporadic && f.head.Null() {
				continue
			}
			questions = append(questions, question{
				kpi: k.Definition, figure: f, lesson: h.lessonFor(p.start), filling: p.filling, begun: !p.base.Null(),
				title: fmt.Sprintf("%s by %s = %s", k.Name, s.by, *cmp.Or(s.value, new("null"))), answer: s.add(&k.periods[i], move{}),
			})
		}
	}
	return questions
}
