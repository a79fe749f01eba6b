package measure

import (
	"context"
	"fmt"
	"math/big"
	"slices"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// result works out the measure's figures, once its queries have run.
func (c *compiledMeasure) result(ctx context.Context, s *Session) (r plan.Result, err error) {
	var base, head []figures
	if c.base != nil {
		if r.Base, base, err = c.rows(s, c.base); err != nil {
			return r, err
		}
	}
	if c.head != nil {
		if r.Head, head, err = c.rows(s, c.head); err != nil {
			return r, err
		}
	}
	bothSides := formula{s, slices.Concat(base, head)}
	for n, expr := range c.formulas {
		values, err := bothSides.eval(ctx, expr)
		if err != nil {
			return r, err
		}
		for i, row := range slices.Concat(r.Base, r.Head) {
			row.Values[n] = values[i]
			row.Values[n].Type, row.Values[n].Secret = c.valueTypes[n], bothSides.rows[i].secret()
		}
	}
	if len(c.By) > 0 {
		r.OverNoRows = c.overNoRows(ctx, s)
	}
	return r, nil
}

// rows returns a side's groups, with room for their values, and the operands' figures in each.
func (c *compiledMeasure) rows(s *Session, targets []*target) ([]plan.Row, []figures, error) {
	keys := []string{partial.Key(0, nil)}
	results, secret := map[*sharedQuery]partial.Result{}, s.secret(c.merged)
	if len(c.By) > 0 {
		results[c.merged] = c.labelled(c.merged, targets[0].result, c.grouping)
		keys = results[c.merged].Keys(0)
	} else {
		results[c.merged] = partial.Result{keys[0]: c.kindsIn(c.merged).Overall(targets[0].result)}
	}
	if len(keys) > maxGroups {
		return nil, nil, fmt.Errorf("it has %d groups, and the limit is %d; group by something coarser", len(keys), maxGroups)
	}
	for i, q := range c.unmerged {
		results[q], secret = targets[1+i].result, secret || s.secret(q)
		if len(c.By) > 0 {
			results[q] = c.labelled(q, results[q], 0)
		}
	}
	rows, operands := make([]plan.Row, len(keys)), make([]figures, len(keys))
	for i, key := range keys {
		_, rows[i].Key = partial.ParseKey(key)
		rows[i].Values, operands[i] = make([]plan.Value, len(c.formulas)), make(figures, len(c.operands))
		for n, o := range c.operands {
			v, err := o.value(results[o.query][key])
			if err != nil {
				return nil, nil, err
			}
			v.Type, v.Secret = c.resultTypes[n], secret
			operands[i][operandName(n)] = v
		}
	}
	return rows, operands, nil
}

// secret is q.secret for a query that has run. It is worked out once for all the query's measures.
func (s *Session) secret(q *sharedQuery) bool {
	if _, known := s.secrets[q]; !known {
		s.secrets[q] = q.secret()
	}
	return s.secrets[q]
}

// kindsIn returns the kinds of those of a query's aggregates that the measure uses, so that it merges no others.
func (c *compiledMeasure) kindsIn(q *sharedQuery) partial.Kinds {
	if q != c.merged {
		return q.kinds()
	}
	kinds := make(partial.Kinds, len(q.aggregates))
	for _, o := range c.operands {
		if o.query == q {
			for _, at := range o.places() {
				kinds[at] = q.aggregates[at].kind
			}
		}
	}
	return kinds
}

// places returns the numbers of the operand's aggregates in its query.
func (o operand) places() []int {
	switch {
	case o.spread != nil:
		return lists.Map(slices.Concat(o.spread.terms[:]...), func(t term) int { return t.place })
	case o.divisor >= 0:
		return []int{o.aggregate, o.divisor}
	}
	return []int{o.aggregate}
}

// value returns the operand's figure from the states of a group, which its query may not have met.
func (o operand) value(states []partial.State) (plan.Value, error) {
	if states == nil {
		states = make([]partial.State, len(o.query.aggregates))
	}
	figure := func(at int) plan.Value { return o.query.aggregates[at].kind.Value(states[at]) }
	switch {
	case o.spread != nil:
		return o.spread.value(states)
	case o.divisor >= 0:
		return arithmetic("/", figure(o.aggregate), figure(o.divisor)), nil
	}
	return figure(o.aggregate), nil
}

// overNoRows works the measure out with each count 0 and every other aggregate
// null. What gives no finite number then is null.
func (c *compiledMeasure) overNoRows(ctx context.Context, s *Session) []plan.Value {
	inputs := figures{}
	for n, call := range c.calls {
		v := plan.Value{Type: c.resultTypes[n]}
		if called := sql.AsAggregate(call); called != nil && called.Function().ZeroOverNoRows {
			v.Rat = new(big.Rat)
		}
		inputs[operandName(n)] = v
	}
	values := make([]plan.Value, len(c.formulas))
	for n, expr := range c.formulas {
		if v, err := (formula{s, []figures{inputs}}).eval(ctx, expr); err == nil && v[0].Rat != nil {
			values[n] = v[0]
		}
		values[n].Type = c.valueTypes[n]
	}
	return values
}
