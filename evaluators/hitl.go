package evaluators

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

func init() { registry["hitl"] = gatherLosses }

// mostSampledBytes bounds the removed files that are read only to show a few rows.
const mostSampledBytes = 256 << 20

// loss is a table from which the branch removes files or rows.
type loss struct {
	*table
	key []string
	// sheet is where its routine, if it has one, is measured.
	sheet *plan.Sheet
	// unusual is the condition that picks the removed rows worth showing.
	unusual string
}

// gatherLosses finds the real rows that a branch deletes or changes. It goes by the
// rows alone: a snapshot's summary can say anything.
func gatherLosses(ctx context.Context, s *subject, in *facts.Input) error {
	for _, t := range s.tables {
		key, err := reader.KeyOf(s.Config, t.TableChange, t.before)
		if err != nil {
			return err
		}
		if len(t.Removed) == 0 {
			continue
		}
		l := &loss{table: t, key: lists.Map(key, func(f mask.Field) string { return f.Value("") }), sheet: &s.sheet, unusual: "true"}
		m := plan.Measure{Name: "the rows removed from " + t.Name, Table: t.Name, Rows: plan.Lost, Values: []string{allRows}}
		// With no routine, every row is outside it.
		countOutside := allRows
		if r := t.rules.Routine; r != nil {
			// now() is the wall clock. By its own commit's time, a branch that has waited could delete rows that are long settled.
			l.sheet, m.Name = &s.atWallClock, l.routineName()
			where, err := sql.ParseExpr(ctx, s.parser, routineWhere(r))
			if err != nil {
				return fmt.Errorf("%s: %w", m.Name, err)
			}
			outside := sql.Enclose(routineWhere(r)) + " IS NOT TRUE"
			// The subquery reads main, so that the branch can't move the routine's bounds.
			if hasSubquery(where) {
				m.Table, m.From, m.Rows = "", t.lostRows, plan.Base
			} else {
				l.unusual = outside
			}
			countOutside = rowsWhere(outside)
			m.Values = append(m.Values, countOutside)
		}
		if _, err := s.guardedQuery(ctx, m); err != nil {
			return err
		}
		removed := askCounts(l.sheet, m)
		s.then(func() { l.describe(s, removed.of(allRows), removed.of(countOutside), in) })
	}
	return nil
}

func (l *loss) routineName() string {
	return fmt.Sprintf("the routine of %s (%s)", l.Name, l.rules.Routine.Place)
}

func routineWhere(r *config.Routine) string { return cmp.Or(r.Where, "true") }

// describe tells changed rows from deleted ones, given how many are removed, and how many of those are outside the routine.
func (l *loss) describe(s *subject, removed, outside int64, in *facts.Input) {
	if removed == 0 {
		return
	}
	var changed, sample *plan.Table
	if len(l.key) > 0 && len(l.Added) > 0 {
		keys := strings.Join(l.key, ", ")
		changed = s.sheet.Query(plan.Query{Name: "the changed rows of " + l.Name, Raw: true, SQL: fmt.Sprintf(
			"SELECT count(*) FROM (SELECT %s FROM %s INTERSECT ALL SELECT %[1]s FROM %[3]s)", keys, l.lostRows, l.gainedRows)})
	}
	if _, bytes := filesOnlyIn(l.Removed, nil); bytes <= mostSampledBytes && outside > 0 {
		sample = askSample(l.sheet, l.Name, plan.Query{Name: "the rows removed from " + l.Name, SQL: "SELECT * FROM " + l.lostRows + " WHERE " + l.unusual})
		l.findStamp(s, removed, in)
	}
	var inRoutine *counts
	inPercent := func(a *config.Amount) bool { return a != nil && a.Percent }
	if r := l.rules.Routine; r != nil && (inPercent(r.MaxChanged) || inPercent(r.MaxDeleted)) {
		inRoutine = askCounts(l.sheet, plan.Measure{
			Name: l.routineName(), From: l.relation("") + " WHERE " + sql.Enclose(routineWhere(r)), Rows: plan.Base, Apart: true, Values: []string{allRows},
		})
	}
	s.then(func() {
		f := facts.Loss{Table: l.Name, Keyed: len(l.key) > 0, Sample: sample.Sample()}
		if changed != nil {
			f.Changed = changed.Rows[0][0].Int()
		}
		f.Deleted = removed - f.Changed
		if r := l.rules.Routine; r != nil {
			f.Routine = &facts.Routine{Outside: outside, MaxChanged: routineShare(f.Changed, inRoutine, r.MaxChanged), MaxDeleted: routineShare(f.Deleted, inRoutine, r.MaxDeleted)}
		}
		in.HITL.Losses = append(in.HITL.Losses, f)
		l.sortOutSample(s, &in.HITL, in.Tables[l.Name].RowsAdded)
	})
}

// routineShare is nil if there is no limit. inRoutine counts main's rows that meet the routine's where.
func routineShare(rows int64, inRoutine *counts, limit *config.Amount) *facts.Share {
	if limit == nil {
		return nil
	}
	var whole int64
	if limit.Percent {
		whole = inRoutine.onMain(allRows)
	}
	return new(shareOf(rows, whole, *limit))
}
