package anomaly

import (
	"fmt"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/measure/learn"
	"github.com/wapgate/wapgate/internal/measure/profile"
	"github.com/wapgate/wapgate/internal/support/lists"
)

const hoursInDay = 24

func dayOf(hour profile.Period) profile.Period { return hour - (hour%hoursInDay+hoursInDay)%hoursInDay }

// openTrials judges what a load adds to a period that later loads will go on with.
func (s *schedule) openTrials(p profile.Period) ([]*trial, error) {
	soFar := s.trialOf(p, s.Head[p])
	soFar.filling = true
	if s.Grain == "hour" {
		return []*trial{soFar}, nil
	}
	// If these rows are the lesser part of the load, the day that it completes speaks for them. If their time
	// is a date, nothing says which part of the day they are. Either way, only gross faults are looked for.
	if s.Added.Rows(p)*2 < s.loaded() || !s.HasHours {
		soFar.onlySize = true
		added := s.trialOf(p, s.Added[p])
		added.slice = true
		return []*trial{soFar, added}, nil
	}
	hourly, err := s.Read("hour")
	if err != nil {
		return nil, err
	}
	hours := slices.DeleteFunc(hourly.Added.Dated(), func(hour profile.Period) bool { return dayOf(hour) != p || hourly.Head[hour] == nil })
	// A few late rows for the morning don't make it part of this load.
	for len(hours) > 1 && float64(hourly.Added.Rows(hours[0])) < carryingShare*float64(hourly.Head.Rows(hours[0])) {
		hours = hours[1:]
	}
	if len(hours) == 0 {
		return []*trial{soFar}, nil
	}
	first, last := hours[0]-p, hours[len(hours)-1]-p
	trialOf := func(first, last profile.Period) *trial {
		h := s.hoursOfDays(hourly.Base, first, last)
		tr := &trial{sample: h.place(s.hoursOf(hourly.Head, p, first, last)), history: h, unusual: soFar.unusual}
		tr.label += fmt.Sprintf(" %02d:00 to %02d:00", first, last+1)
		return tr
	}
	if !s.cutInsideHours(hourly.Base) {
		return []*trial{trialOf(first, last)}, nil
	}
	lastHour := trialOf(last, last)
	lastHour.filling = true
	if first == last {
		return []*trial{lastHour}, nil
	}
	return []*trial{trialOf(first, last-1), lastHour}, nil
}

// rareHours sets against whole days the new hours that too few days have rows in. Their own history can't judge a column.
func (s *schedule) rareHours(trials []*trial) (more []*trial) {
	for _, tr := range trials {
		filled := slices.DeleteFunc(slices.Clone(tr.history.past), func(past sample) bool { return past.Rows == 0 })
		if tr.someHours && tr.before == nil && len(filled) < learn.Needs {
			more = append(more, &trial{sample: s.whole.place(tr.sample), history: s.whole, slice: true})
		}
	}
	return more
}

// hourSpan is some hours of a day, counted from midnight.
type hourSpan struct{ first, last profile.Period }

// hoursOfDays learns from the same hours of each of main's days.
func (s *schedule) hoursOfDays(hourly profile.Periods, first, last profile.Period) *history {
	span := hourSpan{first, last}
	if h := s.byHours[span]; h != nil {
		return h
	}
	hours := s.upToNewest(hourly)
	var past []sample
	for _, day := range slices.Compact(lists.Map(hours, dayOf)) {
		if s.covers(hours, day+first, day+last) && !s.isUnusual(day+first, day+last+1) {
			past = append(past, s.hoursOf(hourly, day, first, last))
		}
	}
	s.byHours[span] = learnFrom(s.Table, past)
	return s.byHours[span]
}

// covers reports whether main's hours reach from first to last. The oldest day may be cut off, and the newest still filling.
func (s *schedule) covers(hours []profile.Period, first, last profile.Period) bool {
	cutOff := len(hours) >= Kept("hour")-hoursInDay && first < hours[0]
	return !cutOff && last <= hours[len(hours)-1]
}

func (s *schedule) hoursOf(hourly profile.Periods, day, first, last profile.Period) sample {
	var each []*profile.Profile
	for hour := day + first; hour <= day+last; hour++ {
		each = append(each, hourly[hour])
	}
	start := (day + first).Start()
	return sample{
		Profile: profile.Sum(each...), label: start.Format(time.DateOnly), season: learn.Season("hour", start),
		start: start, end: (day + last + 1).Start(), someHours: true,
	}
}
