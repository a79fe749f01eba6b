package config

import (
	"fmt"
	"strings"
)

// PeriodLimit is a Percent, or Learned.
type PeriodLimit string

// Learned is the limit that history sets.
const Learned PeriodLimit = "learned"

// UnmarshalText reads `learned` or a percentage.
func (l *PeriodLimit) UnmarshalText(text []byte) error {
	if PeriodLimit(strings.TrimSpace(string(text))) == Learned {
		*l = Learned
		return nil
	}
	var p Percent
	if err := p.UnmarshalText(text); err != nil {
		return fmt.Errorf("%w, or write `learned`", err)
	}
	*l = PeriodLimit(p)
	return nil
}

// IsLearned reports whether the limit is set, and left to history.
func (l *PeriodLimit) IsLearned() bool { return l != nil && *l == Learned }

// Fixed returns the limit, or nil if it is unset or learned.
func (l *PeriodLimit) Fixed() *Percent {
	if l.IsLearned() {
		return nil
	}
	return (*Percent)(l)
}

// Quantity is an exact decimal number of 0 or more, in a KPI's own units.
type Quantity string

// UnmarshalText reads a number such as 1000, 1_000 or 0.5.
func (q *Quantity) UnmarshalText(text []byte) error {
	d, err := parseDecimal(strings.ReplaceAll(strings.TrimSpace(string(text)), "_", ""))
	if err != nil || d.IsNegative() {
		return fmt.Errorf("%q is not an amount; write one in the KPI's units, like 1000 or 0.02, with no percent sign and no minus", text)
	}
	*q = Quantity(d.String())
	return nil
}

// SegmentLimit returns the limit of a segment within a new period, or nil if it has none.
// A learned limit covers the segments too, unless the config says otherwise.
func (p *Period) SegmentLimit() *PeriodLimit {
	switch {
	case p.Segments != nil && !*p.Segments:
		return nil
	case p.MaxSegmentChange == nil && (p.MaxChange.IsLearned() || p.Segments != nil):
		return p.MaxChange
	}
	return p.MaxSegmentChange
}

// KeyWithoutSegments names a key that the KPI sets for segments although it has no `by`, or returns "".
func (k *KPI) KeyWithoutSegments() string {
	switch {
	case len(k.By) > 0:
		return ""
	case k.MaxSegmentChange != nil:
		return "max_segment_change"
	case k.NewSegments != "":
		return "new_segments"
	case k.Period != nil && k.Period.SegmentLimit() != nil && (k.Period.MaxSegmentChange != nil || k.Period.Segments != nil):
		return "period"
	}
	return ""
}
