package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// Paging says which part of a search to return. The zero value asks for all of it.
type Paging struct {
	// Before keeps to the blocks with a lower number. It is the Next of the page before.
	Before int64
	// Limit is the most blocks to return.
	Limit int
	// Effort is roughly how many blocks the search may read in vain before it stops early.
	Effort int
}

// Rest says where a search ended.
type Rest struct {
	// Next is the Before of the next page, or 0 if there is none. Every block from Next on has been searched.
	Next int64 `json:"next_before,omitempty"`
	// StoppedEarly reports that the search used up its Effort before it had a full page.
	StoppedEarly bool `json:"stopped_early,omitempty"`
}

// Page is a part of a search.
type Page struct {
	// Blocks are newest first.
	Blocks []*Block `json:"blocks"`
	// UndoneBy has the rollbacks of those that have any, by their numbers.
	UndoneBy map[int64][]Undoing `json:"undone_by,omitempty"`
	Rest
}

// Search returns a page of the blocks that meet a filter.
func (l *Ledger) Search(ctx context.Context, f Filter, paging Paging) (*Page, error) {
	size, err := l.Size(ctx)
	if err != nil {
		return nil, err
	}
	var q query
	if f != (Filter{}) {
		q.keeps = f.Keeps
	}
	if f.Table != "" {
		q.tables = []string{f.Table}
	}
	return l.page(ctx, size, q, paging)
}

func (l *Ledger) page(ctx context.Context, size int64, q query, paging Paging) (*Page, error) {
	s := &scan{Ledger: l, query: q, size: size, at: size, oldest: 1, effort: paging.Effort}
	if paging.Before < 0 || paging.Before > size+1 {
		return nil, fmt.Errorf("block %d: %w in the ledger, which ends at block %d", paging.Before, ErrNoBlock, size)
	} else if paging.Before > 0 {
		s.at = paging.Before - 1
	}
	blocks, err := s.take(ctx, max(paging.Limit, 0))
	if err != nil {
		return nil, err
	}
	p := &Page{Blocks: append([]*Block{}, blocks...)}
	if !s.done() {
		p.Rest = Rest{Next: s.at + 1, StoppedEarly: paging.Limit <= 0 || len(blocks) < paging.Limit}
	}
	if p.UndoneBy, err = l.undoings(ctx, size, blocks); err != nil {
		return nil, err
	}
	return p, nil
}

// Named returns the tables and the KPIs that any block names, sorted.
func (l *Ledger) Named(ctx context.Context) (tables, kpis []string, _ error) {
	head, err := l.head(ctx)
	if err != nil {
		return nil, nil, err
	}
	all := head.block.index()
	return slices.Sorted(maps.Keys(all.Tables)), slices.Sorted(maps.Keys(all.KPIs)), nil
}
