package page

import (
	"strings"

	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

// chiefReasons fit on a phone's first screen.
const chiefReasons = 3

// summarized are the findings that hold the branch or, if it passes, those that warn of it.
func (v review) summarized() []view.Finding {
	if v.State == report.Pass {
		return v.FindingsAt(report.Warn)
	}
	return v.Reasons()
}

// ChiefReasons are the first few of them.
func (v review) ChiefReasons() []view.Finding {
	reasons := v.summarized()
	return reasons[:min(len(reasons), chiefReasons)]
}

// OtherReasons counts the rest.
func (v review) OtherReasons() int { return max(len(v.summarized())-chiefReasons, 0) }

// Remark words a warning or a note. A file's reader has no buttons, so there it keeps its commands.
func (v review) Remark(text string) view.Text {
	if v.Live {
		return view.Remark(text)
	}
	return view.Marked(text)
}

// Reworded has the warnings and notes that a served page shows in other words, but for those that advise a command.
func (v review) Reworded() (recorded []view.Text) {
	for _, remarks := range [][]string{v.Warnings, v.Notes} {
		for _, text := range remarks {
			same := strings.EqualFold(v.Remark(text).String(), view.Marked(text).String())
			if !same && !strings.Contains(text, "`wapgate ") {
				recorded = append(recorded, view.Marked(text))
			}
		}
	}
	return recorded
}

// unaudited is a branch that has no verdict. Its Text follows the branch's name.
type unaudited struct{ Branch, Title, Text, Cause string }

// Unaudited is the page of a branch whose audit ended in an error. The cause is for engineers, and is folded away.
func (f Frame) Unaudited(branch, cause string, conflict bool) Document {
	body := unaudited{
		Branch: branch, Cause: cause, Title: "This branch couldn't be checked",
		Text: "has no verdict, because its audit ended in an error. It can't be signed or published until that is put right.",
	}
	if conflict {
		body.Title = "The branch conflicts with main"
		body.Text = "no longer fits today's main, so it can't be signed or published. Whoever wrote it has to write it again."
	}
	return Document{template: "unaudited", Title: body.Title, Frame: &f, Body: body}
}
