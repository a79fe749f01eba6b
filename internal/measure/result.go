package measure

import (
	"context"
	"fmt"
	"strconv"

	"github.com/wapgate/wapgate/internal/plan"
	"github.com/wapgate/wapgate/internal/scan"
)

// maxGroups bounds the segments or periods of one measure.
const maxGroups = 100_000

// result works out the measure's figures, once its jobs have run.
func (c *compiledMeasure) result(ctx context.Context, db *scan.DB) (r plan.Result, err error) {
	if c.base != nil {
		if r.Base, err = c.rows(ctx, db, c.base); err != nil {
			return r, err
		}
	}
	if c.head != nil {
		r.Head, err = c.rows(ctx, db, c.head)
	}
	return r, err
}

func (c *compiledMeasure) rows(ctx context.Context, db *scan.DB, targets []*target) ([]plan.Row, error) {
	keys := []string{groupKey(0, nil)}
	if len(c.By) > 0 {
		keys = targets[0].result.groups(c.grouping)
	}
	if len(keys) > maxGroups {
		return nil, fmt.Errorf("it has %d groups, and the limit is %d; group by something coarser", len(keys), maxGroups)
	}
	rows := make([]plan.Row, len(keys))
	for i, key := range keys {
		_, rows[i].Key = parseGroupKey(key)
		states := map[*job][]string{c.merged: targets[0].result[key]}
		if len(c.By) == 0 {
			states[c.merged] = targets[0].result.overall(c.merged.slots)
		}
		if c.opaque != nil {
			if states[c.opaque] = targets[1].result[groupKey(0, rows[i].Key)]; states[c.opaque] == nil {
				states[c.opaque] = make([]string, len(c.opaque.slots))
			}
		}
		f := Formula{DB: db, Inputs: map[string]Input{}}
		for n, p := range c.parts {
			v := p.job.slots[p.slot].value(states[p.job][p.slot])
			if p.divisor >= 0 {
				v = arithmetic("/", v, p.job.slots[p.divisor].value(states[p.job][p.divisor]))
			}
			f.Inputs[partPrefix+strconv.Itoa(n)] = Input{v, p.sqlType}
		}
		for _, formula := range c.formulas {
			v, err := f.Eval(ctx, formula)
			if err != nil {
				return nil, err
			}
			rows[i].Values = append(rows[i].Values, v)
		}
	}
	return rows, nil
}
