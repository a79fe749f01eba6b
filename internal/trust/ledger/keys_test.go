package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/test/signingtest"
	"github.com/wapgate/wapgate/internal/test/testenv"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/signing"
)

func newKey() *signing.Signer { return must(signingtest.NewSigner()) }

// listing opens the ledger with a config that lists these keys.
func (w world) listing(keys ...*signing.Signer) *ledger.Ledger {
	var text []byte
	for _, key := range keys {
		text = append(text, key.Public().PEM()...)
	}
	return ledger.New(w.Store, func() (*signing.Verifier, error) { return signing.ParseVerifier(text) })
}

// begin returns a hand-over to a key, with the present key's consent.
func (w world) begin(t *testing.T, next *signing.Signer) (*ledger.Ledger, *ledger.Succession) {
	t.Helper()
	l := w.listing(w.gate, next)
	s := must(l.Succeed(t.Context(), must(l.Keys(t.Context())), next))
	testenv.Check(t, s.Consent(w.gate))
	testenv.Check(t, s.Close(t.Context()))
	return l, s
}

// rotate returns the same state as a new key's holder has it.
func (w world) rotate(t *testing.T) world {
	t.Helper()
	next := newKey()
	l, s := w.begin(t, next)
	testenv.Check(t, s.Carry(t.Context(), nil))
	must(s.Seal(t.Context(), ledger.Block{}))
	testenv.Check(t, l.Renew(t.Context(), next))
	return world{w.Store, next}
}

func (w world) add(n int) world {
	l := w.open()
	for range n {
		intent := fmt.Sprint("after-", must(l.Size(context.Background())))
		must(l.Seal(context.Background(), w.gate, ledger.Block{Kind: ledger.Publish, Intent: intent}))
	}
	return w
}

// fork copies the first blocks to a state of their own.
func (w world) fork(t *testing.T, blocks int) world {
	t.Helper()
	forked := world{newState(), w.gate}
	for number := 1; number <= blocks; number++ {
		forked.take(t, w, key(number))
	}
	return forked
}

func (w world) take(t *testing.T, from world, keys ...string) {
	t.Helper()
	for _, key := range keys {
		testenv.Check(t, w.Put(t.Context(), key, must(from.Get(t.Context(), key))))
	}
}

func says(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %v, want %q", got, want)
	}
}

func TestTheNewestKeyAloneChecksAChainOfHandOvers(t *testing.T) {
	first := newWorld().add(3)
	early := must(first.open().Verify(t.Context(), "")).Checkpoint
	second := first.rotate(t).add(2)
	third := second.rotate(t)
	last := third.rotate(t).add(1)
	name := func(w world) string { return ledger.NameOf(w.gate.Public()) }
	want := []ledger.KeySpan{
		{Key: name(first), First: 1, Last: 3, RetiredBy: 4}, {Key: name(second), First: 4, Last: 6, RetiredBy: 7},
		{Key: name(third), First: 7, Last: 7, RetiredBy: 8}, {Key: name(last), First: 8, Last: 9},
	}
	for _, keys := range [][]*signing.Signer{{last.gate}, {first.gate, last.gate}} {
		if proof := must(last.listing(keys...).Verify(t.Context(), early)); proof.Faults != nil || !slices.Equal(proof.Spans, want) {
			t.Errorf("faults %v, and the keys %v, want %v", proof.Faults, proof.Spans, want)
		}
		for number := range int64(9) {
			must(last.listing(keys...).Block(t.Context(), number+1))
		}
	}
	_, err := second.open().Size(t.Context())
	says(t, err, "block 8 can't be checked: it replaces the gate's key with "+name(last))
	l := last.listing(last.gate, first.gate)
	_, err = l.Succeed(t.Context(), must(l.Keys(t.Context())), first.gate)
	says(t, err, "block 4 retired the key")
}

func TestARetiredKeyReplacesNoEarlierBlock(t *testing.T) {
	const blocks = 21
	old := newWorld().add(blocks)
	now := old.rotate(t).add(1)
	for number := 1; number <= blocks; number++ {
		// The forgery is a sound ledger of its own, from that block up to the hand-over.
		forged := old.fork(t, number-1)
		forged.seal("forged")
		forged.add(blocks - number)
		for _, last := range []int{number, blocks} {
			w := now.fork(t, blocks+2)
			for n := number; n <= last; n++ {
				w.take(t, forged, key(n))
			}
			if block, err := w.open().Block(t.Context(), int64(number)); err == nil {
				t.Errorf("with the blocks %d to %d replaced, %q was read", number, last, block.Intent)
			}
			says(t, must(w.open().Verify(t.Context(), "")).Faults, "was not sealed onto the block")
		}
	}
}

func TestARetiredKeyAppendsNothingEvenIfTheConfigListsIt(t *testing.T) {
	old := newWorld().add(2)
	now := old.rotate(t)
	_, err := now.listing(old.gate, now.gate).Seal(t.Context(), old.gate, ledger.Block{Kind: ledger.Publish, Intent: "late"})
	says(t, err, "block 3 retired")

	// These blocks have no link to the hand-over. The last hands over to the retired key.
	forged := old.fork(t, 2).add(2)
	spare := newKey()
	_, back := world{forged.Store, spare}.begin(t, old.gate)
	must(back.Seal(t.Context(), ledger.Block{}))
	checkpoint := must(forged.Get(t.Context(), "ledger/checkpoint"))
	says(t, must(now.open().Verify(t.Context(), string(checkpoint))).Faults, "which block 3 retired")
	for _, planted := range []int{4, 5} {
		now.take(t, forged, key(planted), "ledger/checkpoint")
		for _, keys := range [][]*signing.Signer{{now.gate}, {old.gate, now.gate}} {
			if size, err := now.listing(keys...).Size(t.Context()); err == nil {
				t.Errorf("with %d keys listed, block %d passed", len(keys), size)
			}
			if proof := must(now.listing(keys...).Verify(t.Context(), "")); proof.Faults == nil {
				t.Errorf("with %d keys listed, block %d verifies", len(keys), planted)
			}
		}
	}
}

func TestARetiredKeyDoesNotComeBackByWayOfAThird(t *testing.T) {
	old := newWorld().add(2)
	now := old.rotate(t)
	// Block 4 of this ledger hands over to a stranger's key, and block 5 from that to the retired one.
	forged := world{newState(), newKey()}.add(2).rotate(t).rotate(t)
	_, back := forged.begin(t, old.gate)
	must(back.Seal(t.Context(), ledger.Block{}))
	now.take(t, forged, key(4), key(5), "ledger/marks/gate-key-after-3.json", "ledger/marks/gate-key-after-4.json")
	_, err := now.listing(old.gate, now.gate).Size(t.Context())
	says(t, err, "block 4 can't be checked: its keys don't follow from those of block 3")
}

func TestAHandOverThatWasCutOffIsMissed(t *testing.T) {
	old := newWorld().add(2)
	now := old.rotate(t)
	later := must(now.open().Verify(t.Context(), "")).Checkpoint
	cut := old.fork(t, 2).add(2)
	_, err := cut.listing(now.gate).Size(t.Context())
	says(t, err, "add no key")
	says(t, must(cut.listing(old.gate).Verify(t.Context(), later)).Faults, "a hand-over of the key was cut off")
	says(t, must(cut.listing(old.gate, now.gate).Verify(t.Context(), later)).Faults, "was rewritten")
}

func TestVerifyFindsAHandOverThatNobodyAllowed(t *testing.T) {
	for want, spoil := range map[string]func(*ledger.Succession){
		"neither the old key nor a person": func(s *ledger.Succession) { s.Gate.Consent = nil },
		"consent to its hand-over doesn't": func(s *ledger.Succession) { s.Gate.Consent[10]++ },
		"allowed for another ledger":       func(s *ledger.Succession) { s.Gate.Size-- },
		"was not the gate's":               func(s *ledger.Succession) { testenv.Check(t, s.Consent(newKey())) },
	} {
		l, s := newWorld().add(2).begin(t, newKey())
		spoil(s)
		must(s.Seal(t.Context(), ledger.Block{}))
		says(t, must(l.Verify(t.Context(), "")).Faults, want)
	}
}

func TestOfTwoHandOversAtOnceOneIsSealed(t *testing.T) {
	w, next := newWorld().add(1), newKey()
	l, first := w.begin(t, next)
	_, same := w.begin(t, next)
	_, other := w.begin(t, newKey())
	if err := must(w.open().Keys(t.Context())).Admit(w.gate); !errors.Is(err, ledger.ErrHandingOver) {
		t.Errorf("the old key may begin a publish: %v", err)
	}
	w.seal("one that was under way")
	for _, s := range []*ledger.Succession{first, same} {
		if block := must(s.Seal(t.Context(), ledger.Block{})); block.Number != 3 {
			t.Errorf("the hand-over is block %d", block.Number)
		}
	}
	_, err := other.Seal(t.Context(), ledger.Block{})
	says(t, err, "it replaces the gate's key with "+first.To)
	if proof := must(l.Verify(t.Context(), "")); proof.Faults != nil || len(proof.Blocks) != 3 {
		t.Errorf("%d blocks, faults %v", len(proof.Blocks), proof.Faults)
	}
}

func TestOnlyWhatTheOldKeyVouchedForInTimeIsKept(t *testing.T) {
	old, ctx := newWorld(), t.Context()
	whole := func(number int64) []byte { return fmt.Appendf(nil, `{"version": 1, "branch": "load-%d"}`, number) }
	vouch := func(w world, number int64) error {
		block := must(w.open().Block(ctx, number))
		return w.open().Vouch(ctx, w.gate, block, block, whole(number), func(whole []byte) ([]byte, error) { return whole, nil })
	}
	for number := int64(1); number <= 2; number++ {
		hash := must(old.open().PutReport(ctx, whole(number)))
		must(old.open().Seal(ctx, old.gate, ledger.Block{Kind: ledger.Publish, Intent: hash, Report: hash}))
		testenv.Check(t, old.open().EraseReport(ctx, hash))
	}
	testenv.Check(t, vouch(old, 1))
	now := old.rotate(t).rotate(t)
	if r := must(now.open().ReportOf(ctx, must(now.open().Block(ctx, 1)))); r.Branch != "load-1" {
		t.Errorf("the kept record is %+v", r)
	}
	says(t, vouch(old, 2), "it replaces the gate's key")
	faults := must(now.open().Verify(ctx, "")).Faults
	if len(faults) != 1 || faults[0].Block != 2 {
		t.Errorf("the faults are %v", faults)
	}
	says(t, faults, "after block 3 had retired that key")
}

// tallied counts the requests that read a store.
type tallied struct {
	store.Store
	reads atomic.Int64
}

func (s *tallied) Get(ctx context.Context, key string) ([]byte, error) {
	s.reads.Add(1)
	return s.Store.Get(ctx, key)
}

func (s *tallied) List(ctx context.Context, prefix string) ([]string, error) {
	keys, err := s.Store.List(ctx, prefix)
	s.reads.Add(int64(len(keys)))
	return keys, err
}

func TestAHandOverCostsNoWalk(t *testing.T) {
	old := newWorld().add(250)
	oldIndex := must(old.Get(t.Context(), "ledger/index/000000000001"))
	now := old.rotate(t).add(50)
	reads := func(read func(*ledger.Ledger), keys ...*signing.Signer) int64 {
		counted := &tallied{Store: now.Store}
		read(world{Store: counted}.listing(keys...))
		return counted.reads.Load()
	}
	search := func(l *ledger.Ledger) { must(l.Search(t.Context(), ledger.Filter{Branch: "none"}, ledger.Paging{})) }
	for _, keys := range [][]*signing.Signer{{now.gate}, {old.gate, now.gate}} {
		if n := reads(func(l *ledger.Ledger) { must(l.Keys(t.Context())) }, keys...); n > 6 {
			t.Errorf("finding the key took %d reads", n)
		}
		// Block 1 is pinned by 2, 4, 8 and so on up to 128.
		if n := reads(func(l *ledger.Ledger) { must(l.Block(t.Context(), 1)) }, keys...); n > 6+8 {
			t.Errorf("reading block 1 took %d reads", n)
		}
		if n := reads(search, keys...); n > 30 {
			t.Errorf("a search took %d reads", n)
		}
	}
	testenv.Check(t, now.Put(t.Context(), "ledger/index/000000000001", oldIndex))
	if n := reads(search, old.gate, now.gate); n < 300 {
		t.Errorf("a search took only %d reads, so it believed a retired key's index", n)
	}
}
