package cases

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

type order struct {
	id, day, amount int
	email           string
}

// modelBlock is what a block did to the rows.
type modelBlock struct {
	added, removed  []order
	erasure, undone bool
	// disturbed is set once any commit but an erasure's has changed one of its partitions.
	disturbed bool
}

// erasureModel keeps plain rows beside a table, through loads, deletes, updates, erasures, expiries and rollbacks.
type erasureModel struct {
	*orderBook
	rng    *rand.Rand
	rows   map[order]bool
	erased map[string]bool
	past   map[int64]*modelBlock
	// ownDays gives each load a partition of its own, so that no rewrite mixes two.
	ownDays     bool
	lastID      int
	lastErasure int64
	count       func(outcome string)
}

func TestRollbacksAroundErasuresFollowAModelOfRows(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	outcomes := map[string]int{}
	t.Cleanup(func() {
		t.Log(outcomes)
		for _, outcome := range []string{"append undone", "rows restored", "erased rows kept out"} {
			if outcomes[outcome] == 0 {
				t.Errorf("no seed came to %q", outcome)
			}
		}
	})
	for seed := range uint64(6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &erasureModel{
				orderBook: newOrderBook(t, keyedAndTagged), rng: rand.New(rand.NewPCG(seed, 17)), ownDays: seed%3 > 0,
				rows: map[order]bool{}, erased: map[string]bool{}, past: map[int64]*modelBlock{},
				count: func(outcome string) {
					mu.Lock()
					defer mu.Unlock()
					outcomes[outcome]++
				},
			}
			m.append()
			for round := range 2 {
				for range 4 {
					[]func(){m.append, m.append, m.delete, m.update, m.rollBack}[m.rng.IntN(5)]()
				}
				if m.erasePeople(); round > 0 && m.rng.IntN(2) == 0 {
					m.expire()
				}
				for range 4 {
					m.rollBack()
				}
			}
		})
	}
}

// person is one of five, none of whom has been erased.
func (m *erasureModel) person() string {
	for n := m.rng.IntN(5); ; n += 5 {
		if email := fmt.Sprintf("p%d@x", n); !m.erased[email] {
			return email
		}
	}
}

func (m *erasureModel) pick() (order, bool) {
	rows := slices.SortedFunc(maps.Keys(m.rows), func(a, b order) int { return a.id - b.id })
	if len(rows) == 0 {
		return order{}, false
	}
	return rows[m.rng.IntN(len(rows))], true
}

// apply gives the model the newest block, and wants main to agree.
func (m *erasureModel) apply(b modelBlock) {
	m.t.Helper()
	for _, o := range b.removed {
		delete(m.rows, o)
	}
	for _, o := range b.added {
		m.rows[o] = true
	}
	for _, earlier := range m.past {
		earlier.disturbed = earlier.disturbed || !b.erasure && slices.ContainsFunc(slices.Concat(b.added, b.removed), func(o order) bool {
			return slices.ContainsFunc(earlier.added, func(e order) bool { return e.day == o.day })
		})
	}
	m.past[m.blocks] = &b
	got, all := map[order]bool{}, m.orders.Main().Rows()
	for _, r := range all {
		got[order{int(r.Int("id")), int(r.Int("day")), int(r.Int("amount")), r.Text("email")}] = true
		if m.erased[r.Text("email")] {
			m.t.Fatalf("block %d brought back %v", m.blocks, r)
		}
	}
	if !maps.Equal(got, m.rows) || len(all) != len(m.rows) {
		m.t.Fatalf("after block %d main holds %v, want %v", m.blocks, all, m.rows)
	}
}

func (m *erasureModel) append() {
	var b modelBlock
	var rows []any
	for i := range 4 {
		m.lastID++
		o := order{id: m.lastID, day: i / 2, amount: 1, email: m.person()}
		if m.ownDays {
			o.day += 2 * int(m.blocks)
		}
		b.added, rows = append(b.added, o), append(rows, row{o.id, o.email, o.day, o.amount})
	}
	m.load(rows...)
	m.apply(b)
}

func (m *erasureModel) deleting(where laketest.Filter) func(laketest.Ref) {
	if m.rng.IntN(2) == 0 {
		return func(b laketest.Ref) { b.DeletePositions(where) }
	}
	return func(b laketest.Ref) { b.Delete(where) }
}

func (m *erasureModel) delete() {
	if o, found := m.pick(); found {
		m.change(m.deleting(laketest.Where("id", o.id)))
		m.apply(modelBlock{removed: []order{o}})
	}
}

func (m *erasureModel) update() {
	o, found := m.pick()
	if !found {
		return
	}
	next := o
	if next.amount++; m.rng.IntN(2) == 0 {
		next.email = m.person()
	}
	m.change(func(b laketest.Ref) {
		b.Update(laketest.Where("id", o.id), func(r laketest.Row) { r["amount"], r["email"] = next.amount, next.email })
	})
	m.apply(modelBlock{added: []order{next}, removed: []order{o}})
}

// erasePeople erases someone who has rows, and at times another, who may have none left.
func (m *erasureModel) erasePeople() {
	o, found := m.pick()
	if !found {
		return
	}
	emails := []any{o.email, m.person()}[:1+m.rng.IntN(2)]
	for _, email := range emails {
		m.erased[fmt.Sprint(email)] = true
	}
	m.erase(m.deleting(laketest.Where("email", emails...)))
	m.lastErasure = m.blocks
	m.apply(modelBlock{erasure: true, removed: slices.DeleteFunc(slices.Collect(maps.Keys(m.rows)), func(o order) bool { return !m.erased[o.email] })})
}

func (m *erasureModel) rollBack() {
	m.t.Helper()
	number := 1 + m.rng.Int64N(m.blocks)
	b := m.past[number]
	plan, err := inside.Of(m.e).PlanRollback(m.t.Context(), number, inside.PlanOptions{Quick: true})
	must(m.t, err)
	if b.undone && plan.Obstacle != nil && plan.Obstacle.Kind == publish.AlreadyUndone {
		return
	}
	wouldReturn := slices.ContainsFunc(b.removed, func(o order) bool { return m.erased[o.email] })
	onlyAdded, overtaken := len(b.removed) == 0 && len(b.added) > 0, number < m.lastErasure

	obstacle := m.undo(number)
	switch {
	case obstacle == nil && b.erasure:
		m.t.Fatalf("the erasure in block %d was undone", number)
	case obstacle == nil:
		b.undone = true
		m.apply(modelBlock{added: b.removed, removed: slices.DeleteFunc(slices.Clone(b.added), func(o order) bool { return !m.rows[o] })})
		if overtaken && onlyAdded {
			m.count("append undone")
		} else if overtaken {
			m.count("rows restored")
		}
	case obstacle.Kind == publish.Erased && (onlyAdded || number > m.lastErasure):
		m.t.Fatalf("block %d restores no erased row, but: %v", number, obstacle)
	case onlyAdded && m.ownDays && !b.disturbed:
		m.t.Fatalf("only erasures have touched the files of block %d, but: %v", number, obstacle)
	case wouldReturn && !b.erasure:
		m.count("erased rows kept out")
	}
}
