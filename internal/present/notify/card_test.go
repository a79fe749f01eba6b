package notify

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/report"
)

func overLimit(branch string) *report.Report {
	return &report.Report{
		Branch: branch, Verdict: report.NeedsApproval, Digest: "sha256:0123456789abcdef", ChangeDigest: "sha256:c1",
		Tables: []report.Table{{Name: "sales.orders", Changed: true, RowsAdded: 120}, {Name: "sales.products"}},
		KPIs: []report.KPI{
			{Name: "still", Format: "number", Move: report.Move{Baseline: new("1"), Branch: new("1"), Delta: new("0")}},
			{Name: "revenue", Format: "number", MaxChange: new("8.5"),
				Move: report.Move{Baseline: new("100"), Branch: new("109"), Delta: new("9"), DeltaPct: new("9")}},
		},
		Gates: []report.Gate{{Name: "blast_radius", Findings: []report.Finding{{
			ID: "f1", Kind: report.KindApprove, KPI: "revenue", Role: "executive", Count: 2, Message: "revenue moves 9%",
			Sample: &report.Sample{Columns: []string{"note"}, Rows: [][]*string{{new("a sample cell")}}},
		}}}},
	}
}

func card(t *testing.T, r *report.Report) Card {
	t.Helper()
	c, ok := FromReport(r, "etl", "https://gate.example.com")
	if !ok {
		t.Fatal("the report has no card")
	}
	return c
}

func TestEachOutcomeHasItsEvent(t *testing.T) {
	for _, tc := range []struct {
		branch  string
		verdict report.Status
		block   *int64
		undoes  int64
		want    Event
	}{
		{"etl/1", report.NeedsApproval, nil, 0, ApprovalNeeded},
		{"etl/1", report.Blocked, nil, 0, Blocked},
		{"etl/1", report.Pass, new(int64(4)), 0, Published},
		{"rollback/4", report.NeedsApproval, nil, 0, ApprovalNeeded},
		{"rollback/4", report.Pass, new(int64(5)), 4, RolledBack},
		{"rollback/4", report.Pass, new(int64(5)), 0, Published},
		{"rollback/fix", report.Pass, new(int64(5)), 0, Published},
		{"etl/1", report.Pass, nil, 0, ""},
	} {
		c, ok := FromReport(&report.Report{Branch: tc.branch, Verdict: tc.verdict, Block: tc.block, Undoes: tc.undoes}, "", "")
		if c.Event != tc.want || ok != (tc.want != "") {
			t.Errorf("%s, %s: got %q, want %q", tc.branch, tc.verdict, c.Event, tc.want)
		}
	}
}

func TestCardCountsAChangedRowOnce(t *testing.T) {
	r := overLimit("fix")
	r.Tables[0].RowsRemoved, r.Tables[0].RowsChanged = 40, new(int64(38))
	if got := fmt.Sprint(card(t, r).Tables); got != "[sales.orders: 82 rows added, 38 changed, 2 deleted]" {
		t.Errorf("got %s", got)
	}
}

func TestCardSaysWhatMovedAndWhoMustSign(t *testing.T) {
	text := fmt.Sprint(card(t, overLimit("etl/a&b")))
	for _, want := range []string{"needs 2 of role executive", "revenue: 100 → 109", "limit ±8.5%",
		"sales.orders: 120 rows added", "https://gate.example.com/review?branch=etl%2Fa%26b"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %s", want, text)
		}
	}
	for _, unwanted := range []string{"a sample cell", "still", "sales.products"} {
		if strings.Contains(text, unwanted) {
			t.Errorf("%q is in %s", unwanted, text)
		}
	}
}

func TestLargestCardFitsEveryService(t *testing.T) {
	for _, filler := range []string{`"`, "<", "界", "\x01", "😀", "\xff"} {
		long := strings.Repeat(filler, 5000)
		r := overLimit(long)
		for i := range 200 {
			r.Tables = append(r.Tables, report.Table{Name: long, Changed: true})
			r.KPIs = append(r.KPIs, report.KPI{Name: long, Move: report.Move{Branch: new("1")}})
			r.Gates[0].Findings = append(r.Gates[0].Findings, report.Finding{ID: fmt.Sprint(i), Kind: report.KindDeny, Message: long})
		}
		c, _ := FromReport(r, long, "https://gate.example.com")
		for _, kind := range []string{"slack", "teams", "feishu", "webhook"} {
			f := newFake(t, kind)
			if e := newRig(t, f).deliver(c); e.State != Sent || len(f.cards()) != 1 {
				t.Errorf("%s, filled with %q: %s %s", kind, filler, e.State, e.Error)
			}
		}
	}
}

func TestTextFromTheLakeIsNeverMarkup(t *testing.T) {
	const markup = `<!channel> [x](https://example.org) <at id=all></at>`
	r := overLimit(markup)
	r.Gates[0].Findings[0].Message = markup
	r.Tables[0].Name = markup
	for kind, isPlain := range map[string]func(object) bool{
		"slack":  func(o object) bool { return o["type"] == "plain_text" },
		"teams":  func(o object) bool { return o["type"] == "TextRun" },
		"feishu": func(o object) bool { return o["tag"] == "plain_text" },
	} {
		f := newFake(t, kind)
		newRig(t, f).deliver(card(t, r))
		seen := 0
		walk(f.cards()[0], func(o object) {
			for _, v := range o {
				if text, _ := v.(string); strings.Contains(text, "<!channel>") {
					seen++
					if !isPlain(o) {
						t.Errorf("%s reads markup in %v", kind, o)
					}
				}
			}
		})
		if seen != 3 {
			t.Errorf("%s shows the text %d times, want it in the title, the finding and the table", kind, seen)
		}
	}
}

func TestEveryKeywordOfFeishusTestCardIsInARealCardsTitle(t *testing.T) {
	sent := func(c Card) object {
		f := newFake(t, "feishu")
		newRig(t, f).deliver(c)
		return f.cards()[0]["card"].(object)
	}
	title := sent(card(t, overLimit("etl/1")))["header"].(object)["title"].(object)["content"].(string)
	texts := 0
	walk(sent(Card{Event: Test, Title: "A test card", Link: "https://gate.example.com", Key: "k"}), func(o object) {
		if text, ok := o["content"].(string); ok {
			texts++
			if !strings.Contains(title, text) {
				t.Errorf("the keyword %q passes the test card, and is not in the title %q", text, title)
			}
		}
	})
	if texts == 0 || !strings.Contains(title, "Approval needed: etl/1") {
		t.Errorf("the test card has %d texts, and the real one the title %q", texts, title)
	}
}

func TestWebhookSignatureMatchesTheStandardsVector(t *testing.T) {
	got, err := webhookSignature("whsec_"+"MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", []byte(`{"test": 2432232314}`))
	if want := "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="; err != nil || got != want {
		t.Fatalf("got %s, %v; want %s", got, err, want)
	}
}

func TestCardOpensWithWhoMustSignOrWhoRejected(t *testing.T) {
	r := &report.Report{Branch: "etl/q4", Verdict: report.NeedsApproval, Gates: []report.Gate{{Findings: []report.Finding{
		{Kind: report.KindApprove, Role: "executive", Count: 2, CanSign: []string{"cfo", "coo"}},
		{Kind: report.KindApprove, Role: "finance", Count: 1, CanSign: []string{"cfo"}},
	}}}}
	if c, _ := FromReport(r, "", ""); c.sections()[0].text() != "cfo and coo must both sign." {
		t.Errorf("%+v", c)
	}
	r.Verdict, r.Approvals = report.Blocked, []report.Approval{{Signer: "cfo", Rejected: true, Counts: true, Reason: "Not agreed"}}
	c, _ := FromReport(r, "", "")
	if c.Event != Blocked || c.Title != "Rejected: etl/q4" || !strings.HasPrefix(c.sections()[0].text(), "Rejected by cfo: “Not agreed”\nIt can't be published unless cfo approves") {
		t.Errorf("%+v", c)
	}
}
