// Package notify tells chat channels and webhooks what happened to a branch.
// A report becomes a Card, which waits in an Outbox until its receiver has
// taken it. Each service is one file.
package notify

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

// Event is what a card announces.
type Event string

// The events. Test goes to every channel, whatever it subscribes to.
const (
	ApprovalNeeded Event = "approval_needed"
	Blocked        Event = "blocked"
	Published      Event = "published"
	RolledBack     Event = "rolled_back"
	Test           Event = "test"
)

// These bounds keep the largest card inside every service's size limit, even
// when JSON's escapes double its text.
const (
	maxLineBytes = 300
	maxLines     = 6
	maxLinkBytes = 1000
)

// Card is a short summary of a report, as plain text. It holds no sample row.
type Card struct {
	Event  Event  `json:"event"`
	Title  string `json:"title"`
	Branch string `json:"branch"`
	Digest string `json:"digest,omitempty"`
	Block  *int64 `json:"block,omitempty"`
	Actor  string `json:"actor,omitempty"`
	// Decision says who must sign, or who rejected the change and what can lift that.
	Decision []string `json:"decision,omitempty"`
	Findings []string `json:"findings,omitempty"`
	KPIs     []string `json:"kpis,omitempty"`
	Tables   []string `json:"tables,omitempty"`
	Link     string   `json:"link,omitempty"`
	// Key is the same for two cards that bring the same news.
	Key string `json:"key"`
}

// FromReport returns the card for a report, or false if the report is a pass
// that published nothing. serverURL may be empty.
func FromReport(r *report.Report, actor, serverURL string) (Card, bool) {
	c := Card{Branch: line(r.Branch), Digest: r.Digest, Block: r.Block, Actor: line(actor)}
	path := view.ReviewPath(r.Branch)
	v := view.Of(r, view.Full)
	switch {
	case r.Block != nil && r.Undoes > 0:
		c.Event, c.Title = RolledBack, fmt.Sprintf("Rolled back block %d, sealed as block %d", r.Undoes, *r.Block)
	case r.Block != nil:
		c.Event, c.Title = Published, fmt.Sprintf("Published as block %d: %s", *r.Block, r.Branch)
	case r.Verdict == report.Blocked:
		c.Event, c.Title = Blocked, view.Label(v.Outcome())+": "+r.Branch
	case r.Verdict == report.NeedsApproval:
		c.Event, c.Title = ApprovalNeeded, "Approval needed: "+r.Branch
	default:
		return Card{}, false
	}
	c.Title = line(c.Title)
	news := []string{string(c.Event), r.Branch}
	findings, ids := findingLines(v)
	if r.Block != nil {
		path = view.BlockPath(*r.Block)
		news = append(news, fmt.Sprint(*r.Block), r.Digest)
	} else {
		// The change's digest, so that a busy main doesn't make the news new.
		news = append(append(news, cmp.Or(r.ChangeDigest, r.Digest)), ids...)
	}
	c.Key = hash(news...)
	c.Decision = few(decisionLines(v))
	c.Findings, c.KPIs, c.Tables = few(findings), few(kpiLines(v)), few(tableLines(v))
	if serverURL != "" && len(serverURL+path) <= maxLinkBytes {
		c.Link = serverURL + path
	}
	return c, true
}

func decisionLines(v *view.Report) (lines []string) {
	for _, a := range v.Rejections {
		lines = append(lines, view.Rejection(a))
	}
	if next := cmp.Or(v.Lift(), v.WhoMustSign()); next != "" {
		lines = append(lines, next)
	}
	return lines
}

// findingLines lists what stops the branch, denials first, and those findings' ids.
func findingLines(v *view.Report) (lines, ids []string) {
	for _, status := range []report.Status{report.Blocked, report.NeedsApproval} {
		for _, g := range v.Gates {
			for _, f := range g.Findings {
				if f.State != status {
					continue
				}
				who := ""
				if status == report.NeedsApproval {
					who = fmt.Sprintf(" (needs %d of role %s)", max(f.Count, 1), f.Role)
				}
				lines, ids = append(lines, g.Name+who+": "+f.Message), append(ids, f.ID)
			}
		}
	}
	slices.Sort(ids)
	return lines, ids
}

// kpiLines lists the KPIs that moved, those with a finding first.
func kpiLines(v *view.Report) []string {
	flagged := map[string]bool{}
	for _, g := range v.Gates {
		for _, f := range g.Findings {
			flagged[f.KPI] = true
		}
	}
	var first, rest []string
	for _, k := range v.KPIs {
		if !k.Moved() {
			continue
		}
		text := fmt.Sprintf("%s: %s → %s, %s", k.Name, k.Baseline(), k.Branch(), k.Variance())
		if k.Past() {
			text += ", past its limit " + k.LimitText("±")
		} else if k.Limited() {
			text += ", limit " + k.LimitText("±")
		}
		if excuse := k.Excuse(); excuse != "" {
			text += ", but " + excuse
		}
		if flagged[k.Key] {
			first = append(first, text)
		} else {
			rest = append(rest, text)
		}
	}
	return append(first, rest...)
}

// tableLines counts a changed row once, as the report's own table does.
func tableLines(v *view.Report) (lines []string) {
	for _, t := range v.Changed {
		rows := view.RowsOf(t)
		text := fmt.Sprintf("%s: %d rows added, %d removed", t.Name, rows.Added, rows.Deleted)
		if rows.Changed > 0 {
			text = fmt.Sprintf("%s: %d rows added, %d changed, %d deleted", t.Name, rows.Added, rows.Changed, rows.Deleted)
		}
		lines = append(lines, text)
	}
	return lines
}

func few(lines []string) []string {
	if len(lines) > maxLines {
		lines = append(lines[:maxLines-1:maxLines-1], fmt.Sprintf("and %d more", len(lines)-maxLines+1))
	}
	for i := range lines {
		lines[i] = line(lines[i])
	}
	return lines
}

// line makes text from the lake one bounded line that can't reorder its neighbours.
func line(text string) string {
	return clip(strings.Map(func(r rune) rune {
		if view.IsControl(r) {
			return ' '
		}
		return r
	}, text), maxLineBytes)
}

func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes-len("…")], "") + "…"
}

func hash(parts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// section is a heading and its lines. Every service lays out the same sections.
type section struct {
	heading string
	lines   []string
}

func (s section) text() string { return strings.Join(s.lines, "\n") }

func (c *Card) sections() []section {
	all := []section{{"Decision", c.Decision}, {"Findings", c.Findings}, {"KPIs", c.KPIs}, {"Tables", c.Tables}}
	return slices.DeleteFunc(all, func(s section) bool { return len(s.lines) == 0 })
}

func (c *Card) footer() string {
	parts := []string{"wapgate"}
	if c.Actor != "" {
		parts = append(parts, "run by "+c.Actor)
	}
	if c.Digest != "" {
		parts = append(parts, "audit "+view.ShortDigest(c.Digest))
	}
	return strings.Join(parts, " · ")
}

func (c *Card) linkText() string {
	switch {
	case c.Event == ApprovalNeeded:
		return "Review and sign"
	case c.Block != nil:
		return "Open the ledger"
	}
	return "Open in wapgate"
}
