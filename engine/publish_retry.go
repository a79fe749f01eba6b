package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/support/backoff"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/internal/trust/refusal"
)

const (
	// maxAttempts bounds the audits of one publish whose tables keep moving.
	maxAttempts = 50
	// defaultTimeout is that of PublishOptions.
	defaultTimeout = 5 * time.Minute
)

// publishing is one call of Publish: what its attempts share.
type publishing struct {
	*Engine
	history   publish.History
	opts      PublishOptions
	publisher *publish.Publisher
	eraser    *eraser

	// uuids are the tables as the first attempt found them.
	uuids    map[string]string
	attempts int
	deadline time.Time
	// lastEra and lastSize are the ledger's, from just before the last attempt resolved its change.
	lastEra  ledger.Era
	lastSize int64
	// erasable names the tables whose erasure would forbid the last attempt's rollback.
	erasable []string
	// endTurn is nil unless this publish is at the head of the queue.
	endTurn func()
	notes   []string
	scratch string
	trail   trail
}

func (e *Engine) startPublishing(ctx context.Context, branch string, opts PublishOptions) (*publishing, error) {
	go e.policies() //nolint:errcheck // They compile while the catalog is read; auditChange gets the error.
	if err := e.state.CheckLasts(); err != nil {
		return nil, err
	}
	if opts.Timeout < 0 {
		return nil, fmt.Errorf("the timeout %v is negative", opts.Timeout)
	}
	opts.Rebase, opts.NonAtomic = opts.Rebase || e.cfg.Rebase, opts.NonAtomic || e.cfg.NonAtomic
	opts.Timeout = cmp.Or(opts.Timeout, defaultTimeout)
	// The report is stored, so it must hold no restricted cell.
	opts.Unmask = false
	erases := &eraser{Engine: e}
	p := &publish.Publisher{
		Catalog: e.lake.Catalog(), Ledger: e.state.Ledger, RollbackWindow: time.Duration(e.cfg.RollbackWindow), TaggedPublishes: e.cfg.TaggedPublishes,
		Timeout: opts.Timeout, Eraser: erases, Now: e.now, Sleep: backoff.Sleep,
	}
	var err error
	if opts.seen, err = e.openReceipt(ctx, opts.Receipt, opts.Digest); err != nil {
		return nil, err
	}
	if p.Signer, err = e.state.Key.Signer(ctx); err != nil {
		return nil, err
	}
	if p.State, err = e.state.Store.Open(ctx); err != nil {
		return nil, err
	}
	history := e.historyOf(branch)
	start := trail{door: cmp.Or(opts.Door, refusal.DoorPublish), branch: branch}
	return &publishing{Engine: e, history: history, opts: opts, publisher: p, eraser: erases, uuids: map[string]string{}, trail: start}, nil
}

// settle finishes what earlier runs left. It fails over those of the branch, and of some tables.
func (p *publishing) settle(ctx context.Context, tables ...string) error {
	notes, err := p.publisher.Settle(ctx, publish.Scope{Branch: p.history.Branch, Tables: tables})
	for _, note := range notes {
		p.note(note)
	}
	return err
}

// note adds to the report what any of the attempts has to say, once.
func (p *publishing) note(text string) {
	if !slices.Contains(p.notes, text) {
		p.notes = append(p.notes, text)
	}
}

// joinQueue comes after the first audit, which may be long, and before the
// commit. It reports a change that went stale meanwhile, which spares storing
// manifests and an intent for a commit that must fail.
func (p *publishing) joinQueue(ctx context.Context, change *lake.Change) error {
	if p.deadline.IsZero() {
		if dir, local := store.Folder(p.cfg.State); local && p.opts.Rebase {
			p.endTurn = publish.TakeTurn(ctx, dir)
		}
		p.deadline = p.now().Add(p.opts.Timeout)
	}
	if !p.opts.Rebase {
		return nil
	}
	for _, tc := range changed(change) {
		now, err := p.lake.LoadOn(ctx, tc.Name, change.Branch)
		if err != nil {
			return err
		}
		if !lake.SameID(lake.IDOf(now.CurrentSnapshot()), lake.IDOf(tc.Base.Snapshot)) {
			return &publish.StaleError{Table: tc.Name, Cause: errors.New("main has moved")}
		}
	}
	return nil
}

func (p *publishing) leaveQueue() {
	if p.endTurn != nil {
		p.endTurn()
		p.endTurn = nil
	}
}

// pause waits before another attempt, or gives up.
func (p *publishing) pause(ctx context.Context, stale *publish.StaleError) error {
	p.attempts++
	if p.attempts == maxAttempts || p.now().After(p.deadline) {
		conflict := &lake.ConflictError{Table: stale.Table, Reason: fmt.Sprintf("it changed during each of %d audits (last: %v)", p.attempts, stale.Cause)}
		return fmt.Errorf("%w. %w", conflict, option.Errorf("Nothing was published; try again, or raise %s", option.Timeout))
	}
	// At the head of the queue there is no other publisher to make way for.
	if p.endTurn != nil {
		return backoff.Sleep(ctx, backoff.Delay(0)/10)
	}
	return backoff.Sleep(ctx, backoff.Delay(p.attempts-1))
}
