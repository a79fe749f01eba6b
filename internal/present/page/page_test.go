package page

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

func move(figures ...string) report.Move {
	at := func(i int) *string {
		if figures[i] == "" {
			return nil
		}
		return &figures[i]
	}
	return report.Move{Baseline: at(0), Branch: at(1), Delta: at(2), DeltaPct: at(3)}
}

func at(standing report.Standing, m report.Move) report.Move {
	m.Standing = standing
	return m
}

func viewOf(k report.KPI) view.KPI {
	return newReview(&report.Report{KPIs: []report.KPI{k}}, true).KPIs[0]
}

// drawn returns the page of a report that has one KPI.
func drawn(t *testing.T, k report.KPI) string {
	t.Helper()
	page, err := File(&report.Report{KPIs: []report.KPI{k}}, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	return page
}

func htmlOf(t *testing.T, d Document) string {
	t.Helper()
	page, err := d.HTML()
	if err != nil {
		t.Fatal(err)
	}
	return page
}

func wantIn(t *testing.T, page string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in:\n%s", want, page[strings.Index(page, "<main"):])
		}
	}
}

func TestVarianceIsDrawnAgainstItsLimit(t *testing.T) {
	// The gauge's middle is at 50%, and its limits at 22% and 78%.
	for name, tc := range map[string]struct {
		move     report.Move
		standing report.Standing
		bar      bar
	}{
		"half the limit":       {move("100", "105", "5", "5"), "inside", bar{X: "50.00%", Width: "14.00%"}},
		"on the lower limit":   {move("100", "90", "-10", "-10"), "near", bar{X: "22.00%", Width: "28.00%"}},
		"just past it":         {move("100", "111", "11", "11"), "past", bar{X: "50.00%", Width: "30.80%"}},
		"no move":              {move("100", "100", "0", "0"), "inside", bar{X: "50.00%", Width: "0.00%"}},
		"it leaves zero":       {move("0", "5", "5", ""), "past", bar{"50.00%", "47.00%", "93.00%"}},
		"every row is deleted": {move("100", "", "-100", "-100"), "past", bar{"3.00%", "47.00%", "7.00%"}},
		"it is not a number":   {move("100", "NaN", "", ""), "past", bar{"3.00%", "47.00%", "7.00%"}},
	} {
		k := report.KPI{Move: at(tc.standing, tc.move), MaxChange: new("10")}
		if got := newBar(viewOf(k).Row); got == nil || *got != tc.bar {
			t.Errorf("%s: got %+v", name, got)
		}
		wantIn(t, drawn(t, k), `<tr class="`+string(tc.standing)+`">`, string(tc.standing)+" the ±10% limit")
	}
	if row := viewOf(report.KPI{Move: move("1", "2", "1", "100")}).Row; newBar(row) != nil || limitWords(row) != "no limit" {
		t.Errorf("a KPI with no limit: %+v", row)
	}
}

func TestSmallSegmentPastItsLimitIsShown(t *testing.T) {
	k := report.KPI{MaxSegmentChange: new("30")}
	for range 20 {
		k.Segments = append(k.Segments, report.Segment{Value: new("large"), Move: at(report.Inside, move("1000", "1100", "100", "10"))})
	}
	k.Segments = append(k.Segments, report.Segment{Value: new("tiny"), Move: at(report.Past, move("1", "2", "1", "100"))})
	wantIn(t, drawn(t, k), `class="card story" open>`, `<tbody><tr class="past"><th scope="row"><bdi>tiny<`, "16 smaller moves not shown")
}

func TestNewSegmentIsPastItsLimitUnlessAllIsNew(t *testing.T) {
	k := report.KPI{MaxSegmentChange: new("30")}
	for range 20 {
		k.Segments = append(k.Segments, report.Segment{Value: new("large"), Move: at(report.Inside, move("1000", "1100", "100", "10"))})
	}
	k.Segments = append(k.Segments, report.Segment{Value: new("kiosk"), Move: at(report.Past, move("", "1", "1", ""))})
	wantIn(t, drawn(t, k), `class="card story" open>`, `<tr class="past"><th scope="row"><bdi>kiosk<`, "past the ±30% limit", "<b>new</b>")
	k.FirstLoad, k.Segments = true, k.Segments[20:]
	k.Segments[0].Standing = report.Exempt
	wantIn(t, drawn(t, k), `class="card story">`, "not held to the ±30% limit")
}

func TestPeriodThatLeavesAMedianOfZeroIsPastItsLimit(t *testing.T) {
	periods := []report.Period{{Move: move("0", "0", "0", "0")}, {Move: move("", "5", "5", ""), Median: new("0"), VsMedianStanding: report.Past}}
	if got := newTrend(viewOf(report.KPI{MaxPeriodChange: new("25"), Periods: periods})); !got.Past || got.Columns[1].Class != "past" {
		t.Errorf("%+v", got)
	}
}

func TestTrendOfOddFiguresIsStillDrawn(t *testing.T) {
	for _, figure := range []string{"0", "-5", "NaN", "Infinity", ""} {
		p := report.Period{Start: "2011-11-14", Move: move(figure, figure, "", ""), Median: new("0")}
		for _, c := range newTrend(viewOf(report.KPI{MaxPeriodChange: new("25"), Periods: []report.Period{p, p}})).Columns {
			if !regexp.MustCompile(`^(\d+\.\d\d%){2}$`).MatchString(c.Y + c.Height) {
				t.Errorf("%q is drawn at %+v", figure, c.span)
			}
		}
	}
}

func TestPublishButtonWorksOnlyOnAPass(t *testing.T) {
	button := regexp.MustCompile(`<button id="publish"[^>]*>Publish to main<.*Execute 2PC Fast-Forward Publish`)
	draw := func(r report.Report) string {
		r.Tables = []report.Table{{Changed: true}}
		return htmlOf(t, Frame{}.Review(&r, Signing{}))
	}
	for _, verdict := range []report.Status{report.Pass, report.NeedsApproval, report.Blocked, ""} {
		got := button.FindString(draw(report.Report{Verdict: verdict}))
		if got == "" || strings.Contains(got, "disabled") != (verdict != report.Pass) {
			t.Errorf("%q: %s", verdict, got)
		}
	}
	if page := draw(report.Report{Verdict: report.Pass, Block: new(int64(7))}); button.MatchString(page) || !strings.Contains(page, "<b>Block 7</b>") {
		t.Errorf("a published report doesn't show its block in place of the button:\n%s", page)
	}
}

func TestManyWarningsAreFoldedButNothingThatIsSigned(t *testing.T) {
	var g report.Gate
	for range 10 {
		g.Findings = append(g.Findings, report.Finding{Kind: report.KindWarn}, report.Finding{Kind: report.KindApprove, Role: "finance", Count: 1})
	}
	got := newReview(&report.Report{Gates: []report.Gate{g}}, true).Results[0]
	if len(got.Items) != 13 || len(got.Folded) != 7 || got.Items[9].Kind != report.KindApprove {
		t.Fatalf("%d shown, %d folded", len(got.Items), len(got.Folded))
	}
}

func TestOnlyTheFileIsDatedAndAdvisesCommands(t *testing.T) {
	held := report.Finding{Kind: report.KindApprove, Role: "security", CanSign: []string{"ciso"}, Next: "Put the tag back, or have `security` run `wapgate approve`."}
	r := &report.Report{Branch: "untag", Verdict: report.NeedsApproval, Gates: []report.Gate{{Name: "abac", Findings: []report.Finding{held}}}}
	file, err := File(r, time.Date(2025, 10, 1, 9, 30, 0, 0, time.FixedZone("", 2*3600)))
	if err != nil {
		t.Fatal(err)
	}
	wantIn(t, file, "1 Oct 2025, 07:30 UTC", "may have changed since", "run <code>wapgate approve</code>", "<code>wapgate approve untag --key KEY</code>")
	if page := htmlOf(t, Frame{}.Review(r, Signing{})); strings.Contains(page, "wapgate approve") || strings.Contains(page, "Audited on") {
		t.Error(page)
	}
}
