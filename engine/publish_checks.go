package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
)

func changed(change *lake.Change) []*lake.TableChange {
	return slices.DeleteFunc(slices.Clone(change.Tables), func(tc *lake.TableChange) bool { return !tc.Changed() })
}

// checkTables refuses, before the cost of an audit, what no verdict could allow.
func (p *publishing) checkTables(ctx context.Context, change *lake.Change) error {
	for _, tc := range change.Tables {
		if was, ok := p.uuids[tc.Name]; ok && was != tc.UUID {
			return &lake.ConflictError{Table: tc.Name, Reason: fmt.Sprintf(
				"the table was dropped and created again during the publish: its UUID was %s, and is %s. Nothing was published", was, tc.UUID)}
		}
		if tc.Changed() {
			p.uuids[tc.Name] = tc.UUID
		}
	}
	var names []string
	for _, tc := range changed(change) {
		names = append(names, tc.Name)
		if err := p.checkSealedUUID(ctx, tc); err != nil {
			return err
		}
		if err := p.checkNotBeforeErasure(ctx, tc); err != nil {
			return err
		}
		if err := p.checkRollbacks(ctx, tc); err != nil {
			return err
		}
		if tc.NeedsRebase() && !p.opts.Rebase {
			// The rest of a partial landing is rebased unasked: half a publish is the greater harm.
			_, owed, err := p.partialLanding(ctx, change)
			if err != nil {
				return err
			}
			if p.opts.Rebase = slices.Contains(owed, tc.Name); !p.opts.Rebase {
				_, conflict := tc.PublishCommit()
				return conflict
			}
		}
	}
	if undone := undoneBy(change); undone > 0 && len(names) > 0 {
		if err := p.checkUndoable(ctx, undone); err != nil {
			return err
		}
	}
	return publish.CheckAtomic(p.lake.Catalog(), names, p.opts.NonAtomic)
}

// checkSealedUUID refuses a table that has replaced the one in the ledger. Its
// branch would be judged as a first load, with no baseline to hold it to.
func (p *publishing) checkSealedUUID(ctx context.Context, tc *lake.TableChange) error {
	for block, err := range p.publisher.Ledger.History(ctx, tc.Name) {
		if err != nil {
			return err
		}
		if sealed := block.Table(tc.Name).UUID; sealed != tc.UUID {
			return fmt.Errorf("%s was dropped and created again: block %d sealed the UUID %s, and it is now %s. "+
				"Nothing was published; its owner can accept the new table with `wapgate adopt --key KEY`", tc.Name, block.Number, sealed, tc.UUID)
		}
		break
	}
	return nil
}
