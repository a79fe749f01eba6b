package page

import (
	"slices"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

// review is a branch's page.
type review struct {
	*view.Report
	// Results are the gates, the worst first.
	Results []gate
	Live    bool
	Keys    map[string]string
}

// Review is a branch's page, with the controls to sign and publish it. The keys
// are those who may sign, by name, each as base64 of its DER.
func (f Frame) Review(r *report.Report, keys map[string]string) Document {
	body := newReview(r)
	body.Live, body.Keys = true, keys
	return Document{template: "review", Title: r.Branch, Frame: &f, Scripts: []string{"review.js"}, Body: body}
}

type gate struct {
	view.Gate
	// Folded holds the warnings after the first few. What a signature answers is never folded.
	Items, Folded []view.Finding
}

const shownWarnings = 3

func newReview(r *report.Report) review {
	v := review{Report: view.Of(r, view.Full)}
	for _, g := range v.Gates {
		result := gate{Gate: g}
		warnings := 0
		for _, f := range g.Findings {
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
