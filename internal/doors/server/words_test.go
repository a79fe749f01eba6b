package server

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/wapgate/wapgate/fixtures"
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// unplain matches backticks, digests and ids, commands and flags, JSON, and jargon.
var unplain = regexp.MustCompile("`" + `|sha256|wgk1_|\b[0-9a-f]{12,}\b|wapgate (approve|publish|diff|waive|lease|verify|rollback|branch|key|doctor|notify)|\s--[a-z]|\{"|\\u00` +
	`|(?i)\b(2pc|abac|hitl|blast.radius|quorum|snapshots?|rebased?|void)\b`)

// readable returns a page's text, but for what is hidden or folded away. The folds with these ids are opened.
func readable(t *testing.T, page string, opened ...string) string {
	t.Helper()
	root, err := html.Parse(strings.NewReader(page))
	must(t, err)
	var text strings.Builder
	var read func(n *html.Node)
	read = func(n *html.Node) {
		attributes := map[string]string{}
		for _, a := range n.Attr {
			attributes[a.Key] = a.Val
		}
		_, hidden := attributes["hidden"]
		_, open := attributes["open"]
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
			return
		}
		if hidden || attributes["class"] == "hidden" || n.Data == "head" {
			return
		}
		folded := n.Data == "details" && !open && !slices.Contains(opened, attributes["id"])
		for child := range n.ChildNodes() {
			if !folded || child.Data == "summary" {
				read(child)
			}
		}
		if !slices.Contains([]string{"b", "bdi", "code"}, n.Data) {
			text.WriteString(" ")
		}
	}
	read(root)
	return strings.Join(strings.Fields(text.String()), " ")
}

// expectPlain fails unless a branch's page is in plain words, and says each of these.
func (r *rig) expectPlain(branch string, wants ...string) (page string) {
	r.t.Helper()
	eventually(r.t, "the audit of "+branch, func() bool {
		page = r.call("cfo", "GET "+view.ReviewPath(branch), "").text
		return !strings.Contains(page, `http-equiv="refresh"`)
	})
	text := readable(r.t, page, "void", "signing")
	if found := unplain.FindAllString(text, -1); found != nil {
		r.t.Errorf("%s shows %q in: %s", branch, found, text)
	}
	for _, want := range wants {
		if !strings.Contains(text, want) {
			r.t.Errorf("%s doesn't say %q in: %s", branch, want, text)
		}
	}
	return page
}

func TestEveryReviewPageIsInPlainWords(t *testing.T) {
	testenv.Sweep(t)
	r := &rig{Shop: oddCases(t), t: t, log: &logBuffer{}}
	r.start()
	for branch, wants := range map[string][]string{
		"passes":      {"Pass This change is ready to publish.", "No signature is needed."},
		"empty":       {"This branch changes nothing"},
		"held":        {"cfo and coo must both sign. Why it is held Revenue moves from $1,010", "sales.scratch has the branch"},
		"anonymous":   {"Part of this change has no known author"},
		"own-work":    {"lacks 2 signatures, and only cfo can sign for it", "coo is an author of the branch"},
		"behind":      {"cfo and coo must both sign.", "Main has changed since this branch began", "Main has moved since it was signed."},
		"rejected":    {"Rejected Rejected by cfo: “Order 10 was cancelled” It can't be published unless cfo approves after all", "KPI limits Needs approval"},
		"halted":      {"Rejected by coo: “Not this week”", "KPI limits Pass"},
		"frozen":      {"Why it is blocked The books are closed: see close.md.", "Ask in #close."},
		"waived":      {"A failed check was waived by cfo.", "a refund"},
		"waived-once": {"Blocked", "A waiver doesn't count: the branch or its rules have changed since it was signed."},
		"new-column":  {"has 1 warning. Warnings from the checks The optional column sales.orders.note (string) is added."},
		"new-table":   {"crm.leads This is its first load."},
		"segment":     {"Headcount for team “R&D” moves from 1 to 3"},
		"leased":      {"etl writes 1 unmasked value to crm.people.email under a lease."},
		"unleased":    {"Blocked", "There is a lease, but it is for another person, etl."},
		"two-keys":    {"crm.people.email gets tokens made under another mask key than its other tokens, so one person would count as two."},
		"conflict":    {"The branch conflicts with main", "has to write it again"},
		"unreadable":  {"This branch couldn't be checked"},
	} {
		r.expectPlain(branch, wants...)
	}

	page := r.expectPlain("half", "coo must still sign.", "cfo approved, even if main moves: “Checked with sales”", "coo approved The branch or its rules have changed")
	if text := readable(t, page); strings.Contains(text, "coo approved") || !strings.Contains(text, "1 signature that doesn't count") {
		t.Errorf("the void signature is not folded away: %s", text)
	}
	if text := readable(t, page, "particulars"); !strings.Contains(text, r.digest("half").(string)) {
		t.Errorf("an auditor can't find the digest in: %s", text)
	}
}

func TestSlowEveryPageOfTheDemoIsInPlainWords(t *testing.T) {
	testenv.Slow(t)
	demo, err := fixtures.Retail(t.Context(), t.TempDir())
	must(t, err)
	r := &rig{Shop: &servetest.Shop{Path: demo.Config()}, t: t, log: &logBuffer{}}
	r.start()
	for branch, want := range map[string]string{
		fixtures.Clean:          "This change is ready to publish.",
		fixtures.BadRatio:       "Why it is blocked sales.daily_margin.margin_pct isn't margin / revenue",
		fixtures.BadABAC:        "Why it is blocked sales.members.email is restricted (pii), and the branch writes 12 unmasked values",
		fixtures.BadBlastRadius: "Revenue for region “south” moves from $523,230",
		fixtures.BadHITL:        "cfo must sign. Why it is held The branch deletes 146 rows of sales.orders.",
		fixtures.BadAnomaly:     "coo must sign. Why it is held ops.inventory, 2025-09-30: warehouse has a new value",
		fixtures.Simulation:     "cfo and coo must both sign. Why it is held Revenue moves from $4,922,292",
	} {
		r.expectPlain(branch, want)
	}
}
