package view_test

import (
	"strings"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

func TestASummaryLapsesWithTheFirstSignatureThatCounts(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2026, 3, n, 0, 0, 0, 0, time.UTC) }
	waived := report.Finding{Kind: report.KindDeny, Waiver: &report.Waiver{Expires: day(2)}}
	r := &report.Report{
		Tables:    []report.Table{{Changed: true}},
		Gates:     []report.Gate{{Name: "expectations", Findings: []report.Finding{waived}}},
		Approvals: []report.Approval{{Expires: day(1), Why: "void"}, {Expires: day(3), Counts: true}},
	}
	report.Decide(r)
	if s := view.SummaryOf(r); s.Verdict != view.Ready || !s.Lapses.Equal(day(2)) {
		t.Fatalf("got %+v", s)
	}
}

func TestASummaryKeepsLittleOfALongMessageAndAwaitsNobodyForABlockedBranch(t *testing.T) {
	r := &report.Report{Gates: []report.Gate{{Name: "own", Findings: []report.Finding{
		{Kind: report.KindDeny, Message: strings.Repeat("é", 100_000)},
		{Kind: report.KindApprove, Role: "finance", CanSign: []string{"cfo"}},
	}}}}
	report.Decide(r)
	if s := view.SummaryOf(r); s.Verdict != view.IsBlocked || s.Detail != strings.Repeat("é", 400)+"…" || len(s.Awaited) > 0 {
		t.Fatalf("got %+.500v", s)
	}
}
