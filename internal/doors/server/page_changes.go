package server

import (
	"context"
	"mime"
	"net/http"
	"regexp"
	"time"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/present/page"
	"github.com/wapgate/wapgate/internal/present/render"
)

const lastChangesPage = 80_000_000

// changesPage shows a page of one table's changed rows. If they are no longer those of the page before, it starts again and says so.
func (s *generation) changesPage(v visit) {
	req, p := diffRequestOf(v.r, v.caller)
	number := 1
	if p == nil {
		number, p = queryNumber(v.r, "page", 1, 1, lastChangesPage)
	}
	if p != nil {
		s.showProblem(v, p)
		return
	}
	req.FirstTable, req.Preview, req.LongestCell = true, true, page.LongestCell
	req.Limit, req.Offset = page.ChangesPerPage, int64(number-1)*page.ChangesPerPage
	diff, p := s.awaitRows(v, req)
	moved := p != nil && p.code == "diff_changed"
	if moved {
		req.Version, req.Offset = "", 0
		diff, p = s.awaitRows(v, req)
	}
	switch {
	case p != nil:
		s.showProblem(v, p)
	case !hasRowsToShow(diff):
		s.showWaiting(v, "Comparing the rows", v.r.URL.RequestURI())
	default:
		s.show(v.w, http.StatusOK, v.frame.Changes(diff, req.Kind, moved))
	}
}

// awaitRows is findDiff, with a short wait for the comparison if the preview has nothing to show.
func (s *generation) awaitRows(v visit, req diffRequest) (*engine.Diff, *problem) {
	diff, comparing, p := s.findDiff(v.r, v.caller, req)
	if p == nil && !hasRowsToShow(diff) && comparing.wait(v.r.Context(), patience) {
		diff, _, p = s.findDiff(v.r, v.caller, req)
	}
	return diff, p
}

// hasRowsToShow is false for a preview that found no row, or that is of a later page than the first.
func hasRowsToShow(diff *engine.Diff) bool {
	if len(diff.Tables) == 0 || !diff.Tables[0].Uncounted {
		return true
	}
	t := diff.Tables[0]
	return diff.Offset == 0 && len(t.Removed.Rows)+len(t.ChangedRows)+len(t.Added.Rows) > 0
}

// downloadChanges streams one table's changed rows as CSV. The comparison takes its turn with the
// audits. The sending has a queue of its own, so that a slow reader holds up no audit.
func (s *generation) downloadChanges(v visit) {
	req, p := diffRequestOf(v.r, v.caller)
	if p == nil {
		_, _, p = s.findDiff(v.r, v.caller, req)
	}
	if p != nil {
		s.showProblem(v, p)
		return
	}
	rows := inside.DiffRows{Table: req.Table, Kind: req.Kind, Version: req.Version, Limit: inside.NoLimit, Masked: req.Masked}
	csv, control := &render.DiffCSV{To: v.w}, http.NewResponseController(v.w)
	answer := s.downloads.do(v.r.Context(), func(ctx context.Context) reply {
		return diffOutcome(ctx, nil, inside.Of(s.engine.As(v.name)).StreamDiff(ctx, req.branch, rows, func(batch *engine.Diff) error {
			if p := checkTables(batch); p != nil {
				return p
			}
			if !csv.Begun() {
				v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
				v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": downloadName(batch)}))
			}
			_ = control.SetWriteDeadline(time.Now().Add(batchTransferTime)) // Only a test's recorder has no deadlines.
			return csv.Write(batch)
		}))
	})
	p, failed := answer.body.(*problem)
	switch {
	case failed && csv.Begun():
		s.log.Warn("a download was cut short", "actor", v.name, "error", s.secrets.Replace(p.message))
		csv.Abandon()
		_ = control.Flush() // The reader may have gone.
		panic(http.ErrAbortHandler)
	case failed:
		s.showProblem(v, p)
	}
}

// batchTransferTime is how long a reader may take over one batch of a download.
const batchTransferTime = 4 * transferTime

var notInFileName = regexp.MustCompile(`[^\pL\pN._-]+`)

func downloadName(d *engine.Diff) string {
	name := "changes-" + d.Branch
	for _, t := range d.Tables {
		name += "-" + t.Name
	}
	return notInFileName.ReplaceAllString(name, "-") + ".csv"
}
