package publish_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"
	_ "gocloud.dev/blob/memblob"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/test/signingtest"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/signing"
)

var schedules = flag.Int("schedules", 1000, "how many schedules the simulation runs")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// TestSimulation races publishers and a foreign writer through kills, 409s, 5xx,
// timeouts and lost replies. A failure names its seed, which replays it.
func TestSimulation(t *testing.T) {
	signer, seen, dir := must(signingtest.NewSigner()), map[string]int{}, t.TempDir()
	for seed := range *schedules {
		if s := newSchedule(seed, signer, seen, dir); s.play() != nil {
			t.Fatalf("seed %d (atomic %v, honest %v): %v", seed, s.atomic, s.honest, errors.Join(s.faults...))
		}
	}
	// The run proves little unless it reached each of these.
	wanted := []string{
		"409", "503", "timeout", "lost reply", "409 after landing", "half a transaction",
		"a delayed commit lands", "a delayed commit fails", "unsettled", "stale", "partial block", "fence", "erased report",
	}
	for _, step := range []string{"load", "put intents", "commit", "put reports", "put kept", "delete reports", "create ledger", "put ledger", "delete intents"} {
		wanted = append(wanted, "killed before "+step, "killed after "+step)
	}
	for _, event := range wanted {
		if seen[event] == 0 {
			t.Errorf("no schedule had: %s", event)
		}
	}
	t.Log(seen)
}

// job is a branch: one commit to each of its tables.
type job struct {
	name          string
	tables, reads []string
	// older seals no kept record, as the first release did.
	erasure, older bool
}

type schedule struct {
	*world
	seed   int
	signer *signing.Signer
	// heir is the key to which the schedule hands the ledger over, if it does.
	heir *signing.Signer
	jobs []job
	// foreign holds the commits that others made to main, by table.
	foreign map[string][]int64
	// refused holds the snapshots of publishes that said that nothing changed.
	refused      map[int64]bool
	acknowledged []*ledger.Block
	lastSnapshot int64
	faults       []error
	warnings     []string
}

func allTables() []string { return []string{"db.a", "db.b", "db.c"} }

func newSchedule(seed int, signer *signing.Signer, seen map[string]int, dir string) *schedule {
	r := rand.New(rand.NewPCG(uint64(seed), 0))
	s := &schedule{
		world: &world{
			rand: r, now: time.Now(), tables: map[string]table.Metadata{}, state: must(store.Open(context.Background(), "mem://")),
			atomic: r.IntN(4) > 0, honest: r.IntN(4) > 0, faultRate: []float64{0, 0.3, 0.6, 0.9}[r.IntN(4)],
			seen: seen, idle: make(chan struct{}),
		},
		seed: seed, signer: signer, foreign: map[string][]int64{}, refused: map[int64]bool{},
	}
	s.changed = s.checkNoHalf
	schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})
	for _, name := range allTables() {
		version := iceberg.Properties{"format-version": fmt.Sprint(1 + r.IntN(2))}
		s.tables[name] = must(table.NewMetadata(schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, dir, version))
		if r.IntN(4) > 0 {
			s.writeDirectly(name)
		}
	}
	for i := range 1 + r.IntN(3) {
		names := allTables()
		r.Shuffle(len(names), func(a, b int) { names[a], names[b] = names[b], names[a] })
		n := 1 + r.IntN(3)
		s.jobs = append(s.jobs, job{fmt.Sprint("job", i), names[:n], names[n : n+r.IntN(4-n)], r.IntN(4) == 0, (seed+i)%3 == 0})
	}
	return s
}

func (s *schedule) failf(format string, args ...any) {
	s.faults = append(s.faults, fmt.Errorf(format, args...))
}

func (s *schedule) play() error {
	for i, j := range s.jobs {
		// The first run's kill sweeps over every moment of a publish.
		fuse := s.seed % 64
		if i > 0 {
			fuse = s.rand.IntN(200)
		}
		s.start(func() {
			if !s.runCommand(j, fuse) {
				s.runCommand(j, s.rand.IntN(200))
			}
		})
		if s.rand.IntN(4) == 0 { // the same branch, published twice at once
			s.start(func() { s.runCommand(j, -1) })
		}
	}
	s.start(func() {
		for range s.rand.IntN(4) {
			s.pause()
			s.writeDirectly(allTables()[s.rand.IntN(3)])
			s.now = s.now.Add(time.Duration(s.rand.IntN(2)) * time.Hour) // live intents look abandoned
		}
	})
	s.run()

	// Once the faults end, one later command must settle everything for good:
	// whatever is still in flight arrives after it.
	s.faultRate, s.now = 0, s.now.Add(time.Hour)
	s.start(func() {
		if _, err := s.publisher(&process{w: s.world, fuse: -1}).Settle(context.Background(), publish.Scope{Tables: allTables()}); err != nil {
			s.failf("settle: %w", err)
		}
	})
	s.run()
	for len(s.delayed) > 0 {
		s.deliver()
	}
	s.checkLedger()

	for _, j := range s.jobs {
		s.start(func() {
			if !s.runCommand(j, -1) {
				s.failf("a rerun does not complete %s", j.name)
			}
		})
		s.run()
		for _, name := range j.tables {
			if n := s.count(name, j.name); n != 1 {
				s.failf("%s is in %s %d times", j.name, name, n)
			}
		}
	}
	s.checkLedger()
	s.checkReports()
	return errors.Join(s.faults...)
}

// taggedPublishes has some schedules set no tag, and some remove a witness with the very next publish.
func (s *schedule) taggedPublishes() int { return []int{200, 0, 1}[s.seed%3] }

func (s *schedule) ledger(state store.Store) *ledger.Ledger {
	return ledger.New(state, func() (*signing.Verifier, error) { return s.signer.Public(), nil })
}

// observed is the ledger as the schedule itself reads it, on either side of a hand-over.
func (s *schedule) observed() *ledger.Ledger {
	if s.heir == nil {
		return s.ledger(s.state)
	}
	return ledger.New(s.state, func() (*signing.Verifier, error) {
		return signing.ParseVerifier(append(s.signer.Public().PEM(), s.heir.Public().PEM()...))
	})
}

func (s *schedule) publisher(p *process) *publish.Publisher {
	var cat catalog.Catalog = p
	if s.atomic {
		cat = transactional{p}
	}
	state := mortalStore{s.state, p}
	return &publish.Publisher{
		Catalog: cat, State: state, Ledger: s.ledger(state), Eraser: eraser{&s.warnings},
		Signer:         s.signer,
		RollbackWindow: 7 * 24 * time.Hour, TaggedPublishes: s.taggedPublishes(), Timeout: 5 * time.Minute,
		Now:   func() time.Time { return s.now },
		Sleep: func(context.Context, time.Duration) error { return nil },
	}
}

// runCommand does what `publish --rebase` does around the protocol, and reports success.
func (s *schedule) runCommand(j job, fuse int) bool {
	ctx, p := context.Background(), &process{w: s.world, fuse: fuse}
	publisher := s.publisher(p)
	for range 4 {
		if _, err := publisher.Settle(ctx, publish.Scope{Branch: j.name}); err != nil {
			return false
		}
		request := s.request(j)
		if len(request.Changes) == 0 {
			for block, err := range s.observed().Blocks(ctx) {
				if must(block, err).Branch == j.name && publisher.Recheck(ctx, block) != nil {
					return false
				}
			}
			return true
		}
		block, err := publisher.Publish(ctx, request)
		switch {
		case p.dead:
			return false
		case err == nil:
			s.acknowledged = append(s.acknowledged, block)
			if len(block.Tables) != len(request.Changes) {
				s.failf("%s succeeded on only some tables", j.name)
			}
			return true
		case errors.Is(err, lake.ErrUnsettled):
			s.seen["unsettled"]++
			return false
		}
		for _, t := range request.Block.Tables {
			s.refused[*t.After] = true
		}
		if stale := (*publish.StaleError)(nil); !errors.As(err, &stale) {
			return false
		}
		s.seen["stale"]++
	}
	return false
}

// request replays on main the part of a job that main lacks.
func (s *schedule) request(j job) publish.Request {
	request := publish.Request{Block: ledger.Block{Kind: ledger.Publish, Branch: j.name, Erasure: j.erasure}, NonAtomic: true}
	j.describe(&request, must(s.observed().Size(context.Background())))
	for _, name := range j.tables {
		if s.count(name, j.name) > 0 {
			continue
		}
		metadata := s.tables[name]
		commit, entry := s.append(name, j.name)
		request.Block.Tables = append(request.Block.Tables, entry)
		request.Changes = append(request.Changes, publish.Change{Table: table.New(commit.Identifier, metadata, "", nil, nil), Commit: commit})
	}
	for _, name := range j.reads {
		commit, _ := s.append(name, "")
		request.Reads = append(request.Reads, table.TableCommit{Identifier: commit.Identifier, Requirements: commit.Requirements})
	}
	return request
}

func (s *schedule) append(name, author string) (table.TableCommit, ledger.SealedTable) {
	metadata := s.tables[name]
	s.lastSnapshot++
	snapshot := &table.Snapshot{
		SnapshotID: s.lastSnapshot, TimestampMs: time.Now().UnixMilli(), ManifestList: "unread.avro",
		Summary: &table.Summary{Operation: table.OpAppend, Properties: iceberg.Properties{"job": author}},
	}
	if metadata.Version() > 1 {
		snapshot.SequenceNumber = metadata.LastSequenceNumber() + 1
	}
	if main := metadata.CurrentSnapshot(); main != nil {
		snapshot.ParentSnapshotID = &main.SnapshotID
	}
	commit := table.TableCommit{
		Identifier:   catalog.ToIdentifier(name),
		Requirements: []table.Requirement{table.AssertTableUUID(metadata.TableUUID()), table.AssertRefSnapshotID("main", snapshot.ParentSnapshotID)},
		Updates:      []table.Update{table.NewAddSnapshotUpdate(snapshot), table.NewSetSnapshotRefUpdate("main", snapshot.SnapshotID, table.BranchRef, 0, 0, 0)},
	}
	return commit, ledger.SealedTable{Name: name, UUID: metadata.TableUUID().String(), Before: snapshot.ParentSnapshotID, After: &snapshot.SnapshotID}
}

func (s *schedule) writeDirectly(name string) {
	commit, entry := s.append(name, "")
	if err := s.apply([]table.TableCommit{commit}); err != nil {
		s.failf("direct write: %w", err)
	}
	s.foreign[name] = append(s.foreign[name], *entry.After)
}

// history returns main's commits, newest first: all of them, or only a job's.
func (s *schedule) history(name string, wanted func(job string) bool) (ids []int64) {
	metadata := s.tables[name]
	for at := metadata.CurrentSnapshot(); at != nil; at = metadata.SnapshotByID(*at.ParentSnapshotID) {
		if wanted(at.Summary.Properties["job"]) {
			ids = append(ids, at.SnapshotID)
		}
		if at.ParentSnapshotID == nil {
			break
		}
	}
	return ids
}

func (s *schedule) count(name, job string) int {
	return len(s.history(name, func(j string) bool { return j == job }))
}

func (s *schedule) checkNoHalf() {
	for _, j := range s.jobs {
		for _, name := range j.tables {
			if s.atomic && s.honest && s.count(name, j.name) != s.count(j.tables[0], j.name) {
				s.failf("the catalog holds half of %s", j.name)
			}
		}
	}
}

// checkLedger compares the ledger with main's history.
func (s *schedule) checkLedger() {
	ctx := context.Background()
	book := s.ledger(s.state)
	if left := must(s.state.List(ctx, "intents/")); len(left) > 0 {
		s.failf("intents are left: %v", left)
	}
	for _, name := range allTables() {
		var sealed []int64
		for block, err := range book.History(ctx, name) {
			sealed = append(sealed, *must(block, err).Table(name).After)
			s.seen["partial block"] += min(1, len(block.Unlanded))
		}
		published := s.history(name, func(job string) bool { return job != "" })
		if !slices.Equal(published, sealed) {
			s.failf("%s: main has the publishes %v, and the ledger %v", name, published, sealed)
		}
		if slices.ContainsFunc(published, func(id int64) bool { return s.refused[id] }) {
			s.failf("%s: a publish said that nothing changed, and then landed", name)
		}
		direct := s.history(name, func(job string) bool { return job == "" })
		if slices.Reverse(direct); !slices.Equal(direct, s.foreign[name]) {
			s.failf("%s: of the direct writes %v, main has %v", name, s.foreign[name], direct)
		}
		heads := 0
		for ref := range s.tables[name].Refs() {
			if strings.HasSuffix(ref, "/void") {
				s.seen["fence"]++
			} else if strings.HasSuffix(ref, "/head") {
				heads++
			}
		}
		if heads > s.taggedPublishes() {
			s.failf("%s has the tags of %d publishes, not %d", name, heads, s.taggedPublishes())
		}
	}
	for _, block := range s.acknowledged {
		if stored, err := book.Block(ctx, block.Number); err != nil || stored.Intent != block.Intent {
			s.failf("block %d was acknowledged, and is not in the ledger: %v", block.Number, err)
		}
	}
}
