package ledger

import (
	"context"
	"slices"
)

// Undoing is a block that rolled another back.
type Undoing struct {
	Block int64 `json:"block"`
	// Partial reports that some of its tables did not land.
	Partial bool `json:"partial,omitempty"`
	// UndoneBy has its own rollbacks, oldest first.
	UndoneBy []Undoing `json:"undone_by,omitempty"`
}

// Stands reports that the rollback is still in force, at least in part.
func (u Undoing) Stands() bool { return Undone(u.UndoneBy) == 0 }

// Undone returns the one of a block's rollbacks by which it stands wholly undone, or 0.
func Undone(undoings []Undoing) int64 {
	for _, u := range slices.Backward(undoings) {
		if !u.Partial && u.Stands() {
			return u.Block
		}
	}
	return 0
}

// UndoneBy returns a block's rollbacks, oldest first.
func (l *Ledger) UndoneBy(ctx context.Context, block *Block) ([]Undoing, error) {
	size, err := l.Size(ctx)
	if err != nil {
		return nil, err
	}
	undoings, err := l.undoings(ctx, size, []*Block{block})
	return undoings[block.Number], err
}

// undoings finds the rollbacks of some blocks, and theirs in turn. It has no bound
// on its effort, since a block that is shown without its rollback would mislead.
func (l *Ledger) undoings(ctx context.Context, size int64, blocks []*Block) (map[int64][]Undoing, error) {
	s := &scan{Ledger: l, size: size, at: size, oldest: size + 1}
	tablesOf := map[int64][]string{}
	for _, b := range blocks {
		if b.Kind.commits() {
			tablesOf[b.Number] = Names(b.Tables)
			s.tables, s.oldest = append(s.tables, tablesOf[b.Number]...), min(s.oldest, b.Number+1)
		}
	}
	if s.done() {
		return nil, nil
	}
	s.tables = slices.Compact(slices.Sorted(slices.Values(s.tables)))
	s.keeps = func(later Summary) bool { return overlap(later.Tables, tablesOf[later.Undoes]) }
	rollbacks, err := s.take(ctx, 0)
	if err != nil {
		return nil, err
	}
	// Undoes comes from a branch's name, so it could name a block that was still to come.
	rollbacks = slices.DeleteFunc(rollbacks, func(b *Block) bool { return b.Undoes >= b.Number })
	theirs, err := l.undoings(ctx, size, rollbacks)
	if err != nil {
		return nil, err
	}
	found := map[int64][]Undoing{}
	for _, b := range slices.Backward(rollbacks) {
		found[b.Undoes] = append(found[b.Undoes], Undoing{b.Number, len(b.Unlanded) > 0, theirs[b.Number]})
	}
	return found, nil
}
