package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/panics"
)

// leastToPair is the fewest rows on each side for which a join saves more than it costs to plan.
const leastToPair = 50_000

// parallelChunks keeps the cores busy while a join is planned, or waits for its last row group.
const parallelChunks = 2

// diff keeps each row whose number differs between the two sets of units, with
// the difference. It holds both the added rows and the removed ones.
//
// Equal rows tend to share a partition, and a place in it, so most cancel out in
// joins that fit in memory. What is left of those is then compared as one, which
// makes any split exact.
func (s *Session) diff(ctx context.Context, t *Table, set rowSet) (string, error) {
	c := &comparison{Session: s, table: t, least: leastToPair, window: leastToPair}
	if min(lake.Rows(set.plus), lake.Rows(set.minus)) >= c.least {
		memory, err := s.DB.Memory(ctx)
		if err != nil {
			return "", err
		}
		c.window = rowsThatFit(t, set, memory/(parallelChunks+1))
	}
	return c.run(ctx, set)
}

// comparison is one call of diff.
type comparison struct {
	*Session
	table *Table
	// window is about how many rows of each side are joined at a time, and least the fewest that are worth it.
	window, least int64
	// unpairable is set once a join has failed for a reason that the next is likely to share.
	unpairable atomic.Bool
}

// chunk is some partitions, and what has yet to be compared of them.
type chunk struct {
	units rowSet
	// plus and minus are the rows that no join has read, and tables hold what the joins left.
	plus, minus scan.Stretch
	tables      []string
	// before and after are the data files that are on both sides with different deletes.
	before, after []lake.Unit
}

func (c *comparison) run(ctx context.Context, set rowSet) (string, error) {
	if err := c.DB.Check(ctx, c.table.IO, scan.DataFiles(slices.Concat(set.plus, set.minus))); err != nil {
		return "", err
	}
	chunks := lists.Map(byPartition(set, c.window), func(units rowSet) *chunk {
		plus, minus, after, before := pairUp(units)
		return &chunk{units: units, plus: scan.Whole(plus), minus: scan.Whole(minus), before: before, after: after}
	})
	step := c.steps(2 * len(chunks))
	err := panics.Each(len(chunks), parallelChunks, func(i int) error {
		defer step()
		return c.explain(ctx, chunks[i].units, c.cancel(ctx, chunks[i]))
	})
	if err != nil {
		return "", err
	}
	// A chunk may need all the memory for this, so they take turns.
	var tables []string
	for _, ch := range chunks {
		if len(chunks) == 1 || !ch.joinedAtOnce() {
			if err := c.sum(ctx, ch); err != nil {
				return "", c.explain(ctx, ch.units, err)
			}
		}
		tables = append(tables, ch.tables...)
		step()
	}
	if len(chunks) == 1 {
		return tables[0], nil
	}
	return c.mergeSurplus(ctx, c.table, tables, nil)
}

// steps returns a function that reports one more of some steps as done.
func (c *comparison) steps(total int) func() {
	var mu sync.Mutex
	var done int64
	label := "Comparing the rows of " + c.table.Name
	c.Progress(label, 0, int64(total))
	return func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		c.Progress(label, done, int64(total))
	}
}

// explain names the damaged file behind an error, if there is one.
func (c *comparison) explain(ctx context.Context, set rowSet, err error) error {
	if err != nil && ctx.Err() == nil {
		if damage := c.findDamage(ctx, c.table, slices.Concat(set.plus, set.minus), c.table.Head.Schema.Fields()); damage != nil {
			return damage
		}
	}
	return err
}

// cancel joins a chunk's sides, a window at a time, for as long as most rows find their equal.
func (c *comparison) cancel(ctx context.Context, ch *chunk) error {
	longer := max(ch.plus.Len(), ch.minus.Len())
	// Windows of one size leave no sliver at the end.
	windows := max(1, (longer+c.window/2)/c.window)
	size := (longer + windows - 1) / windows
	if windows > 1 {
		alignFiles(c.table, ch.plus.Units, ch.minus.Units)
	}
	columns := c.table.Head.Schema.Fields()
	var paired, unpaired, shift int64
	for min(ch.plus.Len(), ch.minus.Len()) >= c.least && paired >= unpaired && !c.unpairable.Load() {
		end := ch.plus.From + size
		plus, morePlus := ch.plus.Cut(end)
		// Added and removed rows move the rest, so the other side's window follows where the last pairs were.
		minus, moreMinus := ch.minus.Cut(min(end+shift, ch.minus.From+2*size))
		left, err := c.DB.Cancel(ctx, c.table.Source(), plus, minus, columns, c.table.secret(columns))
		if errors.Is(err, scan.ErrManyCopies) || errors.Is(err, scan.ErrMemory) {
			c.unpairable.Store(true)
			return nil
		}
		if err != nil {
			return err
		}
		ch.plus, ch.minus, ch.tables = morePlus, moreMinus, append(ch.tables, left.Table)
		paired, unpaired, shift = paired+left.Paired, unpaired+left.Unpaired, left.Shift
	}
	return nil
}

// joinedAtOnce reports that one join read all of a chunk, so that little more of it would cancel.
func (ch *chunk) joinedAtOnce() bool {
	return len(ch.tables) == 1 && ch.plus.Len() == 0 && ch.minus.Len() == 0 && len(ch.before) == 0
}

// sum turns all that is left of a chunk into one table, with each row's surplus.
func (c *comparison) sum(ctx context.Context, ch *chunk) error {
	source, columns := c.table.Source(), c.table.Head.Schema.Fields()
	var queries []string
	for _, side := range []struct {
		sign          int
		unread        scan.Stretch
		files, others []lake.Unit
	}{{1, ch.plus, ch.after, ch.before}, {-1, ch.minus, ch.before, ch.after}} {
		unread, err := c.DB.Stretch(ctx, source, side.unread, columns)
		if err != nil {
			return err
		}
		onlyHere, err := c.DB.Lost(ctx, source, side.files, side.others, columns)
		if err != nil {
			return err
		}
		for _, rows := range []string{unread, onlyHere} {
			queries = append(queries, fmt.Sprintf("SELECT %s, %d AS %s FROM (%s)", c.table.columnList(), side.sign, surplusColumn, rows))
		}
	}
	name, err := c.mergeSurplus(ctx, c.table, ch.tables, queries)
	ch.tables = []string{name}
	return err
}
