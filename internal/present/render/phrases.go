package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// The words that the formats share. They are plain text, yet to be escaped.

type look struct {
	word, symbol, emoji string
	tone                Tone
}

func lookOf(s report.Status) look {
	word := strings.ToLower(view.Label(s))
	looks := map[report.Status]look{
		report.Pass:          {word, "✓", "✅", Good},
		report.Warn:          {word, "!", "⚠️", Caution},
		report.NeedsApproval: {word, "?", "✍️", Caution},
		report.Off:           {word, "-", "➖", Faint},
	}
	return cmp.Or(looks[s], look{word, "✗", "⛔", Bad})
}

// explanation is all that a finding says, for formats that take one text.
func explanation(finding report.Finding) string {
	f := view.FindingOf(finding)
	lines := []string{Clean(f.Message)}
	if f.NextStep != "" {
		lines = append(lines, "Next: "+Clean(f.NextStep))
	}
	if f.Signatures != "" {
		lines = append(lines, Clean(f.Signatures))
	}
	return strings.Join(lines, "\n")
}

func approvalLine(a report.Approval) cell {
	who, tone := cmp.Or(a.Signer, "an unknown key"), Good
	text := who + " approved"
	if a.Rejected {
		text, tone = who+" rejected", Bad
	}
	if a.AllowRebase {
		text += ", allowing a rebase"
	}
	if !a.Expires.IsZero() {
		text += ", until " + view.Moment(a.Expires)
	}
	if a.Reason != "" {
		text += " (" + a.Reason + ")"
	}
	if a.UsedBy > 0 {
		return cell{text + "; " + a.Why, tone}
	}
	if !a.Counts {
		return cell{text + "; it doesn't count: " + a.Why, Faint}
	}
	return cell{text, tone}
}

func byline(v *view.Report) string {
	if len(v.Authors) == 0 {
		return ""
	}
	return ", by " + view.Series(v.Authors)
}

func cost(v *view.Report) string {
	return fmt.Sprintf("Read %s, %s", format.Plural(int64(v.Scan.FilesRead), "file"), format.Bytes(v.Scan.BytesRead))
}

func leftOut(n int, noun string) string {
	if n == 0 {
		return ""
	}
	return "and " + format.Plural(int64(n), "more "+noun) + "; --verbose lists all"
}
