package engine

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/trust"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/internal/trust/maskkey"
)

// request gathers the commits and the block of an audit that passed.
func (p *publishing) request(ctx context.Context, a *audit) (r publish.Request, err error) {
	r.NonAtomic, r.Since = p.opts.NonAtomic, p.lastSize
	if r.Block, err = p.clerk().Draft(ctx, changed(a.change), a.report); err != nil {
		return r, err
	}
	r.Block.Erasure, r.Block.Run = p.opts.Erasure, p.opts.run
	if err := p.sealSideTags(ctx, a.change, &r.Block); err != nil {
		return r, err
	}
	sealMaskKeys(&r.Block, a.input.ABAC.Tokens)
	if r.Block.Rules, err = a.definitions.ToSeal(ctx); err != nil {
		return r, err
	}
	r.Block.Undoes = a.undoes
	if r.Block.Undoes > 0 {
		r.Block.Kind = ledger.Rollback
	}
	if p.opts.Erasure {
		if err := p.addPartners(ctx, &r, a.change); err != nil {
			return r, err
		}
	}
	for _, tc := range publish.ParentsFirst(p.cfg, changed(a.change)) {
		if tc, err = tc.Rebased(ctx); err != nil {
			return r, err
		}
		commit, err := tc.PublishCommit()
		if err != nil {
			return r, err
		}
		r.Changes = append(r.Changes, publish.Change{Table: tc.Table, Commit: commit})
		p.noteAppends(ctx, &r.Block, tc)
		// A replayed head has only now become a snapshot.
		if head := tc.Head.Snapshot; head != nil {
			r.Block.Table(tc.Name).After = &head.SnapshotID
			for i, t := range a.report.Tables {
				if t.Name == tc.Name {
					a.report.Tables[i].HeadSnapshot = new(strconv.FormatInt(head.SnapshotID, 10))
				}
			}
		}
	}
	for _, tc := range a.change.Tables {
		rules, _ := p.cfg.Table(tc.Name)
		mustStay := a.read[tc.Name] && rules.DirectWrites != "allow" || slices.Contains(p.erasable, tc.Name)
		if r.Block.Table(tc.Name) != nil || !mustStay {
			continue
		}
		assertions, err := tc.PublishCommit()
		if err != nil {
			return r, err
		}
		r.Reads = append(r.Reads, assertions)
	}
	if r.Report, err = json.Marshal(a.report); err != nil {
		return r, err
	}
	r.Kept, err = p.eraser.Keep(ctx, r.Report)
	return r, err
}

// afterSeal does what may fail without failing the publish.
func (p *publishing) afterSeal(ctx context.Context, a *audit, block *ledger.Block) {
	if block.Erasure {
		p.noteErasedRows(ctx, a.report, block)
	}
	if err := p.state.Baseline.DropPlain(ctx); err != nil {
		warnf(a.report, "An old baseline, which may hold restricted cells, may still be under %s in the state: %v.", trust.BaselineFolder, err)
	}
	// An erasure's own figures were built on the rows that it erased.
	if !block.Erasure {
		p.sealBaseline(ctx, a, block)
	}
	if slices.ContainsFunc(a.change.Tables, (*lake.TableChange).NeedsRebase) {
		p.note("Main had moved, so the branch was rebased on it.")
	}
}

// sealSideTags gives each side table of a block the tags that it has from its source.
func (e *Engine) sealSideTags(ctx context.Context, change *lake.Change, block *ledger.Block) (err error) {
	for i, t := range block.Tables {
		if !e.cfg.IsSideTable(t.Name) {
			continue
		}
		if block.Tables[i].Tags, err = e.readers.Masks.SideTags(ctx, change, change.Table(t.Name)); err != nil {
			return err
		}
	}
	return nil
}

// sealMaskKeys gives a block's tables the keys that their columns will hold.
func sealMaskKeys(block *ledger.Block, columns []facts.TokenColumn) {
	for _, c := range columns {
		t := block.Table(c.Table)
		if t == nil || slices.Equal(c.After, []string{maskkey.Unrecorded}) {
			continue
		}
		if t.MaskKeys == nil {
			t.MaskKeys = map[int][]string{}
		}
		t.MaskKeys[c.Field] = c.After
	}
}
