package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Moment is a point in the ledger's past: just after a block, or a time.
type Moment struct {
	// Block is 0 if the moment was given as a time.
	Block int64
	Time  time.Time

	ledger *Ledger
	// last is the newest block up to the moment.
	last *Block
	// since is what the later blocks did to each table, by its UUID, which a rename keeps.
	since map[string]*Since
}

// Since is what the blocks after a moment did to one table.
type Since struct {
	// NextMove is the first of them that moved its main, and MovedAt that block's time.
	NextMove *SealedTable
	MovedAt  time.Time
	// Erasure is the first of them that was an erasure, or 0.
	Erasure int64
	// Tags holds every tag that they sealed, by field id.
	Tags map[int]map[string]bool
}

func (m *Moment) String() string {
	if m.Block > 0 {
		return fmt.Sprint("block ", m.Block)
	}
	return m.Time.UTC().Format(time.RFC3339Nano)
}

// AtBlock returns the moment just after a block, or ErrNoBlock.
func (l *Ledger) AtBlock(ctx context.Context, number int64) (*Moment, error) {
	block, err := l.Block(ctx, number)
	if err != nil {
		return nil, err
	}
	return l.rewind(ctx, &Moment{Block: number, Time: block.Time})
}

// AtTime returns the moment of a time, which must not be before the first block.
func (l *Ledger) AtTime(ctx context.Context, at time.Time) (*Moment, error) {
	m := &Moment{Time: at}
	first, err := l.Block(ctx, 1)
	switch {
	case errors.Is(err, ErrNoBlock):
		return nil, fmt.Errorf("%v is before the ledger's first block, since it has none yet", m)
	case err != nil:
		return nil, err
	case at.Before(first.Time):
		return nil, fmt.Errorf("%v is before the ledger's first block, of %s", m, first.Time.UTC().Format(time.RFC3339Nano))
	}
	return l.rewind(ctx, m)
}

// rewind reads the blocks from the newest back to the moment.
func (l *Ledger) rewind(ctx context.Context, m *Moment) (*Moment, error) {
	m.ledger, m.since = l, map[string]*Since{}
	for block, err := range l.Blocks(ctx) {
		if err != nil {
			return nil, err
		}
		if m.last = block; !m.precedes(block) {
			break
		}
		for i := range block.Tables {
			m.undo(block, &block.Tables[i])
		}
	}
	return m, nil
}

func (m *Moment) precedes(b *Block) bool {
	if m.Block > 0 {
		return m.Block < b.Number
	}
	return m.Time.Before(b.Time)
}

// undo notes one table of a later block. Blocks come newest first.
func (m *Moment) undo(b *Block, t *SealedTable) {
	since := m.Since(t.UUID)
	if positionOf(t.Before) != positionOf(t.After) {
		since.NextMove, since.MovedAt = t, b.Time
	}
	if b.Erasure {
		since.Erasure = b.Number
	}
	for id, tags := range t.Tags {
		if since.Tags[id] == nil {
			since.Tags[id] = map[string]bool{}
		}
		for _, tag := range tags {
			since.Tags[id][tag] = true
		}
	}
}

// LastBlock returns the newest block up to the moment that names a table, or nil. Call it before Since.
func (m *Moment) LastBlock(ctx context.Context, name string) (*Block, error) {
	for block := m.last; ; {
		if t := block.Table(name); t != nil && !m.precedes(block) {
			return block, nil
		} else if t != nil {
			// A publish that was sealed late has a higher number than blocks that are later in time.
			m.undo(block, t)
		}
		if block.Earlier.Tables[name] == 0 {
			return nil, nil
		}
		earlier, err := m.ledger.require(ctx, block.Earlier.Tables[name])
		if err != nil {
			return nil, err
		}
		block = &earlier.block
	}
}

// Since returns what has been sealed since the moment of the table with a UUID.
func (m *Moment) Since(uuid string) *Since {
	if m.since[uuid] == nil {
		m.since[uuid] = &Since{Tags: map[int]map[string]bool{}}
	}
	return m.since[uuid]
}
