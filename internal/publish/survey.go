package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
	"github.com/wapgate/wapgate/internal/support/backoff"
)

// state is what a table shows of a step. Only landed and shut are final.
type state int

const (
	// open: the step has not landed, and would if it were sent now.
	open state = iota
	// blocked: it would not land now, but a table can be moved back.
	blocked
	landed
	// shut: it never will, because it is fenced or the table is gone.
	shut
)

// survey is what the catalog shows of an intent.
type survey struct {
	steps  []step
	states []state
	tables []*table.Table
	// stale is the first reason why the rest cannot land, or nil.
	stale *StaleError
}

func (s *survey) in(states ...state) []step {
	var steps []step
	for i, step := range s.steps {
		if slices.Contains(states, s.states[i]) {
			steps = append(steps, step)
		}
	}
	return steps
}

// closed reports that no request, sent or yet to be, can change the outcome.
func (s *survey) closed() bool  { return len(s.in(open, blocked)) == 0 }
func (s *survey) canLand() bool { return s.stale == nil }

// survey reads every table of an intent afresh.
func (p *Publisher) survey(ctx context.Context, in *intent) (*survey, error) {
	s := &survey{steps: in.Steps}
	for _, step := range in.Steps {
		t, err := p.load(ctx, step.Identifier)
		if err != nil {
			return nil, err
		}
		state, why, err := p.judge(ctx, in, step, t)
		if err != nil {
			return nil, err
		}
		if why != nil && s.stale == nil {
			s.stale = &StaleError{step.name(), why}
		}
		s.states, s.tables = append(s.states, state), append(s.tables, t)
	}
	var err error
	if s.stale == nil && !s.closed() {
		s.stale, err = p.checkReads(ctx, in.Reads)
	}
	return s, err
}

func (p *Publisher) judge(ctx context.Context, in *intent, s step, t *table.Table) (_ state, why, err error) {
	if t == nil {
		return shut, errors.New("the table was dropped"), nil
	}
	metadata := t.Metadata()
	switch {
	case metadata.TableUUID().String() != s.UUID:
		return shut, fmt.Errorf("the table was replaced: its UUID is %s, not %s", metadata.TableUUID(), s.UUID), nil
	case metadata.SnapshotByName(headTag(in.id())) != nil, metadata.Properties()[LandedProperty] == in.id():
		return landed, nil, nil
	case metadata.SnapshotByName(fenceTag(in.id())) != nil:
		return shut, errors.New("another run voided this publish"), nil
	}
	if ok, err := p.landedLongAgo(ctx, in, s, metadata); ok || err != nil {
		return landed, nil, err
	}
	if why := s.check(t); why != nil {
		return blocked, why, nil
	}
	return open, nil, nil
}

// landedLongAgo judges a step so old that its head tag may have expired: it
// landed if main holds its snapshot, and no other block put that there.
func (p *Publisher) landedLongAgo(ctx context.Context, in *intent, s step, metadata table.Metadata) (bool, error) {
	main := metadata.CurrentSnapshot()
	if p.Now().Sub(in.Block.Time) < witnessLife || s.After == nil || lake.SameID(s.Before, s.After) ||
		main == nil || !lake.IsAncestor(metadata, *s.After, main.SnapshotID) {
		return false, nil
	}
	for block, err := range p.Ledger.History(ctx, s.name()) {
		if err != nil {
			return false, err
		}
		if after := block.Table(s.name()).After; after != nil && *after == *s.After {
			return block.Intent == in.id(), nil
		}
	}
	return true, nil
}

// check returns why the commit would not apply to the table, or nil.
func (c commit) check(t *table.Table) error {
	if t == nil {
		return errors.New("the table was dropped")
	}
	if err := catalogs.Outdated(t.Metadata(), c.forCatalog()); err != nil || len(c.Updates) == 0 {
		return err
	}
	_, err := tablemeta.Try(t.Metadata(), c.Updates, t.MetadataLocation())
	return err
}

func (p *Publisher) checkReads(ctx context.Context, reads []commit) (*StaleError, error) {
	for _, read := range reads {
		t, err := p.load(ctx, read.Identifier)
		if err != nil {
			return nil, err
		}
		if why := read.check(t); why != nil {
			return &StaleError{read.name(), why}, nil
		}
	}
	return nil, nil
}

// load returns nil for a table that does not exist. The catalog's client has
// retried already; the tries here outlast a restart of the catalog.
func (p *Publisher) load(ctx context.Context, ident table.Identifier) (*table.Table, error) {
	for attempt := 0; ; attempt++ {
		t, err := p.Catalog.LoadTable(ctx, ident)
		switch {
		case err == nil:
			return t, nil
		case errors.Is(err, catalog.ErrNoSuchTable):
			return nil, nil
		case attempt == 2, catalogs.Refused(err), p.Sleep(ctx, backoff.Delay(attempt)) != nil:
			return nil, fmt.Errorf("read %s back: %w", commit{Identifier: ident}.name(), err)
		}
	}
}
