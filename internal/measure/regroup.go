package measure

import (
	"context"
	"fmt"
	"maps"

	"github.com/wapgate/wapgate/internal/measure/partial"
)

// regrouper follows any aggregate by period or segment: it computes again only the groups that a change reaches.
type regrouper struct{}

func (regrouper) start(ctx context.Context, st *step, side *target) (known, error) {
	result, err := st.computeOpaque(ctx, st.q, side)
	if err != nil {
		return known{}, fmt.Errorf("%s: %w", st.q.owners[0], err)
	}
	return known{result: result}, nil
}

func (regrouper) advance(ctx context.Context, st *step, from known) (known, error) {
	reached, err := st.reach(ctx, st.q.flow.GroupedBy(st.q.keys()))
	if err != nil {
		return known{}, err
	}
	before, after, err := reached.measure(func(t *target) (partial.Result, error) { return st.computeOpaque(ctx, st.q, t) })
	result := maps.Clone(from.result)
	maps.DeleteFunc(result, func(key string, _ []partial.State) bool { return before[key] != nil })
	maps.Copy(result, after)
	return known{result: result}, err
}
