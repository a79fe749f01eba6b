package measure

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

// cutoff is an inequality between one column and the clock, such as `ts > now() - INTERVAL 3 DAY`.
// Its answer changes at most once as the column grows. So if DuckDB gives the same answer
// at both of a file's bounds, that is the answer for each of its rows that isn't null.
type cutoff struct {
	column iceberg.NestedField
	// test reads the column under the name pointColumn.
	test sql.Expr
	// slackDays widens bounds past the stretches in which the answer may flip back, as when clocks are set back.
	slackDays int64
	// answers holds what the test gives for some values of the column, by their SQL.
	answers map[string]verdict
}

// verdict is a cutoff's answer for all the values within some bounds.
type verdict byte

const (
	always    verdict = 'T'
	never     verdict = 'F'
	unsettled verdict = '?'
)

const pointColumn = "point"

const (
	// zoneSlackDays covers any change of a zone's offset.
	zoneSlackDays = 1
	// monthSlackDays covers adding months, which takes 28 to 31 January to the same day.
	monthSlackDays = 4
)

// asInequalities spells =, <> and BETWEEN with <, <=, > and >=, where they read the clock.
func asInequalities(e sql.Expr) sql.Expr {
	both := func(op sql.Op, arg sql.Expr, first sql.Op, low sql.Expr, second sql.Op, high sql.Expr) sql.Node {
		return &sql.Conjunction{Op: op, Args: []sql.Expr{&sql.Comparison{Op: first, Left: arg, Right: low}, &sql.Comparison{Op: second, Left: arg, Right: high}}}
	}
	return sql.Rewrite(e, func(n sql.Node) sql.Node {
		switch n := n.(type) {
		case *sql.Between:
			if readsClock(n) {
				return both(sql.And, n.Arg, sql.GreaterOrEqual, n.Lower, sql.LessOrEqual, n.Upper)
			}
		case *sql.Comparison:
			if n.Op == sql.Equal && readsClock(n) {
				return both(sql.And, n.Left, sql.GreaterOrEqual, n.Right, sql.LessOrEqual, n.Right)
			}
			if n.Op == sql.NotEqual && readsClock(n) {
				return both(sql.Or, n.Left, sql.Less, n.Right, sql.Greater, n.Right)
			}
		}
		return nil
	})
}

// asCutoff returns nil unless a comparison is a cutoff on a column that columnOf knows.
func asCutoff(n *sql.Comparison, columnOf func(*sql.ColumnRef) (iceberg.NestedField, bool), zone string) *cutoff {
	varying, fixed := n.Left, n.Right
	if sql.IsFixed(varying) {
		varying, fixed = fixed, varying
	}
	inequality := slices.Contains([]sql.Op{sql.Less, sql.LessOrEqual, sql.Greater, sql.GreaterOrEqual}, n.Op)
	if !inequality || !readsClock(n) || !sql.IsFixed(fixed) || sql.Contains(sql.Is[*sql.Collate], n) {
		return nil
	}
	ref, slack := monotoneIn(varying)
	if ref == nil {
		return nil
	}
	column, ok := columnOf(ref)
	if !ok {
		return nil
	}
	bare, typ := sql.Is[*sql.ColumnRef](varying), column.Type.String()
	switch typ {
	case "date", "timestamp", "timestamptz":
		if zone != "" && zone != "UTC" && (!bare || typ != "timestamptz") {
			slack += zoneSlackDays
		}
	case "int", "long", "string":
		// Text that is cast to a date needn't sort as the date does. DuckDB casts none unasked in an inequality.
		if !bare {
			return nil
		}
	default:
		return nil
	}
	test := sql.Rewrite(sql.As(n, ""), func(n sql.Node) sql.Node {
		if sql.Is[*sql.ColumnRef](n) {
			return sql.Column(pointColumn)
		}
		return nil
	})
	return &cutoff{column: column, test: test, slackDays: slack, answers: map[string]verdict{}}
}

// monotoneArguments holds the places of the arguments with which a function only rises or only falls.
var monotoneArguments = map[string][]int{
	"+": {0, 1}, "-": {0, 1}, "date_add": {0}, "date_trunc": {1}, "datetrunc": {1}, "date_diff": {1, 2}, "datediff": {1, 2},
	"date": {0}, "year": {0}, "epoch": {0}, "epoch_ms": {0}, "epoch_us": {0},
}

// monotoneIn returns the one column with which an expression only rises or only falls, or nil.
func monotoneIn(e sql.Expr) (ref *sql.ColumnRef, slackDays int64) {
	switch e := e.(type) {
	case *sql.ColumnRef:
		return e, 0
	case *sql.CastExpr:
		if slices.Contains([]string{"DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"}, e.To.ID) {
			return monotoneIn(e.Arg)
		}
	case *sql.FunctionCall:
		varies := func(arg sql.Expr) bool { return !sql.IsFixed(arg) }
		at := slices.IndexFunc(e.Args, varies)
		if !slices.Contains(monotoneArguments[e.Name], at) || slices.ContainsFunc(e.Args[at+1:], varies) || e.Schema != "" {
			return nil, 0
		}
		ref, slackDays = monotoneIn(e.Args[at])
		if e.Name == "+" || e.Name == "date_add" || e.Name == "-" && at == 0 {
			slackDays += monthSlackDays
		}
	}
	return ref, slackDays
}

// ends returns the values at which the test is tried for some bounds, as SQL. It returns none if they tell nothing.
func (c *cutoff) ends(b bounds) []string {
	if !b.known || b.onlyNulls {
		return nil
	}
	typ := c.column.Type.String()
	if typ == "string" {
		if !utf8.ValidString(b.low) || !utf8.ValidString(b.high) || strings.ContainsRune(b.low+b.high, 0) {
			return nil
		}
		return []string{sql.Literal(b.low), sql.Literal(b.high)}
	}
	low, high := fromSortable(b.low), fromSortable(b.high)
	microsInDay := (24 * time.Hour).Microseconds()
	if day := map[string]int64{"date": 1, "timestamp": microsInDay, "timestamptz": microsInDay}[typ]; day > 0 {
		// DuckDB keeps the far ends of these types for infinity, of which functions make null.
		const mostDays = 10_000 * 366
		if low < -mostDays*day || high > mostDays*day {
			return nil
		}
		low, high = low-c.slackDays*day, high+c.slackDays*day
	}
	return []string{strconv.FormatInt(low, 10), strconv.FormatInt(high, 10)}
}

// ask has DuckDB try the test at the ends of some bounds. A test that it can't work out settles nothing.
func (c *cutoff) ask(ctx context.Context, db *scan.DB, all []bounds) error {
	missing := map[string]bool{}
	for _, b := range all {
		for _, end := range c.ends(b) {
			if c.answers[end] == 0 {
				missing[end], c.answers[end] = true, unsettled
			}
		}
	}
	if len(missing) == 0 {
		return nil
	}
	test, err := sql.PrintExpr(ctx, db, c.test)
	if err != nil {
		return err
	}
	point := map[string]string{
		"date": "DATE '1970-01-01' + CAST(v AS INTEGER)", "timestamp": "make_timestamp(CAST(v AS BIGINT))", "timestamptz": "make_timestamptz(CAST(v AS BIGINT))",
		"int": "CAST(v AS INTEGER)", "long": "CAST(v AS BIGINT)", "string": "v",
	}[c.column.Type.String()]
	ends := slices.Collect(maps.Keys(missing))
	query := fmt.Sprintf("SELECT i, CAST(%s AS INTEGER) FROM (SELECT i, %s AS %s FROM (SELECT unnest([%s]) AS v, unnest(range(%d)) AS i))",
		test, point, pointColumn, strings.Join(ends, ", "), len(ends))
	_ = db.Rows(ctx, scan.Statement{SQL: query, Secret: true}, scan.Limit{}, func(row scan.Row) error {
		end, answer := ends[row.Int(0)], row.Value(1)
		if answer.Int() == 1 {
			c.answers[end] = always
		} else if !answer.Null() {
			c.answers[end] = never
		}
		return nil
	})
	return ctx.Err()
}

// verdictOn gives the verdict on bounds that have been asked about.
func (c *cutoff) verdictOn(b bounds) verdict {
	if b.onlyNulls {
		return never
	}
	if ends := c.ends(b); ends != nil && c.answers[ends[0]] == c.answers[ends[1]] {
		return c.answers[ends[0]]
	}
	return unsettled
}
