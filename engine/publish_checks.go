package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/ledger"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/report"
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
		if tc.NeedsRebase() && !p.opts.Rebase {
			// The rest of a partial landing is rebased unasked: half a publish is the greater harm.
			last, err := p.lastPublish(ctx, change)
			if err != nil {
				return err
			}
			if p.opts.Rebase = last != nil && slices.Contains(last.Unlanded, tc.Name); !p.opts.Rebase {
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

// lastPublish returns the newest block that put this branch's present head on main, on any table, or nil.
func (p *publishing) lastPublish(ctx context.Context, change *lake.Change) (last *ledger.Block, _ error) {
	// Clocks differ, but no block comes this long before the commit that it publishes.
	const skew = 24 * time.Hour
	for _, tc := range change.Tables {
		head := tc.Head.Snapshot
		if p.branch == "" || !tc.HasBranch || tc.Changed() || head == nil {
			continue
		}
		for block, err := range p.publisher.Ledger.History(ctx, tc.Name) {
			if err != nil {
				return nil, err
			}
			if last != nil && block.Number <= last.Number || block.Time.Before(time.UnixMilli(head.TimestampMs).Add(-skew)) {
				break
			}
			// A staged snapshot has no ref that a rebase could move to its copy.
			if t := block.Table(tc.Name); block.Branch == p.branch && t.UUID == tc.UUID && t.After != nil &&
				(*t.After == head.SnapshotID || !hasRef(tc, p.branch)) {
				last = block
			}
		}
	}
	return last, nil
}

func hasRef(tc *lake.TableChange, name string) bool {
	_, ok := lake.Ref(tc.Table.Metadata(), name)
	return ok
}

// repeat answers for a change that changes nothing: with the block and report
// of its earlier publish, if there was one.
func (p *publishing) repeat(ctx context.Context, change *lake.Change) (*Report, error) {
	// Another run may have landed this branch just now, and not sealed it yet.
	if err := p.settle(ctx); err != nil {
		return nil, err
	}
	block, err := p.lastPublish(ctx, change)
	if err != nil {
		return nil, err
	}
	opts := p.opts.AuditOptions
	if block != nil {
		opts.ExpectTables = slices.DeleteFunc(slices.Clone(opts.ExpectTables), func(name string) bool { return block.Table(name) != nil })
	}
	r := p.storedReport(ctx, block)
	if r == nil || len(opts.ExpectTables) > 0 {
		a, err := p.auditChange(ctx, change, auditRequest{AuditOptions: opts, publishing: true})
		if err != nil {
			return nil, err
		}
		r = a.report
	}
	if err := p.opts.admit(r); err != nil {
		return nil, err
	}
	if block != nil && r.Verdict == Pass {
		r.Block = &block.Number
		r.Notes = append(r.Notes, fmt.Sprintf("The branch was already published, as block %d. Nothing moved this time.", block.Number))
		if undo, err := p.rollbackOf(ctx, block); err != nil {
			return nil, err
		} else if undo != nil {
			r.Warnings = append(r.Warnings, fmt.Sprintf("Block %d rolled that publish back. To restore it, run `wapgate rollback %[1]d`.", undo.Number))
		}
		if p.opts.Erasure && !block.Erasure {
			return nil, fmt.Errorf("%s was already published, as block %d, without --erasure, so nothing was erased. "+
				"Publish any further change to its tables with --erasure to give up their older tags and reports", p.branch, block.Number)
		}
	}
	return r, nil
}

// rollbackOf returns the block that undid a publish, or nil.
func (p *publishing) rollbackOf(ctx context.Context, published *ledger.Block) (*ledger.Block, error) {
	for block, err := range p.publisher.Ledger.History(ctx, published.Tables[0].Name) {
		if err != nil || block.Undoes == published.Number {
			return block, err
		}
		if block.Number <= published.Number {
			break
		}
	}
	return nil, nil
}

// storedReport returns nil if there is no block, or its report is gone.
func (p *publishing) storedReport(ctx context.Context, block *ledger.Block) *Report {
	if block == nil || block.Report == "" {
		return nil
	}
	r := new(Report)
	data, err := p.publisher.Ledger.Report(ctx, block.Report)
	if err != nil || json.Unmarshal(data, r) != nil || r.Version != report.Version {
		return nil
	}
	r.Scan = report.Scan{}
	return r
}
