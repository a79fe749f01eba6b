package cases

import (
	"errors"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

func (o *office) reject(person, branch string) {
	o.t.Helper()
	_, err := o.e.Approve(o.t.Context(), branch, o.keys[person], engine.ApproveOptions{Reject: true, Reason: "the feed ran twice"})
	must(o.t, err)
}

func (o *office) receipt(branch string) string {
	o.t.Helper()
	receipt, err := o.e.Receipt(o.t.Context(), o.audit(branch))
	must(o.t, err)
	return receipt
}

func (o *office) wantVerdict(branch string, want engine.Status) {
	o.t.Helper()
	if r := o.audit(branch); r.Verdict != want {
		o.t.Errorf("want %s, got %s", want, asJSON(r))
	}
}

func TestARejectionOutlastsColumnsThatOthersAdd(t *testing.T) {
	for name, add := range map[string]func(o *office){
		"on the table":                          func(o *office) { o.orders.AddColumns("note string") },
		"on a table that the branch only names": func(o *office) { o.items.AddColumns("note string") },
		"by another publish": func(o *office) {
			o.orders.Branch("wider").Staging("note string").Append(row{5, "new"})
			o.publish("wider", 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOffice(t, ownedTables)
			o.create("b")
			o.orders.Branch("b").As("etl").Append(row{2})
			o.reject("cfo", "b")
			add(o)
			o.wantVerdict("b", engine.Blocked)
			o.sign("cfo", "b")
			o.wantVerdict("b", engine.Pass)
		})
	}
}

func TestARejectionEndsWithTheBranchsOwnChange(t *testing.T) {
	for name, edit := range map[string]func(o *office){
		"new rows":        func(o *office) { o.orders.Branch("b").Append(row{3}) },
		"a staged column": func(o *office) { o.orders.Branch("b").Staging("note string").CommitFiles(nil, nil) },
		"other rules":     func(o *office) { o.configure(ownedTables + "gates: {hitl: off}\n") },
	} {
		t.Run(name, func(t *testing.T) {
			o := newOffice(t, ownedTables)
			o.orders.Branch("b").As("etl").Append(row{2})
			o.reject("cfo", "b")
			edit(o)
			o.wantVerdict("b", engine.Pass)
		})
	}
}

func TestNobodySignsOrPublishesAPropertyThatWasStagedAfterTheyLooked(t *testing.T) {
	o := newOffice(t, ownedTables)
	o.orders.Branch("b").As("etl").Delete(laketest.Where("id", 1))
	o.items.Branch("b").As("etl").Append(row{2})
	terms := engine.ApproveOptions{Receipt: o.receipt("b"), AllowRebase: true}
	_, err := o.e.Approve(t.Context(), "b", o.keys["cfo"], terms)
	must(t, err)
	o.wantVerdict("b", engine.Pass)

	o.items.Branch("b").As("etl").With("wapgate.staged-schema", `{"version":2,"properties":{"gc.enabled":{"after":"false"}}}`).CommitFiles(nil, nil)
	o.wantVerdict("b", engine.NeedsApproval)
	if _, err := o.e.Approve(t.Context(), "b", o.keys["cfo"], terms); !errors.Is(err, engine.ErrAuditChanged) {
		t.Errorf("approving gave %v", err)
	}

	t.Log("An approval of what is staged outlasts a rebase, and the old receipt still publishes nothing.")
	_, err = o.e.Approve(t.Context(), "b", o.keys["cfo"], engine.ApproveOptions{AllowRebase: true})
	must(t, err)
	o.items.Main().Append(row{7})
	_, err = o.e.Rebase(t.Context(), "b")
	must(t, err)
	if _, err := o.e.Publish(t.Context(), "b", engine.PublishOptions{Receipt: terms.Receipt, Rebase: true}); !errors.Is(err, engine.ErrAuditChanged) {
		t.Fatalf("publishing gave %v", err)
	}
	o.publish("b", 1)
}

func TestAReceiptPublishesOnANewerMainOnlyWithRebase(t *testing.T) {
	o := newOffice(t, ownedTables)
	o.orders.Branch("b").As("etl").Append(row{2})
	opts := engine.PublishOptions{Receipt: o.receipt("b")}
	o.orders.Main().Append(row{7})
	_, err := o.e.Rebase(t.Context(), "b")
	must(t, err)
	if _, err := o.e.Publish(t.Context(), "b", opts); !errors.Is(err, engine.ErrAuditChanged) {
		t.Fatalf("got %v", err)
	}
	opts.Rebase = true
	if r, err := o.e.Publish(t.Context(), "b", opts); err != nil || r.Block == nil {
		t.Errorf("got %v and %s", err, asJSON(r))
	}
}
