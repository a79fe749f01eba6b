package engine

import (
	"context"
	"fmt"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// repeat answers for a change that changes nothing: with the block and report
// of its earlier publish, if there was one.
func (p *publishing) repeat(ctx context.Context, change *lake.Change, era ledger.Era) (*Report, error) {
	// Another run may have landed this branch just now, and not sealed it yet.
	if err := p.settle(ctx); err != nil {
		return nil, err
	}
	block, landed, err := p.history.LastPublish(ctx, change)
	if err != nil {
		return nil, err
	}
	if block != nil {
		if err := p.publisher.Recheck(ctx, block); err != nil {
			return nil, err
		}
	}
	opts := p.expecting(landed)
	r := p.history.StoredReport(ctx, block)
	if r == nil || len(opts.ExpectTables) > 0 {
		a, err := p.auditChange(ctx, change, auditRequest{AuditOptions: opts, era: era, publishing: true})
		if err != nil {
			p.trail.measuring = true
			return nil, err
		}
		r = a.report
	}
	p.trail.report = r
	conditions := p.opts
	if block != nil && block.Digest == conditions.Digest {
		conditions.Digest = "" // The block proves it, even if its report has been erased.
	}
	if block != nil && conditions.seen != nil && block.ChangeDigest == conditions.seen.ChangeDigest {
		conditions.Digest, conditions.seen = "", nil
	}
	if err := conditions.admit(r); err != nil {
		return nil, err
	}
	switch {
	case r.Verdict != Pass:
	case block != nil:
		if err := p.reportPublished(ctx, r, change, block); err != nil {
			return nil, err
		}
	case p.opts.Erasure:
		r.Warnings = append(r.Warnings, "Nothing was erased, since the branch changes nothing. If an earlier publish deleted the rows, "+
			"a rollback can still restore them: publish any further change to their tables with --erasure.")
	}
	return r, nil
}

// reportPublished tells a report that its branch was published earlier, as a block, and what has become of that.
func (p *publishing) reportPublished(ctx context.Context, r *Report, change *lake.Change, block *ledger.Block) error {
	r.Block, r.Undoes = &block.Number, block.Undoes
	r.Notes = append(r.Notes, fmt.Sprintf("The branch was already published, as block %d. Nothing moved this time.", block.Number))
	undo, err := p.history.RollbackOf(ctx, block, block.Tables[0].Name)
	if err != nil {
		return err
	}
	if undo != nil {
		warnf(r, "Block %d rolled that publish back. To restore it, run `wapgate rollback %[1]d`.", undo.Number)
	}
	if !p.opts.Erasure {
		return nil
	}
	if !block.Erasure {
		return option.Errorf("%s was already published, as block %d, without %s, so nothing was erased. "+
			"Publish any further change to its tables with %[3]s to give up their older tags, and what their reports quote", p.history.Branch, block.Number, option.Erasure)
	}
	// The run that landed it may have died before it got to this.
	p.noteErasedRows(ctx, r, block)
	return p.warnLeftAside(ctx, r, change, block)
}
