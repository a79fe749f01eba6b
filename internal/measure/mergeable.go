package measure

import (
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
)

// aggregate is one call of an aggregate function, as it is computed and cached.
type aggregate struct {
	kind partial.Kind
	// arg is nil for count(*), and the whole call if the kind is opaque.
	arg, filter sql.Expr
	// sqlType is the argument's, or an opaque kind's result's.
	sqlType string
	// key is the digest of the above, and owner the first measure that asked for it.
	key, owner string
	// count is the place of the aggregate that counts a sum's values, in a query that is followed.
	count int
}

// mergeableAggregates returns the aggregates that compute a call: its value and, for a
// mean, what that is divided by. The value is nil if the call doesn't merge, or not for argType.
func mergeableAggregates(e sql.Expr, argType string) (value, divisor *aggregate) {
	call := sql.AsAggregate(e)
	if call == nil || !call.Function().Merges || call.Distinct || len(call.Args) > 1 || sql.Contains(sql.ReadsOtherRows, call) {
		return nil, nil
	}
	value = &aggregate{arg: firstArgument(call), filter: call.Filter, sqlType: argType}
	count := &aggregate{kind: partial.Count{}, arg: value.arg, filter: call.Filter}
	meaning := call.Function().Meaning
	adds := meaning == sql.Sum || meaning == sql.Mean
	switch {
	case meaning == sql.Count:
		value = count
	case meaning == sql.CountIf, adds && argType == "BOOLEAN":
		value.kind, value.sqlType, value.arg = partial.Sum{}, "INTEGER", sql.Cast(sql.Cast(value.arg, "BOOLEAN"), "INTEGER")
	case adds && plan.IsFloat(argType):
		value.kind = partial.FloatSum{}
	case adds && plan.IsExact(argType):
		value.kind = partial.Sum{Scale: plan.ScaleOf(argType)}
	case (meaning == sql.Least || meaning == sql.Greatest) && partial.HasOrder(argType):
		value.kind = partial.Extreme{Type: argType, Greatest: meaning == sql.Greatest}
	default:
		return nil, nil
	}
	if meaning == sql.Mean {
		return value, count
	}
	return value, nil
}

// firstArgument is nil for a call of whole rows, such as count(*).
func firstArgument(call *sql.FunctionCall) sql.Expr {
	if len(call.Args) == 0 {
		return nil
	}
	if star, ok := call.Args[0].(*sql.Star); ok && !star.IsColumns {
		return nil
	}
	return call.Args[0]
}

func whyUnmergeable(e sql.Expr) string {
	switch call := sql.AsAggregate(e); {
	case sql.Contains(sql.ReadsOtherRows, e):
		return "it holds a subquery or a window"
	case call == nil:
		return "it compares text under a collation"
	case call.Distinct:
		return call.Name + "(DISTINCT ...) can't be merged from parts"
	default:
		return call.Name + " can't be merged from parts"
	}
}
