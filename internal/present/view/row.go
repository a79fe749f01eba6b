package view

import (
	"github.com/shopspring/decimal"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// Row is one move: of a KPI's total, a segment or a period. Its methods write the figures in the KPI's units.
type Row struct {
	Name string
	// Move has format.Withheld in place of what it withholds. Its Standing is empty unless the row is Limited.
	Move report.Move
	// Limit is the percentage that applied, if one did.
	Limit    *string
	Restated bool
	// Only a KPI's total has these. Direction is "better", "worse" or empty.
	LowerIsBetter bool
	Direction     string

	format, currency string
	// inPeriod marks a figure in one period that is set against those of others.
	inPeriod bool
	// published marks a move that a block has made.
	published bool
	// size ranks moves, counting a figure that appears or vanishes in full.
	size decimal.Decimal
}

func newRow(k report.KPI, name string, m report.Move, limit *string) Row {
	r := Row{Name: name, Move: format.Masked(m), Limit: limit, format: k.Format, currency: k.Currency}
	if m.Limit != nil {
		r.Limit = m.Limit.Percent
	}
	r.size = amount(m.Branch).Sub(amount(m.Baseline)).Abs()
	if r.movedUnseen() {
		r.size = decimal.New(1, -18) // after the moves that are shown, and before what didn't move
	}
	return r
}

// Past reports that Rego found the move past its limit.
func (r Row) Past() bool { return r.Move.Standing == report.Past }

// Moved reports that the two figures differ, even if they are withheld.
func (r Row) Moved() bool {
	if r.Move.Delta == nil {
		return Cell(r.Move.Baseline) != Cell(r.Move.Branch)
	}
	return r.movedUnseen() || !amount(r.Move.Delta).IsZero()
}

// movedUnseen reports that the delta is withheld, which one of zero never is.
func (r Row) movedUnseen() bool { return Cell(r.Move.Delta) == format.Withheld }

// isNew reports that the figure exists on the branch alone.
func (r Row) isNew() bool {
	return r.Move.Baseline == nil && r.Move.Branch != nil && r.Move.DeltaPct == nil
}

// Baseline is the figure that the branch's is compared with.
func (r Row) Baseline() string {
	if r.isNew() && r.Past() {
		return "none"
	}
	return format.Figure(r.format, r.currency, r.Move.Baseline)
}

// Branch is the figure on the branch.
func (r Row) Branch() string { return format.Figure(r.format, r.currency, r.Move.Branch) }

// Absolute is the change in the KPI's units.
func (r Row) Absolute() string { return format.Absolute(r.format, r.currency, r.Move.Delta) }

// Relative is the change in percent.
func (r Row) Relative() string {
	if r.isNew() {
		return "new"
	}
	return format.Relative(r.Move.DeltaPct, r.Limit)
}

// Variance is both changes, as far as they exist: "+$142,500 (+4.8%)".
func (r Row) Variance() string {
	switch {
	case r.isNew(), r.Move.Delta == nil:
		return r.Relative()
	case r.Move.DeltaPct == nil:
		return r.Absolute()
	}
	return r.Absolute() + " (" + r.Relative() + ")"
}

// amount is a figure's value, or zero if it has no finite one.
func amount(figure *string) decimal.Decimal {
	d, _ := decimal.NewFromString(Cell(figure))
	return d
}
