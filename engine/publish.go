package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/storage/scratch"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/internal/trust/quorum"
)

var (
	// ErrUnsettled reports that a commit's outcome is unknown, or that only some
	// tables landed. The error names them. Making the same call again settles it.
	ErrUnsettled = lake.ErrUnsettled
	// ErrApprovalRequired reports that PublishOptions.RequireApproval was not met.
	ErrApprovalRequired = errors.New("a person must approve this publish")
)

// PublishOptions tune a publish or a rollback.
type PublishOptions struct {
	AuditOptions
	// Rebase replays the branch on main if that has moved. So does `rebase` in the config.
	Rebase bool
	// NonAtomic lets tables land one by one on a catalog without transactions.
	// So does `non_atomic` in the config.
	NonAtomic bool
	// Erasure gives up the tags that could restore the deleted rows, and leaves of their tables' reports only the kept records.
	Erasure bool
	// Digest, if set, is the only audit that may be published.
	Digest string
	// Receipt, if set, is what Engine.Receipt gave for the audit that the caller saw. Only that change
	// is published: with Rebase also on a newer main, while no finding is new or over a tenth larger.
	Receipt string
	// RequireApproval demands that ApprovalID name an approval that is valid for
	// the audit, even if every gate passes. It is for callers that are not people.
	RequireApproval bool
	ApprovalID      string
	// Timeout bounds the retries that follow the first audit. The default is 5 minutes.
	Timeout time.Duration
	// Door names the caller in the record of a refusal. The default is publish, run or rollback.
	Door string

	// seen is what Receipt vouches for.
	seen *quorum.Seen
	// amend may change each audit's report before its verdict is acted on.
	amend func(*Report)
	// run is sealed with the block.
	run ledger.Run
}

// Publish audits a branch and, if the verdict is Pass, moves main to exactly what
// was audited, on all tables at once. The report's Block is then set, unless the
// branch changed nothing. Publishing again gives the same block.
//
// Any other verdict is a report, not an error. After an error no table has
// moved, unless it wraps ErrUnsettled. Either way the refusal is recorded.
func (e *Engine) Publish(ctx context.Context, branch string, opts PublishOptions) (*Report, error) {
	p, err := e.startPublishing(ctx, branch, opts)
	if err != nil {
		return nil, err
	}
	return p.run(ctx, e.resolverOf(branch))
}

// resolver pins a change on main as it is now.
type resolver func(context.Context) (*lake.Change, error)

func (e *Engine) resolverOf(branch string) resolver {
	return func(ctx context.Context) (*lake.Change, error) { return e.lake.Resolve(ctx, branch) }
}

// run makes attempts until one is not overtaken by another writer.
func (p *publishing) run(ctx context.Context, resolve resolver) (_ *Report, err error) {
	defer p.readers.Masks.HideInError(ctx, &err)
	defer p.trimCache(p.opts.AuditOptions)
	defer func() { p.keepRefusal(ctx, p.trail, err) }()
	defer p.leaveQueue()
	// Were every attempt to measure it all again, a busy main would always get in first.
	if p.opts.NoCache || p.cacheDir.Path == "" {
		// Without the folder, attempts are only slower.
		if folder, err := scratch.New(); err == nil {
			p.scratch = folder.Path
			defer folder.Remove() //nolint:errcheck // A later run sweeps it.
		}
	}
	for {
		report, err := p.attempt(ctx, resolve)
		if stale, ok := errors.AsType[*publish.StaleError](err); ok {
			if err := p.pause(ctx, stale); err != nil {
				return nil, err
			}
			continue
		}
		if err != nil {
			return nil, err
		}
		p.leaveQueue()
		report.Notes = append(report.Notes, p.notes...)
		p.Notify(ctx, report)
		p.forgetAgain(context.WithoutCancel(ctx), report)
		report.Warnings = append(report.Warnings, p.eraser.warnings...)
		return report, nil
	}
}

func (p *publishing) attempt(ctx context.Context, resolve resolver) (*Report, error) {
	// Resolve, once whatever an earlier run left is settled.
	p.trail.report = nil
	if err := p.settle(ctx); err != nil {
		return nil, err
	}
	era := p.era(ctx)
	size, err := p.state.Ledger.Size(ctx)
	if err != nil {
		return nil, err
	}
	p.lastEra, p.lastSize = era, size
	change, err := resolve(ctx)
	if err != nil {
		p.trail.measuring = true
		return nil, err
	}
	if err := p.watchErasures(ctx, change); err != nil {
		return nil, err
	}
	if err := p.checkTables(ctx, change); err != nil {
		return nil, err
	}
	if len(changed(change)) == 0 {
		return p.repeat(ctx, change, era)
	}
	doubts, err := p.checkLeftAside(ctx, change)
	if err != nil {
		return nil, err
	}

	// Audit, and count signatures.
	var landed []string
	if len(p.opts.ExpectTables) > 0 {
		if landed, _, err = p.history.PartialLanding(ctx, change); err != nil {
			return nil, err
		}
	}
	a, err := p.auditChange(ctx, change, auditRequest{AuditOptions: p.expecting(landed), era: era, publishing: true, scratch: p.scratch})
	if err != nil {
		p.trail.measuring = true
		return nil, err
	}
	a.report.Warnings = append(a.report.Warnings, doubts...)
	if p.opts.amend != nil {
		p.opts.amend(a.report)
	}
	p.trail.report = a.report
	if err := p.opts.admit(a.report); err != nil {
		return nil, err
	}
	if a.report.Verdict != Pass {
		return a.report, nil
	}

	// Prepare, commit and seal.
	if err := p.joinQueue(ctx, change); err != nil {
		return nil, err
	}
	request, err := p.request(ctx, a)
	if err != nil {
		return nil, err
	}
	block, err := p.publisher.Publish(ctx, request)
	if errors.Is(err, table.ErrCommitFailed) { // A catalog's persistent 409 is a conflict like any other.
		return nil, &lake.ConflictError{Reason: err.Error() + "; try again"}
	} else if err != nil {
		return nil, err
	}
	a.report.Block, a.report.Undoes = &block.Number, block.Undoes
	p.afterSeal(context.WithoutCancel(ctx), a, block)
	return a.report, nil
}

// admit applies the caller's own conditions. They hold for every audit that is
// about to be committed, so a retry cannot slip past them.
func (o PublishOptions) admit(r *Report) error {
	if o.seen != nil {
		if err := admitSeen(o.seen, r, o.Rebase); err != nil {
			return err
		}
	} else if o.Digest != "" && o.Digest != r.Digest {
		return fmt.Errorf("%w (through the branch, main, the config or a policy): the digest is now %s, not %s. Nothing was published; review the branch again", ErrAuditChanged, r.Digest, o.Digest)
	}
	if !o.RequireApproval || r.Verdict != Pass {
		return nil
	}
	why := errors.New("no approval was named")
	if o.ApprovalID != "" {
		why = fmt.Errorf("%s has no approval %q", r.Branch, o.ApprovalID)
	}
	for _, approval := range r.Approvals {
		switch {
		case o.ApprovalID == "" || approval.ID != o.ApprovalID:
		case approval.Rejected:
			why = fmt.Errorf("%s is a rejection", approval.ID)
		case !approval.Counts:
			why = fmt.Errorf("approval %s does not count: %w", approval.ID, quorum.AsError(cmp.Or(approval.Why, "it is void")))
		default:
			return nil
		}
	}
	return fmt.Errorf("%w: %w. Ask for `wapgate approve %s --key KEY`, and pass the id that it prints", ErrApprovalRequired, why, r.Branch)
}
