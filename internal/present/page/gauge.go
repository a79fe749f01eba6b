package page

import (
	"fmt"
	"math"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

// bar is a variance drawn from the middle of a gauge. Lengths are percent of the gauge.
type bar struct {
	X, Width string
	// OffScale is where to mark a bar that was cut short.
	OffScale string
}

// The limits stand at limitAt either side of the middle, as the gauge's template has them.
const (
	limitAt    = 28.0
	longestBar = 47.0
)

// limitWords says in words what a row's colour says.
func limitWords(row view.Row) string {
	switch {
	case !row.Limited():
		return "no limit"
	case row.Excuse() != "":
		return "a small amount, so not held to the " + row.LimitText("±") + " limit"
	case row.Learned():
		return string(row.Move.Standing) + " the limit of " + row.LimitText("±")
	case row.Move.Standing == report.Exempt:
		return "not held to the " + row.LimitText("±") + " limit"
	}
	return string(row.Move.Standing) + " the " + row.LimitText("±") + " limit"
}

// newBar returns nil for a row that isn't held to a limit.
func newBar(row view.Row) *bar {
	m := row.Move
	if !row.Limited() || m.Standing == report.Exempt {
		return nil
	}
	pct, ok := view.Number(m.DeltaPct)
	allowed, _ := view.Number(row.Limit)
	if row.Learned() {
		pct, ok = view.Number(m.Limit.Score)
		allowed = 1
	}
	if !ok {
		// It left zero, vanished or isn't finite: off the scale, in the direction that it went.
		to, _ := view.Number(m.Branch)
		from, _ := view.Number(m.Baseline)
		pct = math.Copysign(math.Inf(1), to-from)
	}
	length := 0.0
	if pct != 0 {
		length = max(math.Abs(pct)/allowed*limitAt, 0.6)
	}
	b := &bar{X: percent(50)}
	if length > longestBar {
		length, b.OffScale = longestBar, percent(50+math.Copysign(longestBar-4, pct))
	}
	if pct < 0 {
		b.X = percent(50 - length)
	}
	b.Width = percent(length)
	return b
}

func percent(v float64) string { return fmt.Sprintf("%.2f%%", v) }
