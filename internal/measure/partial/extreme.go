package partial

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/plan"
)

// single is what the kinds that keep one value share. Their state is a bar and the
// value as text. A time has its microseconds before the bar, since it doesn't sort as text.
type single struct{}

func (s single) FromCells(cells []plan.Value) State {
	if cells[0].Null() {
		return ""
	}
	state := s.FromText(*cells[0].Display())
	if len(cells) > 1 {
		return State(*cells[1].Display()) + state
	}
	return state
}

func (single) FromText(figure string) State { return State("|" + figure) }

func (single) read(state State, sqlType string) plan.Value {
	_, text, ok := strings.Cut(string(state), "|")
	if !ok {
		return plan.Value{}
	}
	return plan.ParseValue(&text, sqlType)
}

// Extreme keeps the least value, or the greatest, of a type that HasOrder.
type Extreme struct {
	single
	Greatest bool
	Type     string
}

// HasOrder reports whether the order of a type's values is known here.
func HasOrder(sqlType string) bool {
	return plan.IsNumber(sqlType) || isTemporal(sqlType) || sqlType == "VARCHAR" || sqlType == "BOOLEAN"
}

func isTemporal(sqlType string) bool {
	return sqlType == "DATE" || sqlType == "TIMESTAMP" || sqlType == "TIMESTAMP WITH TIME ZONE"
}

func (e Extreme) Name() string {
	if e.Greatest {
		return "max"
	}
	return "min"
}

func (e Extreme) Columns(arg string) []string {
	extreme := e.Name() + "(" + arg + ")"
	columns := []string{plan.Cell(extreme, e.Type)}
	if isTemporal(e.Type) {
		const micros = "CASE WHEN isfinite(%s) THEN epoch_us(%[1]s) WHEN %[1]s = 'infinity' THEN %d ELSE -%[2]d END"
		return append(columns, fmt.Sprintf(micros, extreme, math.MaxInt64))
	}
	return columns
}

func (e Extreme) Merge(states []State) (best State) {
	for _, state := range states {
		if state != "" && (best == "" || e.less(best, state) == e.Greatest) {
			best = state
		}
	}
	return best
}

func (e Extreme) less(a, b State) bool {
	x, y := e.Value(a), e.Value(b)
	switch {
	case isTemporal(e.Type):
		return microseconds(a) < microseconds(b)
	case x.Rat != nil && y.Rat != nil:
		return x.Rat.Cmp(y.Rat) < 0
	case x.Float:
		// DuckDB puts NaN above every number, and cmp.Less below.
		return cmp.Less(-y.Float64(), -x.Float64())
	}
	return a < b
}

func microseconds(state State) int64 {
	digits, _, _ := strings.Cut(string(state), "|")
	micros, _ := strconv.ParseInt(digits, 10, 64)
	return micros
}

func (e Extreme) Value(state State) plan.Value { return e.read(state, e.Type) }

// Opaque is any other aggregate, whose result has this Type. It doesn't merge, so no unit has a state of it.
type Opaque struct {
	single
	Type string
}

// StatisticDigits drops the digits of a float that DuckDB's order of work could move.
const StatisticDigits = 12

func (Opaque) Name() string { return "opaque" }

// Columns takes the whole call as its argument.
func (o Opaque) Columns(call string) []string { return []string{plan.Cell(call, o.Type)} }

// Merge meets only the states of one group that DuckDB spelled differently in two queries. One of them holds the figure.
func (Opaque) Merge(states []State) State { return cmp.Or(states...) }

func (o Opaque) Value(state State) plan.Value {
	v := o.read(state, o.Type)
	if v.Float {
		return v.Significant(StatisticDigits)
	}
	return v
}
