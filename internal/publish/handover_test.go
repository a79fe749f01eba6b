package publish_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/test/signingtest"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/signing"
)

// TestAHandOverStrandsNoCommit races a hand-over of the gate's key, which is killed
// at each step in turn, with publishers that have only the old key.
func TestAHandOverStrandsNoCommit(t *testing.T) {
	old, next, seen, dir := must(signingtest.NewSigner()), must(signingtest.NewSigner()), map[string]int{}, t.TempDir()
	for seed := range *schedules / 8 {
		s := newSchedule(seed, old, seen, dir)
		s.heir = next
		for _, j := range s.jobs {
			s.start(func() { s.runCommand(j, s.rand.IntN(300)) })
		}
		s.start(func() {
			for range s.rand.IntN(40) {
				s.pause()
			}
			if s.handOver(old, next, seed%24) != nil {
				if err := s.handOver(old, next, -1); err != nil {
					s.failf("hand over again: %w", err)
				}
			}
		})
		s.run()

		s.signer, s.faultRate, s.now = next, 0, s.now.Add(time.Hour)
		s.start(func() {
			if _, err := s.publisher(&process{w: s.world, fuse: -1}).Settle(t.Context(), publish.Scope{Tables: allTables()}); err != nil {
				s.failf("settle: %w", err)
			}
		})
		s.run()
		for len(s.delayed) > 0 {
			s.deliver()
		}
		s.checkLedger()
		book := ledger.New(s.state, func() (*signing.Verifier, error) { return next.Public(), nil })
		proof := must(book.Verify(t.Context(), ""))
		if err := errors.Join(s.faults...); err != nil || proof.Faults != nil {
			t.Fatalf("seed %d: %v, and the ledger has the faults %v", seed, err, proof.Faults)
		}
		if len(proof.Blocks) > int(must(book.Keys(t.Context())).Since()) {
			seen["the new key seals the old key's commit"]++
		}
	}
	if seen["the new key seals the old key's commit"] == 0 {
		t.Errorf("no commit was in flight at a hand-over: %v", seen)
	}
}

func TestAnIntentThatARetiredKeySignedIsNotSealed(t *testing.T) {
	old, next, ctx := must(signingtest.NewSigner()), must(signingtest.NewSigner()), t.Context()
	s := newSchedule(0, old, map[string]int{}, t.TempDir())
	rotated := s.state
	s.faultRate = 0
	s.start(func() {
		if err := s.handOver(old, next, -1); err != nil {
			s.failf("hand over: %w", err)
		}
		// With a state of its own, the old key commits. Its intent then turns up in the real one.
		s.state = must(store.Open(ctx, "mem://"))
		s.changed = func() {
			for _, key := range must(s.state.List(ctx, "intents/")) {
				s.faults = append(s.faults, rotated.Put(ctx, key, must(s.state.Get(ctx, key))))
			}
		}
		s.runCommand(job{name: "late", tables: []string{"db.a"}}, -1)

		s.state, s.signer = rotated, next
		p := s.publisher(&process{w: s.world, fuse: -1})
		notes, err := p.Settle(ctx, publish.Scope{})
		if size := must(p.Ledger.Size(ctx)); err != nil || size != 1 || !strings.Contains(strings.Join(notes, ""), "a retired key signed") {
			s.failf("the ledger has %d blocks, after the notes %v and the error %w", size, notes, err)
		}
	})
	s.run()
	if err := errors.Join(s.faults...); err != nil {
		t.Error(err)
	}
}

func (s *schedule) handOver(old, next *signing.Signer, fuse int) error {
	ctx := context.Background()
	// Verifying reads side by side, which the schedule can't interleave. It writes nothing.
	state := &struct{ store.Store }{s.state}
	book := ledger.New(state, func() (*signing.Verifier, error) {
		return signing.ParseVerifier(append(old.Public().PEM(), next.Public().PEM()...))
	})
	keys := must(book.Keys(ctx))
	if keys.Since() > 0 {
		return nil
	}
	succession := must(book.Succeed(ctx, keys, next))
	state.Store = mortalStore{s.state, &process{w: s.world, fuse: fuse}}
	if err := errors.Join(succession.Consent(old), succession.Close(ctx), succession.Carry(ctx, nil)); err != nil {
		return err
	}
	var err error
	if succession.Gate.Intents, err = publish.Carry(ctx, state, book); err != nil {
		return err
	}
	_, err = succession.Seal(ctx, ledger.Block{})
	return err
}
