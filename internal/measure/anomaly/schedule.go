package anomaly

import (
	"cmp"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/measure/learn"
	"github.com/wapgate/wapgate/internal/measure/profile"
)

// schedule works out how a load lies on a table's periods.
type schedule struct {
	*Table
	Load
	profile.Change
	// newest is main's last period, leaving out strays such as rows with a mistyped year. It is NoTime if main has none.
	newest profile.Period
	// usualRows is the median of the rows of main's periods.
	usualRows float64
	// whole is the history of whole periods, and byHours that of some hours of each day.
	whole   *history
	byHours map[hourSpan]*history
}

const (
	// A period with less than this share of the usual rows, and no neighbour, holds strays.
	strayShare = 0.05
	// A load that adds this share of a period's rows carries the period on. Less is late rows.
	carryingShare = 0.1
	// A load with less than this share of a period's rows is one of several that fill it.
	partShare = 0.75
	// Periods are near if they are up to so many apart, and hours up to so many days.
	nearPeriods = 28
)

func newSchedule(t *Table, load Load) (s *schedule, err error) {
	s = &schedule{Table: t, Load: load, byHours: map[hourSpan]*history{}}
	if s.Change, err = load.Read(t.Grain); err != nil {
		return nil, err
	}
	var sizes []float64
	for _, p := range s.Base.Dated() {
		sizes = append(sizes, float64(s.Base.Rows(p)))
	}
	s.usualRows = learn.Median(sizes)
	s.newest = s.findNewest()
	return s, nil
}

func (s *schedule) findNewest() profile.Period {
	var periods []profile.Period
	for _, p := range s.Base.Dated() {
		if !s.few(s.Base.Rows(p)) || len(periods) > 0 && periods[len(periods)-1].Next(s.Grain) == p {
			periods = append(periods, p)
		}
	}
	if len(periods) == 0 {
		return profile.NoTime
	}
	// A few whole periods long after the rest were misdated, unless the load goes on from them.
	busiest := profile.NoTime
	for _, p := range s.Added.Dated() {
		if busiest == profile.NoTime || s.Added.Rows(p) > s.Added.Rows(busiest) {
			busiest = p
		}
	}
	for i := max(len(periods)-learn.Needs, learn.Needs); i < len(periods); i++ {
		if s.near(periods[i-2], periods[i-1]) && !s.near(periods[i-1], periods[i]) && busiest < periods[i] {
			return periods[i-1]
		}
	}
	return periods[len(periods)-1]
}

// upToNewest returns those of main's periods, or of its hours, that aren't later than the newest period.
func (s *schedule) upToNewest(main profile.Periods) []profile.Period {
	if s.newest == profile.NoTime {
		return nil
	}
	end := s.newest.Next(s.Grain)
	return slices.DeleteFunc(main.Dated(), func(p profile.Period) bool { return p >= end })
}

func (s *schedule) near(a, b profile.Period) bool {
	reach, step := min(a, b), s.Grain
	if step == "hour" {
		step = "day"
	}
	for range nearPeriods {
		reach = reach.Next(step)
	}
	return max(a, b) <= reach
}

func (s *schedule) few(rows int64) bool { return float64(rows) < strayShare*s.usualRows }

func (s *schedule) loaded() (rows int64) {
	for _, p := range s.Added {
		rows += p.Rows
	}
	return rows
}

// trials splits the load.
func (s *schedule) trials() ([]*trial, error) {
	fresh, changed, rest := s.sort()
	open := s.leavesOpen(fresh)
	if open && s.Grain != "day" && s.Grain != "hour" {
		// Loads that are shorter than a week or a month are judged day by day.
		s.Grain = "day"
		daily, err := newSchedule(s.Table, s.Load)
		if err != nil {
			return nil, err
		}
		*s = *daily
		return s.trials()
	}
	s.learnWhole(fresh)
	var trials []*trial
	for _, p := range slices.Concat(fresh, changed) {
		tr := s.trialOf(p, s.Head[p])
		if slices.Contains(changed, p) {
			tr.before = s.Base[p]
		} else if p > s.newest && slices.Contains(changed, s.newest) {
			before, after := s.trialOf(s.newest, s.Base[s.newest]), s.trialOf(s.newest, s.Head[s.newest])
			tr.settling = &settling{young: before.sample, older: after.sample}
		}
		trials = append(trials, tr)
	}
	if open {
		last, err := s.openTrials(fresh[len(fresh)-1])
		if err != nil {
			return nil, err
		}
		trials = slices.Replace(trials, len(fresh)-1, len(fresh), last...)
	}
	trials = append(trials, s.rareHours(trials)...)
	if rest.Rows > 0 {
		late := sample{Profile: rest, label: "the rows for earlier periods", order: len(s.whole.past)}
		trials = append(trials, &trial{sample: late, history: s.whole, slice: true})
	}
	if !s.Empty {
		return trials, nil
	}
	if next, due := s.due(); due {
		trials = append(trials, s.trialOf(next, &profile.Profile{}))
	}
	return trials, nil
}

// sort returns the periods that the load starts or carries on, and those that main has whole and that
// it changes. rest is the rows that it adds to those, or to periods that history can't speak of.
func (s *schedule) sort() (fresh, changed []profile.Period, rest *profile.Profile) {
	late := []*profile.Profile{s.Added[profile.Older]}
	for _, p := range s.Added.Dated() {
		switch {
		case s.Head[p] == nil:
			late = append(late, s.Added[p])
		case p == s.newest && s.carriesOn():
			fresh = append(fresh, p)
		case s.changes(p):
			changed, late = append(changed, p), append(late, s.Added[p])
		case s.strays(p) && s.Grain != "hour" || p < s.newest && !s.nearHistory(p):
			late = append(late, s.Added[p])
		default:
			fresh = append(fresh, p)
		}
	}
	return fresh, changed, profile.Sum(late...)
}

// changes reports whether main has a period already. A few rows that came ahead of its load don't count.
func (s *schedule) changes(p profile.Period) bool {
	return s.Base[p] != nil && p <= s.newest && (!s.few(s.Base.Rows(p)) || s.few(s.Added.Rows(p)))
}

// strays reports whether the load's rows in a period are a few that came along, and not that period's load.
func (s *schedule) strays(p profile.Period) bool {
	added := s.Added.Rows(p)
	switch {
	case !s.few(added):
		return false
	case p < s.newest:
		return true
	case float64(added) >= strayShare*float64(s.loaded()):
		return false
	}
	// No later load is to fill a period that this one passes over.
	passedOver := slices.ContainsFunc(s.Added.Dated(), func(later profile.Period) bool { return later > p && !s.few(s.Added.Rows(later)) })
	return !passedOver || !s.usuallyFilled(p)
}

func (s *schedule) nearHistory(p profile.Period) bool {
	return slices.ContainsFunc(s.Base.Dated(), func(known profile.Period) bool { return s.near(p, known) })
}

// teaches reports whether a period of main is one to learn from.
func (s *schedule) teaches(p profile.Period, fresh []profile.Period) bool {
	stillFilling := p == s.newest && (slices.Contains(fresh, p) || len(fresh) == 0 && s.fillsInSteps())
	return p <= s.newest && !stillFilling && !s.isUnusual(p, p.Next(s.Grain))
}

func (s *schedule) isUnusual(from, to profile.Period) bool {
	return slices.ContainsFunc(s.Unusual, func(hour time.Time) bool { return profile.PeriodAt(hour) >= from && profile.PeriodAt(hour) < to })
}

func (s *schedule) learnWhole(fresh []profile.Period) {
	if s.Grain == "hour" {
		s.whole = s.hoursOfDays(s.Base, 0, hoursInDay-1)
		return
	}
	var past []sample
	for _, p := range s.Base.Dated() {
		if s.teaches(p, fresh) {
			past = append(past, s.sampleOf(p, s.Base[p]))
		}
	}
	s.whole = learnFrom(s.Table, past)
}

func (s *schedule) sampleOf(p profile.Period, rows *profile.Profile) sample {
	layout := map[string]string{"hour": "2006-01-02 15:04", "week": "the week of 2006-01-02", "month": "2006-01", "quarter": "the quarter from 2006-01", "year": "2006"}[s.Grain]
	start := p.Start()
	return sample{
		Profile: rows, label: start.Format(cmp.Or(layout, time.DateOnly)), season: learn.Season(s.Grain, start),
		start: start, end: p.Next(s.Grain).Start(), someHours: s.Grain == "hour",
	}
}

func (s *schedule) trialOf(p profile.Period, rows *profile.Profile) *trial {
	h := s.whole
	if s.Grain == "hour" {
		h = s.hoursOfDays(s.Base, p-dayOf(p), p-dayOf(p))
	}
	return &trial{sample: h.place(s.sampleOf(p, rows)), history: h, unusual: s.isUnusual(p, p.Next(s.Grain))}
}
