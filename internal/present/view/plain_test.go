package view

import (
	"testing"

	"github.com/wapgate/wapgate/internal/report"
)

func TestOnlyWapgatesOwnAdviceIsReworded(t *testing.T) {
	const owners = "See `wapgate diff`. If that is meant, have the owner, `finance`, run `wapgate approve`."
	for _, tc := range []struct{ gate, file, next, want string }{
		{"hitl", "", owners, "If that is meant, the table's owner, finance, can approve it."},
		{"hitl", "mine.rego", owners, "See wapgate diff. If that is meant, have the owner, finance, run wapgate approve."},
		{"mine", "", owners, "See wapgate diff. If that is meant, have the owner, finance, run wapgate approve."},
		{"mine", "", "An odd ` stays.", "An odd ` stays."},
		{"abac", "", "Put the tag back, or have `security` run `wapgate approve`.", "Put the tag back, or have security approve its removal."},
		{"blast_radius", "", "Check that it went to a.b and not to main; `wapgate verify` lists commits on main.", "Check that it went to a.b and not to main."},
	} {
		f := report.Finding{Kind: report.KindDeny, Next: tc.next}
		if tc.file != "" {
			f.Place = &report.Place{File: tc.file}
		}
		v := Of(&report.Report{Gates: []report.Gate{{Name: tc.gate, Findings: []report.Finding{f}}}}, Full)
		if got := v.Gates[0].Findings[0]; got.PlainStep.String() != tc.want || got.NextStep != tc.next {
			t.Errorf("%s: got %q", tc.gate, got.PlainStep)
		}
	}
}

func TestRemarksLoseTheirIdsCommandsAndJSON(t *testing.T) {
	for recorded, want := range map[string]string{
		"Block 9 rolled that publish back. To restore it, run `wapgate rollback 9`.":                                                                             "Block 9 rolled that publish back.",
		"Sample rows are unmasked under the lease 5d1e0a77c0ffee12.":                                                                                             "Sample rows are unmasked under a lease.",
		`The cache was not cleared: 403: {"error": "denied"}.`:                                                                                                   "The cache was not cleared: 403.",
		"sales.orders has the branch":                                                                                                                            "sales.orders has the branch.",
		"a card for ops was not sent: 404; mend the channel, then run `wapgate notify send`":                                                                     "A message to ops was not sent; it is held until the channel is mended.",
		"waiver 0a1b2c3d4e5f6071 of finding 3fa9c2d0e1f2 doesn't count: expired at 2025-10-01T07:30:00Z":                                                         "A waiver doesn't count: it expired on 2025-10-01 at 07:30 UTC.",
		"waiver 0a1b2c3d4e5f6071 of finding 3fa9c2d0e1f2 doesn't count: main has moved, and finding 3fa9c2d0e1f2 (hitl/rows_removed) is new since it was signed": "A waiver doesn't count: main has moved, and a finding is new since it was signed.",
	} {
		if got := Remark(recorded).String(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestWhyABranchIsHeldAndItsLargestMove(t *testing.T) {
	moved := func(name, title, pct string) report.KPI {
		return report.KPI{Name: name, Title: title, Move: report.Move{Delta: &pct, DeltaPct: &pct}}
	}
	past := func(kpi, pct string) report.Finding {
		return report.Finding{Kind: report.KindApprove, Rule: "max_change", KPI: kpi, Message: kpi + " moves " + pct + "%.", Magnitude: &pct}
	}
	r := &report.Report{
		KPIs:  []report.KPI{moved("rev", "Revenue", "12"), moved("margin", "Margin", "-40"), moved("users", "", "0")},
		Gates: []report.Gate{{Name: "blast_radius", Findings: []report.Finding{past("rev", "12"), past("margin", "-40")}}},
	}
	report.Decide(r)
	if v := Of(r, Full); v.Why() != "Margin moves -40%. (And 1 more reason.)" || v.LargestMove().Name != "Margin" {
		t.Errorf("%q, %q", v.Why(), v.LargestMove().Name)
	}
	if v := Of(&report.Report{Verdict: report.Pass, KPIs: r.KPIs[2:]}, Full); v.Why() != "" || v.LargestMove() != nil {
		t.Errorf("%q, %v", v.Why(), v.LargestMove())
	}
}
