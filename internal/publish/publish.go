// Package publish moves main on several tables and seals the result, so that
// whatever fails, nothing is lost, doubled, or left landed and unsealed.
//
// It rests on three rules.
//
// A signed intent is stored before anything is sent, and removed only when it is
// sealed or can no longer land. It holds all that is needed to finish, so any
// process can.
//
// The catalog's reply is never believed. Each table's commit creates a tag named
// for the intent, or sets a property to its id, and the table has landed if and only
// if it has that witness. A later publish may remove it, since that seals the intent first.
//
// Each commit asserts that a second tag, the intent's fence, is absent. Whoever
// gives up on an intent creates the fence first, so a request still in flight fails.
package publish

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/support/backoff"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/signing"
)

// Publisher commits and seals. It is safe for concurrent use.
type Publisher struct {
	Catalog catalog.Catalog
	State   store.Store
	Ledger  *ledger.Ledger
	// Signer is the gate's key.
	Signer *signing.Signer
	// RollbackWindow is how long tags keep the snapshots that a rollback needs.
	RollbackWindow time.Duration
	// TaggedPublishes is how many of a table's newest publishes keep their tags. With 0, none sets any.
	TaggedPublishes int
	// Timeout bounds the sending of one intent, retries included.
	Timeout time.Duration
	// Eraser does what an erasure needs of the config and of the rest of the state.
	Eraser Eraser
	// Now and Sleep are the clock: time.Now and backoff.Sleep, outside tests.
	Now   func() time.Time
	Sleep func(context.Context, time.Duration) error
}

// Request is an audited change, ready to land.
type Request struct {
	// Block is sealed if the change lands. Its Tables must name each of Changes.
	Block ledger.Block
	// Report is the audit's report, and Kept its kept record, in JSON.
	Report, Kept []byte
	// Since is the ledger's size before the change was resolved. The report may hold the rows of any later erasure.
	Since int64
	// Changes land in this order when they cannot land together.
	Changes []Change
	// Reads assert the tables that the audit only read.
	Reads []table.TableCommit
	// NonAtomic allows landing table by table, on a catalog that has no other way.
	NonAtomic bool
}

// Change is the commit that moves one table, and the metadata that it was made from.
type Change struct {
	Table  *table.Table
	Commit table.TableCommit
}

// Publish lands a request and returns its block. An error that wraps
// lake.ErrUnsettled leaves work for the next call; after any other, no table moved.
func (p *Publisher) Publish(ctx context.Context, request Request) (*ledger.Block, error) {
	in, err := p.prepare(request)
	if err != nil {
		return nil, err
	}
	// Whatever landed before this change's base gets the lower block number.
	if _, err := p.Settle(ctx, Scope{Tables: in.tables(), Erasure: &in.Block}); err != nil {
		return nil, err
	}
	if err := p.store(ctx, in); err != nil {
		return nil, err
	}
	if err := p.checkKey(ctx, in); err != nil {
		return nil, err
	}
	return p.land(ctx, in, in.Steps)
}

// land sends steps until they have landed or cannot, and then ends the intent.
func (p *Publisher) land(ctx context.Context, in *intent, steps []step) (*ledger.Block, error) {
	deadline := p.Now().Add(p.Timeout)
	sending, stop := context.WithTimeout(ctx, p.Timeout)
	defer stop()
	// Once something is sent, an interrupt must not stop us learning what became of it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*p.Timeout)
	defer cancel()

	inFlight := false
	for attempt := 0; ; attempt++ {
		reply := p.send(sending, steps, in.Reads)
		// A refusal proves nothing about an earlier request that got no answer.
		inFlight = inFlight || reply != nil && !catalogs.Refused(reply)
		s, err := p.survey(ctx, in)
		if err != nil {
			return nil, &UnsettledError{Unknown: in.tables(), Cause: errors.Join(reply, err)}
		}
		if s.closed() {
			return p.finish(ctx, in, s, reply)
		}
		if reply == nil {
			return p.unfinished(ctx, in, s, errors.New("the catalog answered success, but does not show the commit"))
		}
		hopeful := !catalogs.Refused(reply) || errors.Is(reply, table.ErrCommitFailed)
		if s.canLand() && hopeful && attempt < backoff.Retries && p.Now().Before(deadline) &&
			p.Sleep(sending, backoff.Delay(attempt)) == nil {
			steps = s.in(open)
			continue
		}
		switch some := len(s.in(landed)) > 0; {
		case some && s.canLand():
			return p.unfinished(ctx, in, s, reply)
		case some || inFlight:
			fenced, err := p.void(ctx, in, s)
			if err != nil {
				return p.unfinished(ctx, in, s, errors.Join(reply, err))
			}
			if !fenced.closed() {
				return p.unfinished(ctx, in, fenced, reply)
			}
			// Why it failed was seen before the fences went up.
			fenced.stale = s.stale
			return p.finish(ctx, in, fenced, reply)
		default:
			return p.finish(ctx, in, s, reply)
		}
	}
}

// send makes one attempt at the steps.
func (p *Publisher) send(ctx context.Context, steps []step, reads []commit) error {
	if tx, ok := catalogs.Transactional(p.Catalog); ok && len(steps)+len(reads) > 1 {
		var commits []table.TableCommit
		for _, s := range steps {
			commits = append(commits, s.forCatalog())
		}
		for _, r := range reads {
			commits = append(commits, r.forCatalog())
		}
		return tx.CommitTransaction(ctx, commits)
	}
	// Without a transaction, looking just before is the best that can be done.
	if stale, err := p.checkReads(ctx, reads); err != nil {
		return err
	} else if stale != nil {
		return fmt.Errorf("%w: %w", table.ErrCommitFailed, stale)
	}
	for _, s := range steps {
		if _, _, err := p.Catalog.CommitTable(ctx, s.Identifier, s.Requirements, s.Updates); err != nil {
			return fmt.Errorf("commit to %s: %w", s.name(), err)
		}
	}
	return nil
}

// ParentsFirst puts each table after those that it references, so that a reader
// of a half-landed publish finds no orphan. A cycle is cut where it is met.
func ParentsFirst(cfg *config.Config, tables []*lake.TableChange) (ordered []*lake.TableChange) {
	left := map[string]*lake.TableChange{}
	for _, tc := range tables {
		left[tc.Name] = tc
	}
	var visit func(name string)
	visit = func(name string) {
		tc := left[name]
		if tc == nil {
			return
		}
		delete(left, name)
		rules, _ := cfg.Table(name)
		for _, check := range rules.Expect {
			if check.References != nil {
				visit(check.References.Table)
			}
		}
		ordered = append(ordered, tc)
	}
	for _, tc := range tables {
		visit(tc.Name)
	}
	return ordered
}
