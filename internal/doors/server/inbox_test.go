package server

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
	"github.com/wapgate/wapgate/signing"
)

type listed struct {
	Name, Verdict, Label, Detail string
	Awaited                      []string
	Current                      bool
	Audited                      time.Time
	ForYou                       bool `json:"waiting_for_you"`
	Move                         struct {
		Title, Change string
		Past          bool `json:"past_limit"`
	} `json:"largest_move"`
}

type listing struct {
	Branches               []listed
	Total, Pages, Checking int
}

func (l listing) of(name string) listed {
	if i := slices.IndexFunc(l.Branches, func(b listed) bool { return b.Name == name }); i >= 0 {
		return l.Branches[i]
	}
	return listed{}
}

func (l listing) names() (names []string) {
	for _, b := range l.Branches {
		names = append(names, b.Name)
	}
	return names
}

func (r *rig) listingOf(a answer) (l listing) {
	r.t.Helper()
	must(r.t, json.Unmarshal([]byte(r.expect(a, 200).text), &l))
	return l
}

func (r *rig) inbox(role, query string) listing {
	r.t.Helper()
	return r.listingOf(r.call(role, "GET /v1/inbox"+query, ""))
}

// filled waits until every verdict is current.
func (r *rig) filled(role string) (l listing) {
	r.t.Helper()
	eventually(r.t, "the inbox has filled in", func() bool {
		l = r.inbox(role, "")
		return l.Checking == 0
	})
	return l
}

// elsewhere is another process on the same lake, such as the command line.
func (r *rig) elsewhere() *engine.Engine {
	e, err := engine.Open(r.t.Context(), engine.Options{Config: r.Path, Actor: "etl", CacheDir: r.t.TempDir()})
	must(r.t, err)
	r.t.Cleanup(func() { _ = e.Close() })
	return e
}

func (r *rig) signElsewhere(person, branch string, opts engine.ApproveOptions) {
	r.t.Helper()
	e := r.elsewhere()
	statement, _, err := e.PrepareApproval(r.t.Context(), branch, opts)
	must(r.t, err)
	_, err = e.SubmitSignature(r.t.Context(), branch, statement, r.Sign(person, statement))
	must(r.t, err)
}

func (r *rig) publishElsewhere(branch string) {
	r.t.Helper()
	_, err := r.elsewhere().Publish(r.t.Context(), branch, engine.PublishOptions{Rebase: true})
	must(r.t, err)
}

const oneWorker = servetest.Logins + "  workers: 1\n  rate: 10000\n"

func TestTheInboxTellsEveryKindOfBranchApart(t *testing.T) {
	r := newRig(t, oneWorker)
	r.Orders.Branch("outrun").As("etl").Overwrite(laketest.All, []any{1, 999})
	r.Orders.Branch("done").As("etl").Append([]any{5, 1})
	r.publishElsewhere("done")
	r.Orders.Branch("undone").As("etl").Append([]any{6, 1})
	r.publishElsewhere("undone")
	r.expect(r.call("etl", "POST /v1/rollback", `{"block": 2}`), 428)
	r.signElsewhere("cfo", "rollback/2", engine.ApproveOptions{})
	r.expect(r.call("etl", "POST /v1/rollback", `{"block": 2}`), 200)
	r.Orders.Branch("empty").Cut()
	r.Orders.Branch("by-cfo").As("cfo").Append([]any{7, 600})
	r.Orders.Branch("half-signed").As("etl").Append([]any{8, 700})
	r.signElsewhere("cfo", "half-signed", engine.ApproveOptions{})
	r.Orders.Branch("refused").As("etl").Append([]any{9, 800})
	r.signElsewhere("coo", "refused", engine.ApproveOptions{Reject: true, Reason: "<b>`twice`</b>"})
	r.Orders.Branch("damaged").As("etl").Append([]any{10, 1})
	r.Orders.Apply(table.NewSetPropertiesUpdate(iceberg.Properties{"wapgate.branch.damaged": "{"}))

	got := r.filled("cfo")
	for name, want := range map[string][2]string{
		good:          {"Ready to publish", ""},
		big:           {"Needs approval", "cfo and coo must both sign."},
		bad:           {"Blocked", "amount"},
		"done":        {"Published as block 1", ""},
		"undone":      {"Rolled back by block 3", ""},
		"empty":       {"Nothing to publish", ""},
		"by-cfo":      {"Needs approval", "Too few people can sign"},
		"half-signed": {"Needs approval", "coo must still sign."},
		"refused":     {"Rejected", "Rejected by coo"},
		"outrun":      {"Could not be audited", "It conflicts with main on sales.orders."},
		"damaged":     {"Could not be audited", "is damaged"},
	} {
		if b := got.of(name); b.Label != want[0] || !strings.Contains(b.Detail, want[1]) || b.ForYou != (name == big) {
			t.Errorf("%s is %+v, want %q", name, b, want)
		}
	}
	// 500 on top of the 1,001 that main holds.
	if first := got.Branches[0]; first.Name != big || !slices.Equal(first.Awaited, []string{"cfo", "coo"}) ||
		first.Move.Title != "revenue" || !strings.HasPrefix(first.Move.Change, "+500 (+50.0") || !first.Move.Past {
		t.Errorf("the first is %+v", first)
	}
	if theirs := r.inbox("coo", ""); theirs.Checking > 0 || !theirs.of("half-signed").ForYou || theirs.of("refused").ForYou {
		t.Errorf("coo has %+v", theirs)
	}
	r.expect(r.call("cfo", "GET /", ""), 200, "1 branch is waiting for you", "&lt;b&gt;`twice`&lt;/b&gt;")
	r.expect(r.call("etl", "GET /", ""), 200, "3 branches need approval", "among the people who sign")
}

func TestNoVerdictIsCurrentOnceWhatItRestsOnHasChanged(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*rig)
		// meanwhile is the verdict until the next audit.
		meanwhile string
	}{
		"a commit":    {func(r *rig) { r.Orders.Branch(big).As("etl").Append([]any{9, -1}) }, "checking"},
		"a signature": {func(r *rig) { r.signElsewhere("cfo", big, engine.ApproveOptions{}) }, "checking"},
		"the config":  {func(r *rig) { r.reload("sum(amount)", "sum(amount), max_change: 90%") }, "checking"},
		"an erasure":  {func(r *rig) { r.put(".wapgate/ledger/era", "another") }, "checking"},
		"main":        {func(r *rig) { r.Orders.Main().Append([]any{9, 9000}) }, "needs_approval"},
		"a column":    {func(r *rig) { r.Orders.AddColumns("note string") }, "needs_approval"},
		"a publish":   {func(r *rig) { r.publishElsewhere(good) }, "needs_approval"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "state: .wapgate\n"+oneWorker)
			must(t, os.MkdirAll(filepath.Join(r.Dir, ".wapgate", "ledger"), 0o700))
			r.filled("cfo")
			r.occupy()
			tc.change(r)
			if b := r.inbox("cfo", "").of(big); b.Current || b.Verdict != tc.meanwhile {
				t.Fatalf("got %+v", b)
			}
			if dated := strings.Contains(r.call("cfo", "GET /?q=big", "").text, ">as of "); dated != (tc.meanwhile != "checking") {
				t.Errorf("the page dates the verdict: %v", dated)
			}
		})
	}
}

func TestAnApprovalThatExpiresIsAwaitedAgain(t *testing.T) {
	r := newRig(t, oneWorker)
	r.signElsewhere("cfo", big, engine.ApproveOptions{Expires: 5 * time.Minute})
	r.signElsewhere("coo", big, engine.ApproveOptions{})
	if b := r.filled("cfo").of(big); b.Verdict != "ready" {
		t.Fatalf("got %+v", b)
	}
	g := r.server.current.Load()
	survey, err := inside.Of(g.engine).Survey(t.Context())
	must(t, err)
	at := slices.IndexFunc(survey.Branches, func(b inside.Branch) bool { return b.Name == big })
	if later := g.boards.of(caller{}, survey).standings(survey, time.Now().Add(5*time.Minute))[at]; later.Verdict != "checking" {
		t.Fatalf("five minutes on, it is %+v", later)
	}
}

func TestAGateThatReadsTheActorGivesEachReaderTheirOwnVerdict(t *testing.T) {
	r := newRig(t, oneWorker)
	r.put("who.rego", "package wapgate.gates.who\n\ndeny contains \"only etl publishes\" if input.actor != \"etl\"\n")
	r.reload("server:", "policies: [who.rego]\nserver:")
	if etl, cfo := r.filled("etl").of(good), r.filled("cfo").of(good); etl.Verdict != "ready" || cfo.Verdict != "blocked" {
		t.Fatalf("etl has %+v, and cfo %+v", etl, cfo)
	}
}

func TestALeaseCountsAtOnceAndOnlyForItsHolder(t *testing.T) {
	r := newRig(t, oneWorker)
	r.edit("roles: [executive]", "roles: [executive, security]")
	r.reload("    owner: finance\n", "    owner: finance\n    columns: {email: {tags: [pii]}}\n")
	r.Orders.AddColumns("email string")
	// It has no author, so the gate goes by the reader's leases.
	r.Orders.Branch("plain").Append([]any{9, 1, "someone@example.com"})
	if b := r.filled("cfo").of("plain"); b.Verdict != "blocked" {
		t.Fatalf("with no lease, it is %+v", b)
	}
	security, err := signing.LoadSigner(t.Context(), r.Key("coo"), func() ([]byte, error) { return nil, nil })
	must(t, err)
	_, err = r.elsewhere().GrantLease(t.Context(), security, engine.LeaseOptions{To: "etl", Tag: "pii", For: time.Hour})
	must(t, err)
	if b := r.inbox("cfo", "").of("plain"); b.Verdict != "checking" {
		t.Errorf("just after the lease, it is %+v", b)
	}
	if etl, cfo := r.filled("etl").of("plain"), r.filled("cfo").of("plain"); etl.Verdict != "ready" || cfo.Verdict != "blocked" {
		t.Errorf("etl has %+v, and cfo %+v", etl, cfo)
	}
}

func TestALoginByOIDCIsAwaitedUnderItsName(t *testing.T) {
	i := newIssuer(t)
	r := newRig(t, i.config())
	eventually(t, "the branch waits for cfo", func() bool {
		time.Sleep(50 * time.Millisecond)
		return r.listingOf(r.bearing(i.token(claims{"email": "Finance@example.com"}), "GET /v1/inbox", "")).of(big).ForYou
	})
}

func TestTheInboxIsSearchedAndPagedWhileEveryWorkerIsBusy(t *testing.T) {
	r := newRig(t, oneWorker)
	r.occupy()
	var refs []table.Update
	for i := range 30 {
		refs = append(refs, table.NewSetSnapshotRefUpdate(fmt.Sprintf("idle/%02d", i), r.Orders.Main().Head(), table.BranchRef, 0, 0, 0))
	}
	r.Orders.Apply(refs...)
	r.Orders.Branch("<i>&plan").As("Planner").Append([]any{9, 1})

	first, second := r.inbox("cfo", ""), r.inbox("cfo", "?page=2")
	all := slices.Compact(slices.Sorted(slices.Values(append(first.names(), second.names()...))))
	if len(first.Branches) != 25 || len(all) != 34 || first.Total != 34 || first.Pages != 2 || first.Checking != 4 {
		t.Errorf("got %+v, and then %+v", first, second)
	}
	for query, want := range map[string]int{"BIG": 1, "planner": 1, "sales.orders": 4, "orders+etl": 3, "idle/2": 10, "%25": 0} {
		if got := r.inbox("cfo", "?q="+query); got.Total != want {
			t.Errorf("%s finds %q, want %d", query, got.names(), want)
		}
	}
	r.expect(r.call("cfo", "GET /?q=idle", ""), 200, `href="/?page=2&amp;q=idle"`, "Page 1 of 2")
	r.expect(r.call("cfo", "GET /?q=%3Ci%3E", ""), 200, "&lt;i&gt;&amp;plan", `value="&lt;i&gt;"`, "Nothing for you so far")
	r.expect(r.call("cfo", "GET /?page=3", ""), 404, "<h1>There is no such page", "last is page 2")
	r.expect(r.call("cfo", "GET /v1/inbox?page=3", ""), 404, "no_such_page")
	for _, query := range []string{"page=0", "page=x", "q=%ff", "q=" + strings.Repeat("a", 256)} {
		r.expect(r.call("cfo", "GET /v1/inbox?"+query, ""), 400, "bad_request")
	}
}

func TestTheInboxWritesNothingAndSendsNoCard(t *testing.T) {
	receiver := httptest.NewServer(nil)
	defer receiver.Close()
	r := newRig(t, "notify:\n  team: {type: slack, url: '"+receiver.URL+"'}\n"+oneWorker)
	files := func() map[string]int64 {
		sizes := map[string]int64{}
		must(t, filepath.WalkDir(r.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			info, err := entry.Info()
			if err == nil {
				sizes[path] = info.Size()
			}
			return err
		}))
		return sizes
	}
	before := files()
	r.filled("cfo")
	// A card goes through the state's outbox.
	if after := files(); !maps.Equal(before, after) {
		t.Fatalf("the lake and the state held %v, and now hold %v", before, after)
	}
}

func TestAnAuditForTheInboxGivesWayToAHookAndToShutdown(t *testing.T) {
	r := newRig(t, oneWorker)
	r.put("wait.sh", `cat >/dev/null; if [ "$WAPGATE_BRANCH" = slow ]; then echo >>turns; exec sleep 600; fi; echo {}`)
	r.reload("server:", "checks:\n  wait: {command: [sh, wait.sh], query: SELECT 1, timeout: 10m}\nserver:")
	r.Orders.Branch("slow").As("etl").Append([]any{9, 1})
	hasHad := func(turns int) func() bool {
		return func() bool {
			text, _ := os.ReadFile(filepath.Join(r.Dir, "turns"))
			return len(text) >= turns
		}
	}
	r.inbox("cfo", "")
	eventually(t, "the slow audit runs", hasHad(1))
	r.expect(r.call("etl", hook, about(good)), 200)
	eventually(t, "the slow audit runs again", hasHad(2))
	if got := r.inbox("cfo", ""); got.Checking != 1 || got.of("slow").Verdict != "checking" {
		t.Fatalf("got %+v", got)
	}
	r.stop()
}

// BenchmarkInbox draws the first page for branches of one commit each, before any audit and after all.
func BenchmarkInbox(b *testing.B) {
	for _, n := range []int{5, 300} {
		b.Run(fmt.Sprint("branches=", n), func(b *testing.B) {
			shop := servetest.NewShop(b, servetest.Logins+"  rate: 1000000\n")
			for i := range n - 3 {
				shop.Orders.Branch(fmt.Sprint("etl/", i)).As("etl").Append([]any{10 + i, 10 * i})
			}
			s, err := New(b.Context(), Options{Engine: engine.Options{Config: shop.Path, CacheDir: b.TempDir()}, Log: slog.New(slog.DiscardHandler)})
			testenv.Check(b, err)
			defer s.Close()
			firstPage := func(want string) func(*testing.B) {
				return func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						w, r := httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil)
						r.Header.Set("Authorization", "Bearer "+servetest.Token("cfo"))
						if s.answer(w, r); !strings.Contains(w.Body.String(), want) {
							b.Fatal(w.Body)
						}
					}
				}
			}
			b.Run("checking", firstPage("Nothing for you so far"))

			g, began := s.current.Load(), time.Now()
			for g.auditNext(b.Context(), g.boards.Values()[0]) {
			}
			took := time.Since(began)
			b.Run("filled", func(b *testing.B) {
				firstPage("waiting for you")(b)
				var memory runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.HeapAlloc)/1e6, "heap-MB")
				b.ReportMetric(took.Seconds(), "s-to-fill")
			})
		})
	}
}
