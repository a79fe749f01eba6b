package server

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/iceberg-go/catalog"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/report"
)

const (
	maxTableBytes   = 1024
	maxVersionBytes = 64
	// readRows is the action that an agent is refused: a report's few samples are all the rows that it gets.
	readRows = "read a table's rows"
)

// diffRequest is what the route, the page and the download all ask.
type diffRequest struct {
	branch string
	engine.DiffOptions
}

// diffRequestOf never lifts a mask. A login may be a shared browser, and a download is passed on.
func diffRequestOf(r *http.Request, c caller) (diffRequest, *problem) {
	query := r.URL.Query()
	req := diffRequest{query.Get("branch"), engine.DiffOptions{Table: query.Get("table"), Kind: query.Get("kind"), Version: query.Get("version"), Masked: true}}
	switch {
	case c.agent:
		return req, notForAgents(readRows)
	case len(req.Table) > maxTableBytes || !utf8.ValidString(req.Table) || strings.ContainsFunc(req.Table, unicode.IsControl):
		return req, badRequest("table must be a name of at most %d bytes, with no control character", maxTableBytes)
	case query.Has("kind") && !slices.Contains(report.DiffKinds, req.Kind):
		return req, badRequest("kind must be one of %s", strings.Join(report.DiffKinds, ", "))
	case len(req.Version) > maxVersionBytes:
		return req, badRequest("version is over the limit of %d bytes", maxVersionBytes)
	}
	return req, checkBranch(req.branch)
}

func (s *generation) diff(r *http.Request, c caller) reply {
	req, p := diffRequestOf(r, c)
	if p != nil {
		return p.reply()
	}
	if req.Limit, p = queryNumber(r, "limit", 20, 0, 1000); p != nil {
		return p.reply()
	}
	offset, p := queryNumber(r, "offset", 0, 0, math.MaxInt32)
	if p != nil {
		return p.reply()
	}
	preview := r.URL.Query()["preview"]
	if len(preview) > 1 || len(preview) == 1 && preview[0] != "true" && preview[0] != "false" {
		return badRequest("preview must be true or false").reply()
	}
	req.Offset, req.Preview = int64(offset), slices.Contains(preview, "true")
	diff, _, p := s.findDiff(r, c, req)
	if p != nil {
		return p.reply()
	}
	return reply{http.StatusOK, diff}
}

// findDiff returns a page of a diff. If that is a preview, it also returns the job that is making the whole comparison.
func (s *generation) findDiff(r *http.Request, c caller, req diffRequest) (*engine.Diff, *job, *problem) {
	answer := s.heavy.do(r.Context(), func(ctx context.Context) reply {
		diff, err := s.engine.As(c.name).Diff(ctx, req.branch, req.DiffOptions)
		return diffOutcome(ctx, diff, err)
	})
	diff, found := answer.body.(*engine.Diff)
	if !found {
		return nil, nil, answer.body.(*problem)
	}
	if p := checkTables(diff); p != nil {
		return nil, nil, p
	}
	if at := slices.IndexFunc(diff.Tables, func(t engine.TableDiff) bool { return t.Uncounted }); at >= 0 {
		j, p := s.compare(r, c, req.branch, diff.Tables[at].Name, diff.Version)
		return diff, j, p
	}
	if req.Offset > 0 && !reaches(diff, req.Kind, req.Offset) {
		return nil, nil, &problem{http.StatusNotFound, "no_such_page", "the changes end before this page"}
	}
	return diff, nil, nil
}

func diffOutcome(ctx context.Context, diff *engine.Diff, err error) reply {
	switch {
	case errors.Is(err, engine.ErrDiffChanged):
		return (&problem{http.StatusConflict, "diff_changed", err.Error()}).reply()
	case errors.Is(err, inside.ErrSeveralTables):
		return badRequest("%v", err).reply()
	case errors.Is(err, catalog.ErrNoSuchTable):
		return tableNotChanged().reply()
	}
	return outcome(ctx, http.StatusOK, diff, err)
}

func tableNotChanged() *problem {
	return &problem{http.StatusNotFound, "no_such_table", "the branch changes no table of this name"}
}

// checkTables keeps the catalog's other tables, and the names of their columns, from a caller.
func checkTables(diff *engine.Diff) *problem {
	if slices.ContainsFunc(diff.Tables, func(t engine.TableDiff) bool { return !slices.Contains(diff.ChangedTables, t.Name) }) {
		return tableNotChanged()
	}
	return nil
}

// reaches reports whether any table has a row of a kind, or of any kind, past an offset.
func reaches(diff *engine.Diff, only string, offset int64) bool {
	for _, t := range diff.Tables {
		for _, kind := range report.DiffKinds {
			if (only == "" || only == kind) && t.Count(kind) > offset {
				return true
			}
		}
	}
	return false
}

// compare starts a table's whole comparison, which the engine then keeps, or joins the one that
// is running. It outlives the request. If it fails, the next caller hears why, and the one after starts anew.
func (s *generation) compare(r *http.Request, c caller, branch, table, version string) (*job, *problem) {
	key := fmt.Sprintf("%q %s", table, version)
	s.keying.Lock()
	defer s.keying.Unlock()
	if j, ok := s.comparisons.Get(key); ok {
		if !j.finished() {
			return j, nil
		}
		s.comparisons.Remove(key)
		if p, failed := j.result().body.(*problem); failed {
			return nil, p
		}
	}
	j, p := s.start(r, c, func(ctx context.Context) reply {
		_, err := s.engine.As(c.name).Diff(ctx, branch, engine.DiffOptions{Table: table, Masked: true})
		return diffOutcome(ctx, nil, err)
	})
	if p == nil {
		s.comparisons.Add(key, j)
	}
	return j, p
}
