package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/config/rulebook"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/signing"
)

// Rules are the definitions, limits and gates under which a block was published.
// Only the first block under them holds the Book. Later ones say which block it is In.
type Rules struct {
	Digest string         `json:"digest"`
	Book   *rulebook.Book `json:"book,omitempty"`
	In     int64          `json:"in,omitempty"`
	// From are the blocks that it was compared with, and whose rules are others.
	From []int64 `json:"from,omitempty"`
	// Changes are those that its audit reported.
	Changes []report.DefinitionChange `json:"changes,omitempty"`
}

// DefinitionChanges returns the changes of the rules that a block's audit reported.
func DefinitionChanges(b *Block) []report.DefinitionChange {
	if b.Rules == nil {
		return nil
	}
	return b.Rules.Changes
}

// holderOf returns the block that holds the book of one that has Rules.
func (l *Ledger) holderOf(ctx context.Context, b *Block) (*Block, error) {
	holder := b
	if b.Rules.Book == nil {
		e, err := l.require(ctx, b.Rules.In)
		if err != nil {
			return nil, err
		}
		holder = &e.block
	}
	switch {
	case holder.Rules == nil || holder.Rules.Book == nil || holder.Rules.Digest != b.Rules.Digest:
		return nil, &Fault{Block: b.Number, Problem: fmt.Sprintf("its rules are not in block %d", b.Rules.In)}
	case holder.Rules.Book.Version > rulebook.Version:
		return nil, fmt.Errorf("the rules in ledger block %d have version %d, %w", holder.Number, holder.Rules.Book.Version, signing.ErrNewerFormat)
	}
	return holder, nil
}

func (l *Ledger) bookOf(ctx context.Context, b *Block) (rulebook.Book, error) {
	holder, err := l.holderOf(ctx, b)
	if err != nil {
		return rulebook.Book{}, err
	}
	return *holder.Rules.Book, nil
}

// redefines reports that a block is the first of a KPI's points under a new definition. previous is the point before it, or nil.
func (l *Ledger) redefines(ctx context.Context, b, previous *Block, kpi string) (bool, error) {
	if previous == nil || previous.Rules == nil || b.Rules == nil {
		return slices.ContainsFunc(DefinitionChanges(b), func(c report.DefinitionChange) bool { return c.Redefines(kpi) }), nil
	}
	if previous.Rules.Digest == b.Rules.Digest {
		return false, nil
	}
	was, err := l.bookOf(ctx, previous)
	if err != nil {
		return false, err
	}
	now, err := l.bookOf(ctx, b)
	return now.Redefines(kpi, was), err
}

const saltKey = "ledger/salt"

// salted returns a book as it is sealed. Only a publish may make the salt. If it
// is lost, each rule with a hidden value counts as changed, once.
func (l *Ledger) salted(ctx context.Context, book rulebook.Book, sealing bool) (rulebook.Book, error) {
	if !book.Hides() {
		return book, nil
	}
	salt, err := l.store.Get(ctx, saltKey)
	if errors.Is(err, store.ErrNotFound) && sealing {
		if err := l.store.Create(ctx, saltKey, []byte(rand.Text()+"\n")); err != nil && !errors.Is(err, store.ErrExists) {
			return book, fmt.Errorf("write %s: %w", saltKey, err)
		}
		salt, err = l.store.Get(ctx, saltKey)
	}
	if err != nil && (sealing || !errors.Is(err, store.ErrNotFound)) {
		return book, fmt.Errorf("read %s: %w", saltKey, err)
	}
	return book.Salted(salt), nil
}
