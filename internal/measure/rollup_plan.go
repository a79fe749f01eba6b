package measure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// rollup is the driver of a join, folded into a tally: one row for each join key, with the sums that the query takes of the
// driver's own columns. When a joined table changes, it stands in for the driver. Whatever else the query reads of the driver is a key too.
type rollup struct {
	*step
	// reads are the driver's columns that go into it, and keySQL its keys over them.
	reads            []iceberg.NestedField
	keyNames, keySQL []string
	lifted           []sql.Expr
	// sums start with the count of rows.
	sums []rolledSum

	// query is the step's, over the rollup. For each of the step's aggregates, columns has the aggregates
	// of query that sum its kind's columns. If the driver's sums don't give it, asItIs has its place instead.
	query     *sharedQuery
	columns   [][]int
	asItIs    []int
	needsRows bool
}

// rollup plans the step's, and returns nil if it would be of no use, or hold a restricted cell.
func (st *step) rollup(ctx context.Context) (*rollup, error) {
	if len(st.q.flow.Links) == 0 || !st.q.flow.Direct || !st.ix.lasts() || st.ix.secret || st.q.hasSpellings() {
		return nil, nil
	}
	if readsWholeRows(st.q.relations, st.q.trees()...) {
		return nil, nil
	}
	r := &rollup{step: st, sums: []rolledSum{{name: weightColumn, sql: "count(*)"}}}
	from := *st.q.from
	from.Where = r.lift(from.Where)
	r.query = &sharedQuery{from: &from, owners: st.q.owners}
	for _, g := range st.q.groupings {
		g.Keys = lists.Map(g.Keys, r.lift)
		r.query.groupings = append(r.query.groupings, g)
	}
	for _, agg := range st.q.aggregates {
		if err := r.add(ctx, agg); err != nil {
			return nil, err
		}
	}
	if err := r.findKeys(ctx); err != nil {
		return nil, err
	}
	if fits, err := r.findTypes(ctx); err != nil || !fits {
		return nil, err
	}
	r.standIn()
	return r, nil
}

// lift makes a key of each largest part of an expression that is computed from the driver's columns alone.
func (r *rollup) lift(e sql.Expr) sql.Expr {
	return sql.Rewrite(e, func(n sql.Node) sql.Node {
		part, ok := n.(sql.Expr)
		if !ok {
			return nil
		}
		// Names mean other things within these.
		if sql.Is[*sql.Subquery](part) || sql.Is[*sql.Lambda](part) {
			return part
		}
		own := r.q.flow.Own(part)
		if _, plain := plainColumn(r.q.driver, own); plain || !sql.Contains(sql.Is[*sql.ColumnRef], own) {
			return nil
		}
		at := slices.IndexFunc(r.lifted, func(other sql.Expr) bool { return sql.Same(own, other) })
		if at < 0 {
			at, r.lifted = len(r.lifted), append(r.lifted, own)
		}
		return sql.As(sql.Column(liftedName(at)), part.Base().Alias)
	})
}

// add puts one of the step's aggregates in the rollup's query.
func (r *rollup) add(ctx context.Context, agg *aggregate) error {
	filter := r.lift(agg.filter)
	if !partial.Adds(agg.kind) || !r.canSum(agg.arg) {
		own := r.query.addAggregate(&aggregate{kind: agg.kind, arg: r.lift(agg.arg), filter: filter, sqlType: agg.sqlType}, agg.owner)
		r.columns, r.asItIs, r.needsRows = append(r.columns, nil), append(r.asItIs, own), true
		return nil
	}
	var columns []int
	for column := range agg.kind.Columns("") {
		arg, err := r.summed(ctx, agg, agg.arg, column)
		if err != nil {
			return err
		}
		columns = append(columns, r.query.addAggregate(&aggregate{kind: partial.Sum{}, arg: arg, filter: filter}, agg.owner))
	}
	r.columns, r.asItIs = append(r.columns, columns), append(r.asItIs, 0)
	return nil
}

// canSum reports whether an argument is the driver's own, or a choice among such.
func (r *rollup) canSum(arg sql.Expr) bool {
	if arg == nil || r.q.flow.Own(arg) != nil {
		return true
	}
	choice, ok := arg.(*sql.CaseExpr)
	return ok && r.canSum(choice.Else) && !slices.ContainsFunc(choice.Branches, func(b sql.Branch) bool { return !r.canSum(b.Then) })
}

// summed returns what a row of the rollup adds to one of an aggregate's columns, for an argument that canSum.
func (r *rollup) summed(ctx context.Context, agg *aggregate, arg sql.Expr, column int) (_ sql.Expr, err error) {
	if arg == nil {
		return sql.Column(weightColumn), nil
	}
	own := r.q.flow.Own(arg)
	if own == nil {
		choice := sql.Clone(arg.(*sql.CaseExpr))
		for i, b := range choice.Branches {
			choice.Branches[i].When = r.lift(b.When)
			if choice.Branches[i].Then, err = r.summed(ctx, agg, b.Then, column); err != nil {
				return nil, err
			}
		}
		choice.Else, err = r.summed(ctx, agg, choice.Else, column)
		return choice, err
	}
	text, err := sql.PrintExpr(ctx, r.DB, own)
	if err != nil {
		return nil, err
	}
	text = "(" + text + ")"
	if agg.sqlType != "" {
		text = "CAST(" + text + " AS " + agg.sqlType + ")"
	}
	text = agg.kind.Columns(text)[column]
	at := slices.IndexFunc(r.sums, func(s rolledSum) bool { return s.sql == text })
	if at < 0 {
		at, r.sums = len(r.sums), append(r.sums, rolledSum{name: fmt.Sprint("__wapgate_sum", len(r.sums)), sql: text})
	}
	return sql.Column(r.sums[at].name), nil
}

// findKeys lists the driver's columns that the rollup's query still reads, and then what was lifted out of it.
func (r *rollup) findKeys(ctx context.Context) error {
	r.reads = columnsRead(r.q.driver, r.q.trees()...)
	for _, column := range columnsRead(r.q.driver, r.query.trees()...) {
		r.keyNames, r.keySQL = append(r.keyNames, column.Name), append(r.keySQL, sql.Ident(column.Name))
	}
	for i, key := range r.lifted {
		text, err := sql.PrintExpr(ctx, r.DB, key)
		if err != nil {
			return err
		}
		r.keyNames, r.keySQL = append(r.keyNames, liftedName(i)), append(r.keySQL, text)
	}
	return nil
}

// findTypes notes those of the sums, and reports whether a tally can hold the keys.
func (r *rollup) findTypes(ctx context.Context) (fits bool, err error) {
	list := append(lists.Map(r.sums, func(s rolledSum) string { return s.sql }), r.keySQL...)
	columns, err := r.DB.Describe(ctx, "SELECT "+strings.Join(list, ", ")+" FROM ("+scan.Empty(r.reads)+") GROUP BY ALL")
	if err != nil {
		return false, err
	}
	for i := range r.sums {
		r.sums[i].sqlType = columns[i].Type
	}
	return !slices.ContainsFunc(columns[len(r.sums):], func(key scan.Column) bool { return !fitsParquet(key.Type) }), nil
}

// standIn gives the rollup's query a driver with the rollup's columns. Only their names matter.
func (r *rollup) standIn() {
	var fields []iceberg.NestedField
	for i, name := range append(lists.Map(r.sums, func(s rolledSum) string { return s.name }), r.keyNames...) {
		fields = append(fields, iceberg.NestedField{ID: i + 1, Name: name, Type: iceberg.PrimitiveTypes.String})
	}
	change := *r.q.driver.TableChange
	change.Head.Schema = iceberg.NewSchema(0, fields...)
	r.query.driver = &Table{TableChange: &change}
	r.query.relations = lists.Map(r.q.relations, func(other relation) relation {
		if other.table == r.q.driver {
			other.table = r.query.driver
		}
		return other
	})
}

func liftedName(i int) string { return fmt.Sprint("__wapgate_lifted", i) }
