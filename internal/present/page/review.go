package page

import (
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

// review is a branch's page.
type review struct {
	*view.Report
	// Results are the gates, the worst first.
	Results []gate
	// Live is set on a served page, and Dated on a file.
	Live    bool
	Dated   time.Time
	Signing Signing
}

// Review is a branch's page, with the controls to sign and publish it.
func (f Frame) Review(r *report.Report, signing Signing) Document {
	body := newReview(r, true)
	body.Signing = signing
	return Document{template: "review", Title: r.Branch, Frame: &f, Styles: []string{"signing.css"}, Scripts: []string{"review.js"}, Body: body}
}

type gate struct {
	view.Gate
	// Folded holds the warnings after the first few. What a signature answers is never folded.
	Items, Folded []finding
}

type finding struct {
	view.Finding
	// Step is the next step, in the words that suit the page.
	Step view.Text
}

const shownWarnings = 3

func newReview(r *report.Report, live bool) review { return reviewOf(view.Of(r, view.Full), live) }

func reviewOf(arranged *view.Report, live bool) review {
	v := review{Report: arranged, Live: live}
	for _, g := range v.Checks() {
		result := gate{Gate: g}
		warnings := 0
		for _, f := range findingsOf(g, live) {
			if f.Kind == report.KindWarn {
				warnings++
			}
			if f.Kind == report.KindWarn && warnings > shownWarnings {
				result.Folded = append(result.Folded, f)
			} else {
				result.Items = append(result.Items, f)
			}
		}
		v.Results = append(v.Results, result)
	}
	slices.SortStableFunc(v.Results, func(a, b gate) int { return report.WorstFirst(a.Status, b.Status) })
	return v
}

// findingsOf gives the remedy that neighbours share once, after the last of them. Only a file advises commands.
func findingsOf(g view.Gate, live bool) []finding {
	all := make([]finding, len(g.Findings))
	for i, f := range g.Findings {
		all[i] = finding{Finding: f, Step: f.PlainStep}
		if !live {
			all[i].Step = view.Marked(f.NextStep)
		}
		// A warning's neighbour may be folded away, and rows or a chart would come between the two.
		nextIsNear := i+1 < len(all) && f.Kind != report.KindWarn && f.Sample == nil && f.Chart == nil
		if nextIsNear && g.Findings[i+1].Remedy == f.Remedy {
			all[i].Step, all[i].Signatures = nil, ""
		}
	}
	return all
}
