package anomaly

import (
	"math"
	"slices"

	"github.com/wapgate/wapgate/internal/measure/learn"
	"github.com/wapgate/wapgate/internal/measure/profile"
)

// trial is one part of a load, and the history that it is judged by.
type trial struct {
	sample
	history *history
	// before is the period on main, if main has it whole. Then only what the load makes worse counts.
	before *profile.Profile
	// filling marks a period that later loads will add to, and unusual one whose extent isn't judged.
	filling, unusual bool
	// onlySize marks one of which nothing is judged but its rows and their repeats.
	onlySize bool
	// slice marks rows that aren't a whole period, such as late ones. They may rightly be all of one kind.
	slice bool
	// settling is set if the load also changes main's newest period.
	settling *settling
}

// settling is a period as main has it, and as the load leaves it.
type settling struct{ young, older sample }

// observation is one measure of a trial.
type observation struct {
	*series
	reading
	trial    *trial
	expected learn.Range
	score    float64
}

const (
	// A slice is judged by the shares that history has less of than rareShare. Two spreads must reach
	// sliceShare, so over that much of its rows must be of a kind that the table all but never has.
	rareShare, sliceShare = 0.005, 0.4
	// fewestInSlice rows say nothing.
	fewestInSlice = 10
)

func (t *trial) observe() (all []observation) {
	for _, se := range t.history.series {
		if o, ok := t.observeOne(se, t.sample); ok {
			all = append(all, o)
		}
	}
	corroborate(all)
	return all
}

// corroborate scales the spread of either end of a period by what else is seen. A day may close early. But if
// it also has few rows it was cut off, and if it also opened early its times are shifted.
func corroborate(all []observation) {
	const alone, narrowing, mostSupport = 1.35, 0.4, 1.5
	stray := func(k *kind) float64 {
		if at := slices.IndexFunc(all, func(o observation) bool { return o.kind == k }); at >= 0 {
			return all[at].expected.Score(all[at].value)
		}
		return 0
	}
	support := map[*kind]float64{starts: max(-stray(rows), stray(ends)), ends: max(-stray(rows), -stray(starts))}
	for i, o := range all {
		if evidence, isEnd := support[o.kind]; isEnd {
			factor := alone - narrowing*min(max(evidence, 0), mostSupport)
			all[i].expected.Down, all[i].expected.Up, all[i].score = factor*o.expected.Down, factor*o.expected.Up, o.score/factor
		}
	}
}

func (t *trial) judges(k *kind) bool {
	switch k.scope {
	case extent:
		return !t.unusual && (!t.filling || k == rows)
	case oneColumn:
		return !t.onlySize
	default:
		return true
	}
}

func (t *trial) observeOne(se *series, s sample) (observation, bool) {
	r, ok := se.read(s)
	if !ok || !t.judges(se.kind) {
		return observation{}, false
	}
	o := observation{series: se, reading: r, trial: t, expected: t.history.expect(se, s, r)}
	if t.slice {
		return o.ofSlice()
	}
	o.allowSettling()
	score := o.expected.Score(r.value)
	if t.filling && se.kind == rows {
		score = max(score, 0)
	}
	o.score = se.fault(score)
	if t.before == nil {
		return o, true
	}
	s.Profile = t.before
	if was, ok := se.read(s); ok {
		// A period that was odd already, and signed, isn't held again for a few more rows.
		worse := (score - o.expected.Score(was.value)) * math.Copysign(1, score)
		o.score = max(min(o.score, 2*worse), 0)
	}
	return o, true
}

func (o observation) ofSlice() (observation, bool) {
	switch {
	case o.trial.Rows < fewestInSlice:
		return o, false
	case o.kind == repeats:
		o.expected.Up *= 2
	case o.novel && o.expected.High <= fraction(rareShare, 1).value:
		o.expected.Up = max(o.expected.Up, fraction(sliceShare, 1).value/2)
	default:
		return o, false
	}
	o.score = max(o.expected.Score(o.value), 0)
	return o, true
}

// allowSettling widens the level of a measure that changes as a period ages, as the share of
// unshipped orders does. The new period may be as main's newest was, before this load brought it up to date.
func (o *observation) allowSettling() {
	if o.trial.settling == nil {
		return
	}
	young, okYoung := o.read(o.trial.settling.young)
	older, okOlder := o.read(o.trial.settling.older)
	if okYoung && okOlder && math.Abs(young.value-older.value) >= min(o.expected.Down, o.expected.Up) {
		// The two may be of different seasons.
		then := o.trial.history.expect(o.series, o.trial.settling.young, young)
		stray := young.value - min(max(young.value, then.Low), then.High)
		o.expected.Low, o.expected.High = o.expected.Low+min(stray, 0), o.expected.High+max(stray, 0)
	}
}
