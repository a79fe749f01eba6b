package notify

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/storage/store"
)

// rig is a state folder with one channel and a clock that the test moves.
type rig struct {
	t       *testing.T
	dir     string
	channel config.Channel
	skew    time.Duration
}

func newRig(t *testing.T, f *fake) *rig { return &rig{t: t, dir: t.TempDir(), channel: f.Channel} }

// open shares nothing with earlier outboxes but the folder, as after a restart.
func (r *rig) open() *Outbox {
	s, err := store.Open(r.t.Context(), r.dir)
	r.must(err)
	return &Outbox{Store: s, Channels: map[string]config.Channel{"team": r.channel},
		Now: func() time.Time { return time.Now().Add(r.skew) }}
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) flush(force bool) []Entry {
	r.t.Helper()
	entries, err := r.open().Flush(r.t.Context(), force)
	r.must(err)
	return entries
}

func (r *rig) deliver(c Card) Entry {
	r.t.Helper()
	r.must(r.open().Queue(r.t.Context(), c))
	return r.flush(false)[0]
}

func TestCardSurvivesRestartsAndAReceiverThatFailsThreeTimes(t *testing.T) {
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for _, kind := range []string{"slack", "teams", "lark", "webhook"} {
		f := newFake(t, kind)
		f.fail(reply(500, "rollup_error"), hangUp, reply(429, ""))
		r := newRig(t, f)
		e := r.deliver(card(t, overLimit("etl/1")))
		for range 3 {
			if e.State != Waiting || len(f.cards()) != 0 {
				t.Fatalf("%s: %+v", kind, e)
			}
			r.skew += time.Minute
			e = r.flush(false)[0]
		}
		if e.State != Sent || e.Attempts != 4 || len(f.cards()) != 1 || len(r.flush(true)) != 0 {
			t.Errorf("%s: %+v, with %d cards taken", kind, e, len(f.cards()))
		}
	}
}

func TestRetryAfterIsHonouredAndOrderIsKept(t *testing.T) {
	f := newFake(t, "webhook")
	f.fail(reply(429, "", "Retry-After", "600"))
	r := newRig(t, f)
	r.deliver(card(t, overLimit("first")))
	r.skew = 5 * time.Minute
	r.deliver(card(t, overLimit("second")))
	if n := len(f.cards()); n != 0 {
		t.Fatalf("%d cards were sent during the pause", n)
	}
	r.skew = 11 * time.Minute
	r.flush(false)
	if got := f.cards(); len(got) != 2 || got[0]["data"].(object)["branch"] != "first" {
		t.Fatalf("got %v", got)
	}
}

func TestBacklogStaysUnderTheRateLimit(t *testing.T) {
	for kind, n := range map[string]int{"slack": 3, "feishu": 6} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			f := newFake(t, kind)
			r := newRig(t, f)
			for i := range n {
				r.must(r.open().Queue(t.Context(), card(t, overLimit(fmt.Sprint("etl/", i)))))
			}
			if entries := r.flush(false); len(f.cards()) != n {
				t.Fatalf("%d of %d were taken: %v", len(f.cards()), n, Troubles(entries))
			}
		})
	}
}

func TestLongTeamsBacklogRestsRatherThanLosingCards(t *testing.T) {
	t.Parallel()
	f := newFake(t, "teams")
	r := newRig(t, f)
	for i := range 27 {
		r.must(r.open().Queue(t.Context(), card(t, overLimit(fmt.Sprint("etl/", i)))))
	}
	r.flush(false)
	if left := r.flush(false); len(f.cards()) != 25 || len(left) != 2 {
		t.Fatalf("%d were posted and %d wait, want 25 and 2", len(f.cards()), len(left))
	}
	f.mu.Lock()
	f.skew, r.skew = 5*time.Minute, 5*time.Minute
	f.mu.Unlock()
	if r.flush(false); len(f.cards()) != 27 {
		t.Fatalf("%d of 27 were posted", len(f.cards()))
	}
}

func TestFeishuGatewayLimitWaitsForItsReset(t *testing.T) {
	for _, status := range []int{429, 400} {
		f := newFake(t, "feishu")
		f.fail(reply(status, `{"code":99991400,"msg":"request trigger frequency limit"}`, "x-ogw-ratelimit-reset", "52"))
		e := newRig(t, f).deliver(card(t, overLimit("etl/1")))
		if e.State != Waiting || e.Next.Sub(e.Created) < 52*time.Second {
			t.Errorf("status %d: %+v", status, e)
		}
	}
}

func TestSameNewsIsSentOnce(t *testing.T) {
	f := newFake(t, "webhook")
	r := newRig(t, f)
	audit := overLimit("etl/1")
	send := func() int {
		r.must(r.open().Queue(t.Context(), card(t, audit)))
		var wg sync.WaitGroup
		for range 8 {
			o := r.open()
			wg.Go(func() {
				if _, err := o.Flush(t.Context(), false); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		return len(f.cards())
	}
	if n := send(); n != 1 {
		t.Fatalf("eight senders sent %d cards", n)
	}
	audit.Digest = "sha256:main-moved"
	if n := send(); n != 1 {
		t.Fatalf("the same change was announced %d times", n)
	}
	audit.ChangeDigest = "sha256:another-commit"
	if n := send(); n != 2 {
		t.Fatalf("a new change makes %d cards, want 2", n)
	}
}

func TestSenderThatDiedIsReplaced(t *testing.T) {
	f := newFake(t, "webhook")
	r := newRig(t, f)
	o := r.open()
	r.must(o.Queue(t.Context(), card(t, overLimit("etl/1"))))
	entries, err := o.Pending(t.Context())
	r.must(err)
	_, err = o.claim(t.Context(), &entries[0])
	r.must(err)
	if r.flush(false); len(f.cards()) != 0 {
		t.Fatal("a live claim was ignored")
	}
	r.skew = 2 * claimLife
	if r.flush(false); len(f.cards()) != 1 {
		t.Fatal("a dead claim still holds the card")
	}
}

func TestRepliesAreJudgedAndNeverLeakTheURL(t *testing.T) {
	for _, tc := range []struct {
		kind  string
		fault http.HandlerFunc
		state State
		says  string
	}{
		{"slack", reply(410, "channel_is_archived"), Held, "channel_is_archived"},
		{"teams", reply(404, "no flow at "+urlSecret), Held, "404"},
		{"webhook", reply(302, "", "Location", "/elsewhere"), Held, "302"},
		{"feishu", reply(200, `{"code":11232,"msg":"frequency limited"}`), Waiting, "11232"},
		{"feishu", reply(200, `{"code":19021}`), Held, "signature"},
		{"feishu", reply(200, `{"code":9499,"msg":"Bad Request"}`), Held, "9499"},
		{"feishu", reply(200, `{"code":1}`), Waiting, "code 1"},
		{"feishu", reply(404, `{"code":1}`), Held, "404"},
		{"feishu", reply(502, `<html>`), Waiting, "502"},
		{"feishu", reply(200, `<html>`+urlSecret), Waiting, "not a Feishu bot"},
		{"slack", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, Waiting, "connection"},
	} {
		f := newFake(t, tc.kind)
		f.fail(tc.fault)
		r := newRig(t, f)
		e := r.deliver(card(t, overLimit("etl/1")))
		stored, err := r.open().Store.Get(t.Context(), PendingFolder+e.ID+".json")
		r.must(err)
		if all := fmt.Sprint(Troubles([]Entry{e}), string(stored)); e.State != tc.state || !strings.Contains(all, tc.says) ||
			strings.Contains(all, urlSecret) || strings.Contains(all, signSecret) {
			t.Errorf("%s: want %s and %q, got %s", tc.kind, tc.state, tc.says, all)
		}
		if r.skew = 30 * time.Minute; tc.state == Held && r.flush(false)[0].State != Held {
			t.Errorf("%s: a refused card was sent again unasked", tc.kind)
		}
		if r.flush(true)[0].State != Sent {
			t.Errorf("%s: the card was lost", tc.kind)
		}
	}
}

func TestProcessWithoutTheSecretsLeavesTheCardToOneThatHasThem(t *testing.T) {
	f := newFake(t, "webhook")
	r := newRig(t, f)
	for _, broken := range []config.Channel{{}, {URL: config.NewSecret("ht tp:" + urlSecret)}, {URL: f.URL, Secret: config.NewSecret("short")}} {
		r.channel.URL, r.channel.Secret = broken.URL, broken.Secret
		if e := r.deliver(card(t, overLimit("etl/1"))); e.State != Waiting || e.Error == "" || strings.Contains(e.Error, urlSecret) {
			t.Fatalf("%+v", e)
		}
	}
	r.channel = f.Channel
	if e := r.flush(false)[0]; e.State != Sent || e.Attempts != 1 {
		t.Fatalf("%+v", e)
	}
}

func TestOldCardIsDroppedWithANotice(t *testing.T) {
	f := newFake(t, "webhook")
	f.fail(reply(503, ""), reply(503, ""))
	r := newRig(t, f)
	r.deliver(card(t, overLimit("etl/1")))
	r.skew = giveUp + time.Hour
	if said := fmt.Sprint(Troubles(r.flush(false))); !strings.Contains(said, "dropped") || len(r.flush(true)) != 0 {
		t.Fatal(said)
	}
}

func TestChannelGetsOnlyItsEvents(t *testing.T) {
	r := newRig(t, newFake(t, "webhook"))
	r.channel.Events = []string{"published"}
	r.must(r.open().Queue(t.Context(), card(t, overLimit("etl/1"))))
	if entries := r.flush(false); len(entries) != 0 {
		t.Fatalf("%+v", entries)
	}
}

func TestNewerOrDamagedFileIsNamedAndHoldsNothingUp(t *testing.T) {
	f := newFake(t, "webhook")
	r := newRig(t, f)
	o := r.open()
	r.must(o.Store.Put(t.Context(), PendingFolder+"new.json", []byte(`{"version":2,"id":"new"}`)))
	r.must(o.Store.Put(t.Context(), PendingFolder+"cut.json", []byte(`{"vers`)))
	r.must(o.Queue(t.Context(), card(t, overLimit("etl/1"))))
	_, err := o.Flush(t.Context(), false)
	if said := fmt.Sprint(err); !strings.Contains(said, "version 2") || !strings.Contains(said, "cut.json") || len(f.cards()) != 1 {
		t.Fatalf("%d cards sent; %v", len(f.cards()), err)
	}
}
