package measure

import (
	"context"
	"fmt"

	"github.com/wapgate/wapgate/internal/measure/plan"
)

// mode follows mode(x) with the count of every value. Of several that are as common it gives the least, as DuckDB does of sorted input.
type mode struct{ counted }

func (m *mode) start(ctx context.Context, st *step, side *target) (known, error) {
	return m.startWith(ctx, st, side, m.canKeepAsTheyAre(st), func(empty *tally, rows string) (known, error) {
		return m.add(ctx, st, empty, rows)
	})
}

func (m *mode) advance(ctx context.Context, st *step, from known) (known, error) {
	if from.tally == nil {
		return st.withoutTally(ctx, from)
	}
	rows, err := m.change(ctx, st)
	if err != nil || rows == "" {
		return from, err
	}
	to, err := m.add(ctx, st, from.tally, rows)
	return known{to.result, to.tally.ifSmall(st.q.driver.Head.Rows())}, err
}

// add counts some values into a tally, and finds the mode of each of its groups.
func (m *mode) add(ctx context.Context, st *step, t *tally, rows string) (k known, err error) {
	added, err := st.save(ctx, m.toRun(m.sum(rows)), m.order())
	if err != nil {
		return k, err
	}
	if k.tally, err = st.extend(ctx, t, added, m); err != nil {
		return k, err
	}
	all, err := st.read(ctx, k.tally)
	if err != nil {
		return k, err
	}
	weight := weightColumn
	if plan.IsFloat(m.valueType) {
		// To DuckDB's mode, no NaN equals another.
		weight = "CASE WHEN isnan(" + valueColumn + ") THEN 1 ELSE " + weight + " END"
	}
	commonest := plan.Cell(fmt.Sprintf("min(row(-%s, %s))[2]", weight, valueColumn), m.valueType)
	k.result, err = m.figures(ctx, st.Session, st.q,
		fmt.Sprintf("SELECT %s FROM (%s) GROUP BY ALL HAVING count(*) > 0", m.labelled(commonest), m.sum(m.fromRun(all))))
	return k, err
}
