package ledger

import (
	"context"
	"slices"
)

// Undoing is a block that rolled another back.
type Undoing struct {
	Block int64 `json:"block"`
	// Partial reports that the block it undid still stands on some table, which it left out or did not land on.
	Partial bool `json:"partial,omitempty"`
	// UndoneBy has its own rollbacks, oldest first.
	UndoneBy []Undoing `json:"undone_by,omitempty"`
}

// Stands reports that the rollback is still in force, at least in part.
func (u Undoing) Stands() bool { return Undone(u.UndoneBy) == 0 }

// Moved returns the tables on which a block published a commit, which are those that its rollback takes back.
func Moved(b *Block) []SealedTable {
	if !b.Kind.commits() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(b.Tables), func(t SealedTable) bool {
		return t.After == nil || t.Before != nil && *t.Before == *t.After
	})
}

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
	undoings, err := l.UndoneByEach(ctx, []*Block{block})
	return undoings[block.Number], err
}

// UndoneByEach is UndoneBy for several blocks, by their numbers.
func (l *Ledger) UndoneByEach(ctx context.Context, blocks []*Block) (map[int64][]Undoing, error) {
	size, err := l.Size(ctx)
	if err != nil {
		return nil, err
	}
	return l.undoings(ctx, size, blocks)
}

// undoings finds the rollbacks of some blocks, and theirs in turn. It has no bound
// on its effort, since a block that is shown without its rollback would mislead.
func (l *Ledger) undoings(ctx context.Context, size int64, blocks []*Block) (map[int64][]Undoing, error) {
	s := &scan{Ledger: l, size: size, at: size, oldest: size + 1}
	tablesOf, standsOn := map[int64][]string{}, map[int64][]string{}
	for _, b := range blocks {
		if b.Kind.commits() {
			tablesOf[b.Number], standsOn[b.Number] = Names(b.Tables), Names(Moved(b))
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
		left := slices.DeleteFunc(slices.Clone(standsOn[b.Undoes]), func(name string) bool { return b.Table(name) != nil })
		u := Undoing{b.Number, len(left)+len(b.Unlanded) > 0, theirs[b.Number]}
		if u.Stands() {
			standsOn[b.Undoes] = left
		}
		found[b.Undoes] = append(found[b.Undoes], u)
	}
	return found, nil
}
