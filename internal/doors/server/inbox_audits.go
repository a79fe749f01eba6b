package server

import (
	"context"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/present/view"
)

const (
	// maxBoards bounds the readers whose own verdicts are kept.
	maxBoards = 64
	// spareInterval is how often the inbox tries again while it has work that can't begin.
	spareInterval = 500 * time.Millisecond
)

// boards belong to a generation, so no verdict outlasts its config.
type boards struct{ *lru.Cache[string, *board] }

func newBoards() boards {
	cache, _ := lru.New[string, *board](maxBoards) // Only a size below 1 is an error.
	return boards{cache}
}

// of returns the board that a caller reads.
func (all boards) of(c caller, survey *inside.Survey) *board {
	if !survey.Personal {
		c = caller{}
	}
	fresh := newBoard(c.name)
	all.ContainsOrAdd(c.key(), fresh)
	if b, ok := all.Get(c.key()); ok {
		return b
	}
	return fresh
}

// fillInbox audits branches, one at a time and only while somebody looks, until ctx ends.
func (s *Server) fillInbox(ctx context.Context) {
	for ctx.Err() == nil {
		var wanted, audited bool
		s.using(func(g *generation) { wanted, audited = g.serveBoards(ctx) })
		if audited {
			continue
		}
		var again <-chan time.Time
		if wanted {
			again = time.After(spareInterval)
		}
		select {
		case <-ctx.Done():
		case <-s.inboxSeen:
		case <-again:
		}
	}
}

// serveBoards gives one turn to each board that somebody looks at.
func (s *generation) serveBoards(ctx context.Context) (wanted, audited bool) {
	for _, b := range s.boards.Values() {
		if !b.wanted(time.Now()) {
			continue
		}
		wanted = true
		s.heavy.spare(ctx, func(ctx context.Context) (due bool) {
			if !survive(s.log, "the inbox", func() { due = s.auditNext(ctx, b) }) {
				b.pause()
			}
			audited = audited || due
			return due
		})
	}
	return wanted, audited
}

// auditNext reports whether a branch was due.
func (s *generation) auditNext(ctx context.Context, b *board) bool {
	e, began := s.engine.As(b.actor), time.Now()
	branch, basis, turn, err := b.pick(func() (*inside.Survey, error) { return inside.Of(e).Survey(ctx) })
	if err != nil {
		if ctx.Err() == nil {
			b.pause() // The reader's next request surveys too, and shows the cause.
		}
		return false
	}
	if turn == 0 {
		return false
	}
	// Only server.timeout is a deadline, and a failure. An audit that is cancelled gets another turn.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(turn, cancel).Stop()
	audit := &kept{stamp: branch.Stamp, basis: basis}
	if !survive(s.log, "an audit for the inbox", func() { audit.Summary = s.summarize(ctx, e, branch.Name) }) {
		audit.Summary = view.SummaryOfFailure(errBug.message)
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		audit = nil
	}
	b.record(branch.Name, audit, began, time.Now())
	return true
}

func (s *generation) summarize(ctx context.Context, e *engine.Engine, branch string) view.Summary {
	report, err := e.Audit(ctx, branch, engine.AuditOptions{})
	// A conflict's own words are snapshot ids, for whoever opens the branch.
	if conflict, ok := errors.AsType[*lake.ConflictError](err); ok && conflict.Table != "" {
		return view.SummaryOfFailure("It conflicts with main on " + conflict.Table + ".")
	}
	if err != nil {
		return view.SummaryOfFailure(s.secrets.Replace(problemOf(ctx, err).message))
	}
	return view.SummaryOf(report)
}
