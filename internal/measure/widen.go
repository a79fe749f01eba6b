package measure

import (
	"context"
	"errors"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

const widestOperators = "*+-"

// widening runs a tree's SQL. If arithmetic overflows, it runs it again in 128
// bits, which is too slow to be the rule: first products, then sums as well.
func (s *Session) widening(ctx context.Context, tree sql.Query, run func(query string) error) error {
	var overflow error
	for _, operators := range []string{"", "*", widestOperators} {
		query, err := s.DB.PrintQuery(ctx, widen(tree, operators))
		if err != nil {
			return err
		}
		switch err = run(query); {
		case err == nil:
			return nil
		case overflow == nil && !errors.Is(err, scan.ErrOverflow):
			return err
		case overflow == nil:
			overflow = err
		}
	}
	return overflow
}

// isArithmetic reports whether a node applies one of some operators to two operands.
func isArithmetic(n sql.Node, operators string) bool {
	call, ok := n.(*sql.FunctionCall)
	return ok && len(call.Name) == 1 && strings.Contains(operators, call.Name) && len(call.Args) == 2
}

func widen[N sql.Node](tree N, operators string) N {
	if operators == "" {
		return tree
	}
	return sql.Rewrite(tree, func(n sql.Node) sql.Node {
		if !isArithmetic(n, operators) {
			return nil
		}
		call := n.(*sql.FunctionCall)
		// Adding a wide zero widens integers and decimals, and leaves floats as they are.
		left := sql.Call("+", widen(call.Args[0], operators), sql.Cast(sql.Text("0"), "HUGEINT"))
		wide := *call
		wide.Args = []sql.Expr{left, widen(call.Args[1], operators)}
		return &wide
	})
}
