package measure

import (
	"maps"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/report"
)

// A full scan is a read that costs what the table costs, although the cache is warm. Following a change
// should read next to no unchanged row, so there over half of them count as one. A window of time, or a
// search for keys, rightly reads a part of the table, so there it takes nearly all.

func overHalf(read, all int64) bool { return 2*read > all }

func nearlyAll(read, all int64) bool { return read > 0 && 10*read >= 9*all }

// FullScans names the measures that read whole tables for a reason other than a cold cache.
func (s *Session) FullScans() []report.FullScan {
	slices.SortStableFunc(s.fullScans, func(a, b report.FullScan) int { return strings.Compare(a.Measure, b.Measure) })
	return s.fullScans
}

func (s *Session) noteFullScan(measure, reason string) {
	if note := (report.FullScan{Measure: measure, Reason: reason}); !slices.Contains(s.fullScans, note) {
		s.fullScans = append(s.fullScans, note)
	}
}

// noteForOwners notes a full scan for each measure that a query serves.
func (s *Session) noteForOwners(q *sharedQuery, reason string) {
	for _, owner := range q.owners {
		s.noteFullScan(owner, reason)
	}
}

// noteFullScans is noteForOwners for a step, which may run beside others.
func (st *step) noteFullScans(reason string) {
	st.shared.Lock()
	defer st.shared.Unlock()
	st.noteForOwners(st.q, reason)
}

// noteIfMost notes a full scan if some units are most of the driver.
func (st *step) noteIfMost(units []lake.Unit, why string) {
	if st.isMost(units) {
		st.noteFullScans(why)
	}
}

func (st *step) isMost(units []lake.Unit) bool {
	return overHalf(lake.Rows(units), st.q.driver.Base.Rows())
}

// noteIfMostOfLargest notes a full scan if so many rows are most of a table that outweighs the driver.
func (st *step) noteIfMostOfLargest(r relation, rows int64) {
	if st.outweighsDriver(r) && overHalf(rows, r.table.Head.Rows()) {
		st.noteFullScans(r.table.Name + " is on an outer join's optional side, or in a subquery that needs all its rows")
	}
}

// notableFiles is how many unchanged files a check must read to be named as a full scan.
const notableFiles = 10

// noteWideRead names a check whose query reads nearly all of a table's unchanged rows.
func (s *Session) noteWideRead(q plan.Query, t *Table, units []lake.Unit) {
	old := lake.OnlyIn(units, t.Added)
	if !q.Raw || q.Shown || len(old) < notableFiles || !nearlyAll(lake.Rows(old), t.Head.Rows()-lake.Rows(t.Added)) {
		return
	}
	if len(nearsOf(q, relation{t, headView})) > 0 {
		s.noteFullScan(q.Name, "the bounds of the files of "+t.Name+" don't rule out the keys that it looks for")
	} else {
		s.noteFullScan(q.Name, "it needs every row of "+t.Name)
	}
}

// noteTimedScan names a query that read nearly all its table's unchanged rows because the time had moved.
func (e *execution) noteTimedScan(q *sharedQuery) {
	if q.window == nil {
		return
	}
	t := q.window.table
	changed, read := changedFiles(t), map[string]lake.Unit{}
	for _, ts := range e.scans {
		for _, u := range ts.units {
			needed := slices.ContainsFunc(ts.needs[u.Key], func(p *pendingTotal) bool { return p.query == q })
			if needed && !changed[u.Data.FilePath()] && q.window.standingOfUnit(u).timed {
				read[u.Key] = u
			}
		}
	}
	if !nearlyAll(lake.Rows(slices.Collect(maps.Values(read))), t.Base.Rows()-lake.Rows(t.Removed)) {
		return
	}
	reason := "it compares a column with now(), and the files' bounds don't settle which rows pass"
	if slices.ContainsFunc(append(q.window.calls, q.window.rows), func(u clockUse) bool { return u.otherwise }) {
		reason = "it uses now() in a way that the files' bounds can't settle"
	}
	e.noteForOwners(q, reason)
}
