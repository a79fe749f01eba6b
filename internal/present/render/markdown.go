package render

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/present/view"
)

// A document collects GitHub-flavoured Markdown. All text reaches it through escape or code.
type document struct {
	strings.Builder
	verbose bool
}

// asMarkdown puts the verdict first, as a comment is read from the top.
func asMarkdown(v *view.Report, o Options) string {
	d := &document{verbose: o.Verbose}
	d.block("## %s %s: %s", lookOf(v.Verdict).emoji, view.Label(v.State), code(v.Branch)+escape(byline(v)))
	d.block("%s", escape(strings.TrimSpace(v.Sentence+" "+v.WhoMustSign())))
	if command := v.NextCommand(); command != "" {
		d.block("Next: %s", code(command))
	}
	d.grid("", matrixGrid(v))
	d.definitions(v)
	d.grid("", tablesGrid(v))
	for _, g := range setAsideGrids(v) {
		d.grid("", g)
	}
	d.gates(v.Gates)
	d.asides(v)
	if grids := detailGrids(v); len(grids) > 0 {
		tag := "<details>"
		if slices.ContainsFunc(grids, grid.pastLimit) {
			tag = "<details open>"
		}
		d.block("%s<summary>Segments, periods and drivers</summary>", tag)
		for _, g := range grids {
			d.grid("", g)
		}
		d.block("</details>")
	}
	d.grid("", downstreamGrid(v))
	return fmt.Sprintf("%s<sub>wapgate · %s · %s</sub>\n", d.fitted(), escape(cost(v)), code(v.Digest))
}

// fitted is the document, cut after a whole line if a pull request would refuse it as too long.
func (d *document) fitted() string {
	const room = 64_000 // GitHub takes 65,536 characters.
	text := d.String()
	if d.verbose || len(text) <= room {
		return text
	}
	text = text[:strings.LastIndexByte(text[:room], '\n')+1]
	if strings.Contains(text, "\n<details") && !strings.Contains(text, "\n</details>") {
		text += "\n</details>\n"
	}
	return text + "\n**The rest is left out, to fit in a comment.** `--verbose` and `--format json` give all of it.\n\n"
}

func (d *document) block(format string, args ...any) { fmt.Fprintf(d, format+"\n\n", args...) }

func (d *document) gates(gates []view.Gate) {
	var statuses []string
	for _, g := range gates {
		l := lookOf(g.Status)
		statuses = append(statuses, fmt.Sprintf("%s %s: %s", l.emoji, code(g.Name), l.word))
	}
	d.block("**Gates** %s", strings.Join(statuses, " · "))
	for _, g := range gates {
		if len(g.Findings)+len(g.Overrides) == 0 {
			continue
		}
		d.block("### %s %s", lookOf(g.Status).emoji, code(g.Name))
		for _, override := range g.Overrides {
			d.block("Config: %s", escape(override))
		}
		for _, alike := range g.ByRemedy() {
			d.findings(alike)
		}
		if g.More > 0 {
			d.block("%s", escape(leftOut(g.More, "finding")))
		}
	}
}

// findings lists findings that share a remedy, and then gives it once.
func (d *document) findings(alike []view.Finding) {
	first := alike[0]
	for _, f := range alike {
		d.block("- **%s:** %s<br><sub>%s</sub>", view.Label(f.State), escape(f.Message), escape(f.Reference))
		if c := f.Chart; c != nil {
			d.block("  %s %s", code(sparkline(c)), escape(strings.TrimSpace(c.Title+": "+c.Caption+" "+c.History)))
		}
		if f.Sample != nil {
			if f.Rule == view.RowsRemovedRule {
				d.block("  %s", escape(f.SampleCaption()))
			}
			d.grid("  ", sampleGrid(f.Sample))
		}
	}
	if first.NextStep != "" {
		d.block("Next: %s", withCode(first.NextStep))
	}
	if first.Signatures != "" {
		d.block("%s", escape(first.Signatures))
	}
}

func (d *document) asides(v *view.Report) {
	for _, a := range v.Approvals {
		d.block("**Signature:** %s", escape(approvalLine(a).text))
	}
	for _, warning := range v.Warnings {
		d.block("⚠️ **Warning:** %s", escape(warning))
	}
	for _, note := range slices.Concat(v.Notes, v.Footnotes) {
		d.block("Note: %s", escape(note))
	}
}

func (d *document) grid(indent string, g grid) {
	if g = g.trimmed(); len(g.rows) == 0 || len(g.columns) == 0 {
		return
	}
	if g.title != "" {
		d.block("%s#### %s", indent, escape(g.title))
	}
	row := func(text func(i int) string) {
		d.WriteString(indent + "|")
		for i := range g.columns {
			d.WriteString(" " + text(i) + " |")
		}
		d.WriteString("\n")
	}
	row(func(i int) string { return escape(g.columns[i].name) })
	row(func(i int) string { return map[bool]string{false: ":--", true: "--:"}[g.columns[i].right] })
	lights := map[Tone]string{Good: " 🟢", Caution: " 🟡", Bad: " 🔴"}
	for _, cells := range g.rows {
		row(func(i int) string {
			if !g.data && g.columns[i].name == "Limit" {
				return escape(strings.TrimSpace(cells[i].text)) + lights[cells[i].tone]
			}
			return escape(cells[i].text)
		})
	}
	d.WriteString("\n")
	if g.foot != "" {
		d.block("%s%s", indent, escape(g.foot))
	}
}

var (
	markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~#$]")
	// Hosts find mentions, issue numbers and bare links after they have undone
	// backslashes, so those are broken with an invisible joiner instead.
	linkable = regexp.MustCompile(`(?i)@|:/|www\.|[#!]\d`)
)

// escape makes text inert within a line. No caller starts a line with data, so
// the markers of lists, rules and quick actions need no escape.
func escape(text string) string {
	const joiner = "&#8288;"
	return linkable.ReplaceAllStringFunc(markup.ReplaceAllString(Clean(text), `\$0`), func(match string) string {
		return match[:1] + joiner + match[1:]
	})
}

// code makes a code span, fenced by more backticks than any run in the text.
func code(text string) string {
	text = Clean(text)
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if len(fence) > 1 || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// withCode escapes a sentence but keeps its `commands` as code, which is as inert.
func withCode(text string) string {
	var marked strings.Builder
	for _, span := range view.Marked(text) {
		if span.Code {
			marked.WriteString(code(span.Text))
		} else {
			marked.WriteString(escape(span.Text))
		}
	}
	return marked.String()
}
