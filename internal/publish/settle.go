package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/support/backoff"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Scope says which intents stand in a caller's way.
type Scope struct {
	// Branch is about to be published again, so its earlier intents are voided at once.
	Branch string
	// Tables are about to change, so whatever landed on them must be sealed first.
	Tables []string
	// Erasure, if that block is one, voids at once the intents whose reports may hold its rows.
	Erasure *ledger.Block
}

// Settle finishes what other runs left: it seals what landed, completes what
// half landed, and voids what was abandoned. It leaves alone a young intent that
// has not landed, whose writer is probably at work. It fails only over an intent
// in scope; what it did, or could not do for others, is told in notes.
func (p *Publisher) Settle(ctx context.Context, scope Scope) (notes []string, err error) {
	intents, err := pending(ctx, p.State, p.Ledger)
	if err != nil {
		return nil, err
	}
	for _, in := range intents {
		if in.signed == disowned {
			_ = p.State.Delete(ctx, in.key()) // if it stays, a later run discards it
			notes = append(notes, fmt.Sprintf("Discarded %s, which a retired key signed. `wapgate verify` lists any commit that it left unsealed.", in.key()))
			continue
		}
		same := scope.Branch != "" && in.Block.Branch == scope.Branch
		overlaps := slices.ContainsFunc(in.tables(), func(name string) bool { return slices.Contains(scope.Tables, name) })
		erased := in.holdsRowsOf(scope.Erasure)
		block, err := p.settle(ctx, in, same || erased || p.Now().After(in.Abandoned) || in.signed == carried)
		if erased && !errors.Is(err, lake.ErrUnsettled) {
			if err := p.State.Delete(ctx, in.key()); err != nil {
				return notes, fmt.Errorf("the report of an earlier publish of %s is still stored: %w", in.Block.Branch, err)
			}
		}
		switch {
		case block != nil:
			notes = append(notes, fmt.Sprintf("Settled an earlier publish of %s: it is block %d.", in.Block.Branch, block.Number))
		case !errors.Is(err, lake.ErrUnsettled):
			// It is void, or still its writer's business.
		case same:
			return notes, err
		case overlaps, erased:
			return notes, fmt.Errorf("an earlier publish of %s comes first: %w", in.Block.Branch, err)
		default:
			notes = append(notes, fmt.Sprintf("An earlier publish of %s needs attention: %v.", in.Block.Branch, err))
		}
	}
	return notes, nil
}

func (p *Publisher) settle(ctx context.Context, in *intent, abandoned bool) (*ledger.Block, error) {
	unknown := func(err error) error { return &UnsettledError{Unknown: in.tables(), Cause: err} }
	if block, err := p.Ledger.Find(ctx, in.id()); err != nil {
		return nil, unknown(err)
	} else if block != nil {
		return p.retire(ctx, in, block, nil)
	}
	s, err := p.survey(ctx, in)
	if err != nil {
		return nil, unknown(err)
	}
	switch some := len(s.in(landed)) > 0; {
	case s.closed(), some && s.canLand():
	case some, abandoned:
		if s, err = p.void(ctx, in, s); err != nil {
			return nil, unknown(err)
		}
	default:
		return nil, nil
	}
	if s.closed() {
		return p.finish(ctx, in, s, nil)
	}
	return p.land(ctx, in, s.in(open))
}

// void fences every step that has not landed, and returns a closed survey. If
// the intent turns out to be landing, and the rest can follow, it stops and
// returns that open survey instead: a whole publish is better than half of one.
func (p *Publisher) void(ctx context.Context, in *intent, s *survey) (*survey, error) {
	for attempt := 0; ; attempt++ {
		var failure error
		for i, step := range s.steps {
			if failure == nil && (s.states[i] == open || s.states[i] == blocked) {
				failure = p.fence(ctx, in, step, s.tables[i])
			}
		}
		var err error
		if s, err = p.survey(ctx, in); err != nil {
			return nil, err
		}
		if s.closed() || s.canLand() && len(s.in(landed)) > 0 {
			return s, nil
		}
		if failure == nil {
			failure = errors.New("the catalog answered success, but does not show the tag")
		}
		if attempt == backoff.Retries || p.Sleep(ctx, backoff.Delay(attempt)) != nil {
			return nil, fmt.Errorf("fence out the commit: %w", failure)
		}
	}
}

// fence creates the tag whose absence the step asserts, unless the step has landed.
func (p *Publisher) fence(ctx context.Context, in *intent, s step, t *table.Table) error {
	metadata := t.Metadata()
	var updates []table.Update
	anchor := metadata.CurrentSnapshot()
	if all := metadata.Snapshots(); anchor == nil && len(all) > 0 {
		anchor = &all[len(all)-1]
	}
	if anchor == nil {
		var err error
		if anchor, err = lake.EmptySnapshot(ctx, s.name(), t); err != nil {
			return err
		}
		updates = append(updates, table.NewAddSnapshotUpdate(anchor))
	}
	updates = append(updates, tagFor(metadata, fenceTag(in.id()), anchor.SnapshotID, p.Now(), witnessLife))
	_, _, err := p.Catalog.CommitTable(ctx, s.Identifier, []table.Requirement{
		table.AssertTableUUID(metadata.TableUUID()),
		table.AssertRefSnapshotID(headTag(in.id()), nil),
	}, updates)
	return err
}
