package ledger

import (
	"context"
	"iter"
)

// Matching yields the blocks that keeps accepts, newest first. It asks ahead of what it
// has yielded, and reads no block that the index rules out.
func (l *Ledger) Matching(ctx context.Context, keeps func(Summary) bool) iter.Seq2[*Block, error] {
	return func(yield func(*Block, error) bool) {
		size, err := l.Size(ctx)
		s := &scan{Ledger: l, query: query{keeps: keeps}, size: size, at: size, oldest: 1}
		// Most callers are after one recent block.
		for limit := 1; err == nil && !s.done(); limit = min(2*limit, batchSize) {
			var blocks []*Block
			blocks, err = s.take(ctx, limit)
			for _, block := range blocks {
				if !yield(block, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}
