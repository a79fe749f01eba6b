package publish_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/test/ledgertest"
	"github.com/wapgate/wapgate/internal/test/signingtest"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// eraser knows no KPI and no gate, and has no other state to clear.
type eraser struct{ warnings *[]string }

func (eraser) Keep(_ context.Context, whole []byte) ([]byte, error) {
	var r report.Report
	if err := json.Unmarshal(whole, &r); err != nil {
		return nil, err
	}
	return json.Marshal(report.Kept(&r, report.Vocabulary{}))
}

func (eraser) Forget(context.Context) error { return nil }
func (e eraser) Warn(message string)        { *e.warnings = append(*e.warnings, message) }

// describe gives a request the report of a job. Its ExactUndoOf stands for the ledger's size when its audit began.
func (j job) describe(request *publish.Request, size int64) {
	r := report.Report{Branch: j.name, Notes: []string{"a cell"}, ExactUndoOf: size}
	for _, name := range slices.Concat(j.tables, j.reads) {
		r.Tables = append(r.Tables, report.Table{Name: name})
	}
	request.Report, request.Since = must(json.Marshal(r)), size
	if !j.older {
		request.Kept = must(eraser{}.Keep(context.Background(), request.Report))
	}
}

// checkReports finds each block's report, whole unless an erasure reaches it that was sealed after its audit began.
func (s *schedule) checkReports() {
	ctx, book := context.Background(), s.ledger(s.state)
	proof := must(book.Verify(ctx, ""))
	if len(proof.Faults)+len(proof.Unkept) > 0 {
		s.failf("verify finds %v, and no kept record of %v", proof.Faults, proof.Unkept)
	}
	for _, block := range proof.Blocks {
		r, err := book.ReportOf(ctx, block)
		if r == nil {
			s.failf("block %d has no report: %v", block.Number, err)
			continue
		}
		reached := slices.ContainsFunc(proof.Blocks[r.ExactUndoOf:], func(later *ledger.Block) bool {
			return later.Erasure && slices.ContainsFunc(r.Tables, func(t report.Table) bool { return later.Table(t.Name) != nil })
		})
		if r.Erased != reached || r.Erased == (len(r.Notes) > 0) {
			s.failf("block %d: an erasure reaches it: %v; its report is %+v", block.Number, reached, r)
		}
		if reached {
			s.seen["erased report"]++
		}
	}
}

// calm returns a schedule without faults.
func calm(t *testing.T) *schedule {
	s := newSchedule(0, must(signingtest.NewSigner()), map[string]int{}, t.TempDir())
	s.jobs, s.faultRate = nil, 0
	t.Cleanup(func() {
		if err := errors.Join(s.faults...); err != nil {
			t.Error(err)
		}
	})
	return s
}

// try publishes a job with no scheduler, so requests may overlap.
func (s *schedule) try(j job, state store.Store) error {
	p := s.publisher(&process{w: s.world, fuse: -1, alone: true})
	p.State, p.Ledger = state, s.ledger(state)
	if _, err := p.Settle(context.Background(), publish.Scope{Branch: j.name}); err != nil {
		return err
	}
	request := s.request(j)
	if len(request.Changes) == 0 {
		return nil
	}
	_, err := p.Publish(context.Background(), request)
	return err
}

func (s *schedule) land(jobs ...job) {
	for _, j := range jobs {
		if err := s.try(j, s.state); err != nil {
			s.failf("%s: %w", j.name, err)
		}
	}
}

// reportReads counts the reads of whole reports.
type reportReads struct {
	store.Store
	count *int
}

func (s reportReads) Get(ctx context.Context, key string) ([]byte, error) {
	if strings.HasPrefix(key, ledger.ReportsFolder) {
		*s.count++
	}
	return s.Store.Get(ctx, key)
}

func TestAnErasureReadsOnlyWhatWasSealedSinceTheLast(t *testing.T) {
	s := calm(t)
	forget := func(name, table string) (reads int) {
		if err := s.try(job{name: name, tables: []string{table}, erasure: true}, reportReads{s.state, &reads}); err != nil {
			t.Fatal(err)
		}
		s.checkReports()
		return reads
	}
	var reads []int
	for week := range 4 {
		for day, table := range allTables() {
			s.land(job{name: fmt.Sprint("load", week, day), tables: []string{table}, older: week == 0})
		}
		reads = append(reads, forget(fmt.Sprint("forget", week), "db.a"))
	}
	// Three loads, its own block and the last erasure's. The first erasure of another table reads all 17.
	if reads = append(reads, forget("other", "db.b")); !slices.Equal(reads, []int{4, 5, 5, 5, 17}) {
		t.Errorf("the erasures read %v reports", reads)
	}
}

func TestTheGateVouchesOnlyForWhatItSealed(t *testing.T) {
	s, ctx, a := calm(t), t.Context(), []string{"db.a"}
	s.land(job{name: "sound", tables: a, older: true}, job{name: "altered", tables: a, older: true},
		job{name: "deleted", tables: a, older: true}, job{name: "other", tables: a, older: true}, job{name: "new", tables: a})
	book := s.ledger(s.state)
	key := func(folder, hash, ending string) string { return folder + strings.TrimPrefix(hash, "sha256:") + ending }
	block := func(number int64) *ledger.Block { return must(book.Block(ctx, number)) }
	put := func(key string, data []byte) {
		if err := s.state.Put(ctx, key, data); err != nil {
			t.Fatal(err)
		}
	}
	put(key("reports/", block(2).Report, ".json"), []byte(`{"branch":"forged"}`))
	if err := book.EraseReport(ctx, block(3).Report); err != nil {
		t.Fatal(err)
	}
	s.land(job{name: "forget", tables: a, erasure: true})

	var kept []string
	for number := range int64(6) {
		if r := must(book.ReportOf(ctx, block(number+1))); r != nil && r.Erased {
			kept = append(kept, r.Branch)
		}
	}
	if !slices.Equal(kept, []string{"sound", "other", "new", "forget"}) || len(must(s.state.List(ctx, "reports/"))) > 0 {
		t.Errorf("the records of %v were kept", kept)
	}
	if len(s.warnings) != 1 || !strings.Contains(s.warnings[0], "Block 2: its report was altered") {
		t.Errorf("the warnings are %q", s.warnings)
	}
	if proof := must(book.Verify(ctx, "")); len(proof.Faults) > 0 || !slices.Equal(proof.Unkept, []int64{2, 3}) {
		t.Errorf("verify finds %+v", proof)
	}

	vouched, sealed := key("kept/", block(1).Report, ".signed.json"), key("kept/", block(5).Kept, ".json")
	put(key("kept/", block(4).Report, ".signed.json"), must(s.state.Get(ctx, vouched)))
	put(vouched, bytes.Replace(must(s.state.Get(ctx, vouched)), []byte("sound"), []byte("found"), 1))
	put(sealed, bytes.Replace(must(s.state.Get(ctx, sealed)), []byte("new"), []byte("now"), 1))
	if err := s.state.Delete(ctx, key("kept/", block(6).Kept, ".json")); err != nil {
		t.Fatal(err)
	}
	proof := must(book.Verify(ctx, ""))
	var faulty []int64
	for _, fault := range proof.Faults {
		faulty = append(faulty, fault.Block)
		if _, err := book.ReportOf(ctx, block(fault.Block)); !errors.Is(err, ledger.ErrReportAltered) {
			t.Errorf("reading block %d gives %v", fault.Block, err)
		}
	}
	if !slices.Equal(faulty, []int64{1, 4, 5}) || !slices.Equal(proof.Unkept, []int64{2, 3, 6}) {
		t.Errorf("verify finds %v, and no kept record of %v", proof.Faults, proof.Unkept)
	}
}

func TestAnErasureMakesALostRecordAgainOrSaysThatItCannot(t *testing.T) {
	s, ctx, a := calm(t), t.Context(), []string{"db.a"}
	s.land(job{name: "lost", tables: a}, job{name: "altered", tables: a})
	otherwise := s.request(job{name: "otherwise", tables: a})
	otherwise.Kept = []byte(`{"branch":"as another config made it"}`)
	must(s.publisher(&process{w: s.world, fuse: -1, alone: true}).Publish(ctx, otherwise))
	book := s.ledger(s.state)
	key := func(number int64) string {
		return "kept/" + strings.TrimPrefix(must(book.Block(ctx, number)).Kept, "sha256:") + ".json"
	}
	if err := errors.Join(s.state.Delete(ctx, key(1)), s.state.Put(ctx, key(2), []byte("{}")), s.state.Delete(ctx, key(3))); err != nil {
		t.Fatal(err)
	}
	s.land(job{name: "forget", tables: a, erasure: true})
	if proof := must(book.Verify(ctx, "")); len(proof.Faults) > 0 || !slices.Equal(proof.Unkept, []int64{3}) {
		t.Errorf("verify finds %v, and no kept record of %v", proof.Faults, proof.Unkept)
	}
	if len(s.warnings) != 1 || !strings.Contains(s.warnings[0], "The kept record of block 3 is missing") {
		t.Errorf("the warnings are %q", s.warnings)
	}
}

func TestAnErasureOutlastsTheFailureOfAnyOneRequest(t *testing.T) {
	forget := job{name: "forget", tables: []string{"db.a"}, erasure: true}
	for at, reached := int64(1), true; reached; at++ {
		s := calm(t)
		s.land(job{name: "older", tables: []string{"db.a"}, older: true}, job{name: "joined", tables: []string{"db.b"}, reads: []string{"db.a"}},
			job{name: "apart", tables: []string{"db.c"}})
		faulty := &ledgertest.Faulty{Store: s.state, From: at, To: at}
		if s.try(forget, faulty) != nil {
			s.land(forget)
		}
		s.checkReports()
		if left := must(s.state.List(t.Context(), "intents/")); len(left) > 0 || s.seen["erased report"] != 3 {
			t.Fatalf("request %d failed: %v are left, and %d reports were erased", at, left, s.seen["erased report"])
		}
		reached = faulty.Failed()
	}
}
