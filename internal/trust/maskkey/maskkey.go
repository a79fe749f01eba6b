// Package maskkey knows, from the ledger, under which mask keys each column's
// tokens were made, and which keys are retired. It knows a key only by its id.
package maskkey

import (
	"context"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Unrecorded stands for the key of tokens whose writers stated none. The first rotation retires it.
const Unrecorded = "unrecorded"

// Standing says whether tokens under a key may be added to a column.
type Standing string

// The standings.
const (
	// InForce is the column's own key, or one in force that it may move to.
	InForce Standing = "in_force"
	// New is a key that no column holds, in a lake that holds another, and in which no block names one.
	New Standing = "new"
	// InGrace is a retired key within its time of grace, for a column that holds no other.
	InGrace Standing = "in_grace"
	// Retired is a key that a block has retired.
	Retired Standing = "retired"
	// Other is a key that differs from the column's or the lake's with no hand-over.
	Other Standing = "other"
)

// History is the hand-overs of the mask key, as they stand at one time.
type History struct {
	ledger *ledger.Ledger
	now    time.Time
	// blocks come newest first. One whose From is its To replaces no key, but adopts tables.
	blocks []*ledger.Block
}

// Read reads the hand-overs.
func Read(ctx context.Context, l *ledger.Ledger, now time.Time) (*History, error) {
	h := &History{ledger: l, now: now}
	for block, err := range l.HandOvers(ctx, ledger.MaskKey) {
		if err != nil {
			return nil, err
		}
		h.blocks = append(h.blocks, block)
	}
	return h, nil
}

// Named returns the key in force that the newest hand-over names, or "" if there is none.
func (h *History) Named() string {
	if len(h.blocks) == 0 {
		return ""
	}
	return h.blocks[0].HandOver.To
}

// names reports whether any hand-over is to a key.
func (h *History) names(key string) bool {
	return slices.ContainsFunc(h.blocks, func(b *ledger.Block) bool { return b.HandOver.To == key })
}

// Retirement returns the block that retired a key, or nil if none did or a later one put it back in force.
func (h *History) Retirement(key string) *ledger.Block {
	for _, b := range h.blocks {
		switch key {
		case b.HandOver.To:
			return nil
		case retiredBy(b):
			return b
		}
	}
	return nil
}

// RotationTo returns the newest block that put a key in another's place, or nil if none did or it is retired since.
func (h *History) RotationTo(key string) *ledger.Block {
	at := slices.IndexFunc(h.blocks, func(b *ledger.Block) bool { return b.HandOver.To == key && retiredBy(b) != "" })
	if at < 0 || h.IsRetired(key) {
		return nil
	}
	return h.blocks[at]
}

// Tenure returns the times between which a retired key was in force. The first is zero unless a rotation led to the key.
func (h *History) Tenure(key string) (from, until time.Time) {
	retirement := h.Retirement(key)
	for _, b := range h.blocks {
		if b.Number < retirement.Number && b.HandOver.To == key && retiredBy(b) != "" {
			return b.Time, retirement.Time
		}
	}
	return time.Time{}, retirement.Time
}

// IsRetired reports whether a key has a Retirement.
func (h *History) IsRetired(key string) bool { return h.Retirement(key) != nil }

// retiredBy returns the key that a block retires, or "".
func retiredBy(b *ledger.Block) string {
	switch b.HandOver.From {
	case b.HandOver.To:
		return ""
	case "":
		return Unrecorded
	}
	return b.HandOver.From
}

// identify gives Unrecorded the id of the key that the first rotation replaced, if that was known.
func (h *History) identify(key string) string {
	for _, b := range slices.Backward(h.blocks) {
		if old := retiredBy(b); key == Unrecorded && old != "" {
			return old
		}
	}
	return key
}

// Anonymous reports that a column's tokens have a key which nobody has stated or retired, and so could be any.
func (h *History) Anonymous(held []string) bool {
	return slices.Equal(held, []string{Unrecorded}) && !h.IsRetired(Unrecorded)
}

// Standing judges a key for a column that holds some. It asks for the lake's columns only if that leaves it open.
func (h *History) Standing(key string, held []string, lake func() ([]Column, error)) (Standing, error) {
	others := slices.DeleteFunc(slices.Clone(held), func(k string) bool { return k == key })
	inForce := func(k string) bool { return k != Unrecorded && !h.IsRetired(k) }
	retirement := h.Retirement(key)
	switch {
	case retirement != nil && len(others) == 0 && h.now.Before(GraceOf(retirement)):
		return InGrace, nil
	case retirement != nil:
		return Retired, nil
	case key == Unrecorded || slices.Contains(held, key):
		return InForce, nil
	case slices.ContainsFunc(others, inForce):
		return Other, nil
	case h.names(key):
		return InForce, nil
	}
	columns, err := lake()
	switch known := h.InForce(columns); {
	case err != nil:
		return "", err
	case len(known) == 0 || slices.Contains(known, key):
		return InForce, nil
	case h.Named() == "":
		return New, nil
	}
	return Other, nil
}

// InForce lists the keys that are not retired, among those that a hand-over names or a column holds.
func (h *History) InForce(columns []Column) []string {
	var keys []string
	for _, b := range h.blocks {
		keys = append(keys, b.HandOver.To)
	}
	for _, c := range columns {
		keys = append(keys, c.Keys...)
	}
	return slices.DeleteFunc(Union(keys), func(key string) bool { return key == Unrecorded || h.IsRetired(key) })
}

// GraceOf returns the time until which a hand-over lets loads go on under the old key. It is zero if it doesn't.
func GraceOf(b *ledger.Block) time.Time {
	if b.HandOver.Mask == nil {
		return time.Time{}
	}
	return b.HandOver.Mask.GraceUntil
}

// Union returns each key of some lists once, sorted. It is never nil.
func Union(lists ...[]string) []string {
	keys := append([]string{}, slices.Concat(lists...)...)
	slices.Sort(keys)
	return slices.Compact(keys)
}
