package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/support/panics"
)

// Proof is the result of checking a whole ledger.
type Proof struct {
	// Blocks are the sound blocks, oldest first.
	Blocks []*Block
	Faults []Fault
	// Unkept numbers the blocks whose kept records are gone.
	Unkept []int64
	// Checkpoint is the newest block's. Kept elsewhere, it can later prove that nothing was cut off.
	Checkpoint string
	// Spans say which key signed which of the sound blocks.
	Spans []KeySpan

	// last is the newest sound entry, and roots has the tree's root at each sound one.
	last  *entry
	roots map[int64]tlog.Hash
}

// Contradicts reports whether the ledger had another root when it had that size.
func (p *Proof) Contradicts(size int64, root string) bool {
	found, sound := p.roots[size]
	return sound && found.String() != root
}

// Verify reads every block afresh, and checks that each was sealed by the gate's
// key onto exactly the blocks before it. If earlier is not empty, it is a
// checkpoint whose blocks must all still be there. Damage is in the Proof; an
// error means that the check could not be made.
func (l *Ledger) Verify(ctx context.Context, earlier string) (*Proof, error) {
	// The checkpoint is read first, so that a concurrent writer can't put it ahead of the listing.
	stored, err := l.store.Get(ctx, checkpointKey)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("read the ledger: %w", err)
	}
	numbers, err := l.numbers(ctx)
	if err != nil {
		return nil, err
	}
	c := &check{Ledger: l, Proof: Proof{last: &entry{}, roots: map[int64]tlog.Hash{}}}
	// Without the keys no block can be judged.
	if _, err := l.Keys(ctx); err != nil && !errors.Is(err, ErrNoKey) {
		fault, damaged := errors.AsType[*Fault](err)
		if !damaged {
			return nil, err
		}
		return &Proof{Faults: []Fault{*fault}}, nil
	}
	for batch := range slices.Chunk(numbers, 256) {
		ahead := make([]reading, len(batch))
		err := panics.Each(len(batch), parallelReads, func(i int) error {
			ahead[i] = c.readBlock(ctx, batch[i])
			return nil // Each reading keeps its own error.
		})
		if err != nil {
			return nil, err
		}
		for i, number := range batch {
			if err := c.upTo(ctx, number, ahead[i]); err != nil {
				return nil, err
			}
		}
	}
	if stored != nil {
		if tree, err := l.openCheckpoint(ctx, string(stored)); errors.Is(err, ErrNoKey) {
			return nil, err
		} else if err != nil {
			c.Faults = append(c.Faults, *faultOf(0, fmt.Errorf("%s: %w", checkpointKey, err)))
		} else {
			c.holds(tree, "the ledger's own checkpoint")
		}
	}
	if earlier != "" {
		tree, err := l.openCheckpoint(ctx, earlier)
		if retired, ok := errors.AsType[*RetiredError](err); ok {
			c.fault(0, "the earlier checkpoint is of blocks that this ledger never had: %v", retired)
		} else if errors.Is(err, errForeignCheckpoint) || errors.Is(err, ErrNoKey) && c.seen == 0 {
			c.fault(0, "the earlier checkpoint is not signed by this gate's key: the ledger and its key were replaced, a hand-over of the key was cut off, or it is another ledger's")
		} else if err != nil {
			return nil, fmt.Errorf("the earlier checkpoint is not one that `wapgate verify --save-checkpoint` wrote: %w", err)
		} else {
			c.holds(tree, "the earlier checkpoint")
		}
	}
	return &c.Proof, nil
}

type check struct {
	*Ledger
	Proof
	// seen is the highest number tried.
	seen int64
	// bare numbers the blocks since the last erasure that sealed no kept record, and have neither one nor a report.
	bare []int64
	// chain has the keys of the last hand-over so far, and is nil before the first.
	chain *Keys
}

// reading is a block as the store gave it, and what came of reading its report and its kept record.
type reading struct {
	entry                   *entry
	err, reportErr, keptErr error
}

func (c *check) readBlock(ctx context.Context, number int64) (r reading) {
	r.entry, r.err = panics.Read(fmt.Sprint("block ", number), func() (*entry, error) {
		e, _, err := c.fetch(ctx, number) // Each block is held to the next, which pins them all.
		return e, err
	})
	if r.err == nil && r.entry.block.Report != "" {
		_, r.reportErr = c.Report(ctx, r.entry.block.Report)
		_, r.keptErr = c.kept(ctx, &r.entry.block)
	}
	return r
}

func (c *check) fault(block int64, format string, args ...any) {
	c.Faults = append(c.Faults, Fault{Block: block, Problem: fmt.Sprintf(format, args...)})
}

// upTo checks the blocks up to a listed one. A listing made during an append can
// skip a block, so a gap is tried before it is called missing.
func (c *check) upTo(ctx context.Context, listed int64, ahead reading) error {
	for c.seen < listed {
		c.seen++
		r := ahead
		if c.seen < listed {
			r = c.readBlock(ctx, c.seen)
		}
		var fault *Fault
		switch err := r.err; {
		case errors.Is(err, ErrNoBlock):
			c.missing(c.seen, max(c.seen, listed-1), "")
		case errors.As(err, &fault):
			if !slices.Contains(c.Faults, *fault) { // A hand-over's fault is that of each block that links to it.
				c.Faults = append(c.Faults, *fault)
			}
		case err != nil:
			return err
		default:
			c.sound(r.entry)
			if err := c.checkReports(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkReports finds no fault in what is absent: a person may have had to delete it.
func (c *check) checkReports(r reading) error {
	for _, err := range []error{r.reportErr, r.keptErr} {
		if errors.Is(err, ErrReportAltered) {
			c.fault(c.seen, "%v", err)
		} else if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	c.noteUnkept(&r.entry.block, errors.Is(r.reportErr, store.ErrNotFound), errors.Is(r.keptErr, store.ErrNotFound))
	return nil
}

// noteUnkept expects a kept record of a block that sealed one, and of one whose report is gone by
// the next erasure. If that erasure sealed none itself, it is the first release's, which made none.
func (c *check) noteUnkept(block *Block, noReport, noRecord bool) {
	switch {
	case noRecord && block.Kept != "":
		c.Unkept = append(c.Unkept, block.Number)
	case noRecord && noReport:
		c.bare = append(c.bare, block.Number)
	}
	if !block.Erasure {
		return
	}
	if block.Kept != "" {
		c.Unkept = slices.Sorted(slices.Values(slices.Concat(c.Unkept, c.bare)))
	}
	c.bare = nil
}

func (c *check) missing(first, last int64, witness string) {
	if last > first {
		c.fault(first, "it is missing, and so is every block up to %d%s", last, witness)
	} else {
		c.fault(first, "it is missing%s", witness)
	}
	c.seen = last
}

func (c *check) sound(e *entry) {
	number := e.block.Number
	if c.last.block.Number == number-1 && !e.follows(c.last) {
		c.fault(number, "it was not sealed onto the block %d that is here: one of the two comes from another ledger", number-1)
	}
	c.followKeys(e)
	c.last, c.roots[number], c.Checkpoint = e, e.root, e.checkpoint
	c.Proof.Blocks = append(c.Proof.Blocks, &e.block)
}

// holds checks that the ledger starts with the tree that a checkpoint vouched for.
func (c *check) holds(tree tlog.Tree, witness string) {
	if tree.N > c.seen {
		c.missing(c.seen+1, tree.N, ": the ledger was cut off, as "+witness+" shows")
	} else if root, ok := c.roots[tree.N]; ok && root != tree.Hash {
		c.fault(tree.N, "the ledger up to it was rewritten, as %s shows", witness)
	}
}
