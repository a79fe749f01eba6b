package publish

import (
	"context"
	"iter"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wapgate/wapgate/internal/support/panics"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

const (
	// mostOutlines bounds the memory, at about 15 MB.
	mostOutlines = 25_000
	// mostReadAhead is how many blocks a long walk asks the state for at once.
	mostReadAhead = 32
)

// Outlines reads the ledger for the states of branches, and remembers what they need of each block.
// A block never changes, so nothing here goes stale. It is safe for concurrent use.
type Outlines struct {
	ledger *ledger.Ledger
	kept   *lru.Cache[int64, *ledger.Block]
}

// NewOutlines has read nothing yet.
func NewOutlines(l *ledger.Ledger) *Outlines {
	kept, _ := lru.New[int64, *ledger.Block](mostOutlines) // Only a size below 1 is an error.
	return &Outlines{l, kept}
}

// newestFirst yields the outline of every block. The further it goes, the further it reads ahead.
func (o *Outlines) newestFirst(ctx context.Context) iter.Seq2[*ledger.Block, error] {
	return func(yield func(*ledger.Block, error) bool) {
		size, err := o.ledger.Size(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		for number := size; number > 0; number-- {
			if !o.kept.Contains(number) {
				ahead := int(min(size-number+1, mostReadAhead, number))
				// A block that can't be read matters only if the walk comes to it.
				_ = panics.Each(ahead, ahead, func(i int) error {
					_, err := o.outline(ctx, number-int64(i))
					return err
				})
			}
			block, err := o.outline(ctx, number)
			if !yield(block, err) || err != nil {
				return
			}
		}
	}
}

func (o *Outlines) outline(ctx context.Context, number int64) (*ledger.Block, error) {
	if kept, ok := o.kept.Get(number); ok {
		return kept, nil
	}
	b, err := o.ledger.Block(ctx, number)
	if err != nil {
		return nil, err
	}
	outline := &ledger.Block{Number: b.Number, Kind: b.Kind, Time: b.Time, Branch: b.Branch, Undoes: b.Undoes, Unlanded: b.Unlanded}
	for _, t := range b.Tables {
		outline.Tables = append(outline.Tables, ledger.SealedTable{Name: t.Name, UUID: t.UUID, After: t.After})
	}
	o.kept.Add(number, outline)
	return outline, nil
}
