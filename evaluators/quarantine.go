package evaluators

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/sql"
)

func init() { registry["quarantine"] = gatherSetAside }

// SetAside returns the quarantine gate's fact of a branch that adds some rows to a side table, and keeps others in its source.
func SetAside(table string, q config.Quarantine, rows, kept int64) facts.SetAside {
	return facts.SetAside{Table: table, SideTable: q.Table, Rows: rows, Brought: rows + kept, Max: shareOf(rows, rows+kept, q.Max), Place: facts.Place(q.Place)}
}

// gatherSetAside counts the rows that the branch adds to side tables. It goes by the
// rows alone: how they got there, and what a snapshot's summary says, makes no difference.
func gatherSetAside(ctx context.Context, s *subject, in *facts.Input) error {
	for _, side := range s.tables {
		if side.rules.SideOf == "" || !side.Changed() {
			continue
		}
		source, err := s.table(ctx, side.rules.SideOf)
		if err != nil {
			return err
		}
		reasons, err := askReasons(s, side, source)
		if err != nil {
			return err
		}
		s.thenTry(func() (err error) {
			fact := SetAside(source.Name, *source.rules.Quarantine, in.Tables[side.Name].RowsAdded, in.Tables[source.Name].RowsAdded)
			fact.Reasons = reasons(fact.Rows)
			if in.Action == facts.ActionRollback && fact.Rows > 0 {
				fact.Restored, err = s.IsExactUndo(ctx)
			}
			in.Quarantine.Tables = append(in.Quarantine.Tables, &fact)
			return err
		})
	}
	return nil
}

// askReasons counts a side table's added rows under each check of its source. Anyone may have
// written their reasons, so only counts leave the files. The result is for once the sheet has run.
func askReasons(s *subject, side, source *table) (func(rows int64) []report.Reason, error) {
	checks, err := checksOf(s, source)
	if err != nil {
		return nil, err
	}
	// conditions has, by a check's name, the SQL of the rows that give it as a reason.
	conditions, values, anyKnown := map[string]string{}, []string{}, []string{}
	if f, err := side.field(lake.ColumnReasons); err == nil && f.Type.Equals(iceberg.PrimitiveTypes.String) && len(side.Added) > 0 {
		separator := sql.Literal(lake.ReasonSeparator)
		for _, c := range checks {
			condition := fmt.Sprintf("contains(%s || %s || %[1]s, %[3]s)", separator, f.Value(""), sql.Literal(lake.ReasonSeparator+lake.Reason(c.Name)+lake.ReasonSeparator))
			conditions[c.Name], values, anyKnown = condition, append(values, rowsWhere(condition)), append(anyKnown, condition)
		}
	}
	var counted *counts
	explained := rowsWhere(strings.Join(anyKnown, " OR "))
	if len(values) > 0 {
		counted = askCounts(&s.sheet, plan.Measure{Name: "the reasons in " + side.Name, Table: side.Name, Rows: plan.Gained, Values: append(values, explained)})
	}
	return func(rows int64) []report.Reason {
		reasons := []report.Reason{{Rows: rows - counted.of(explained)}}
		for name, condition := range conditions {
			reasons = append(reasons, report.Reason{Check: name, Rows: counted.of(rowsWhere(condition))})
		}
		slices.SortFunc(reasons, func(a, b report.Reason) int {
			return cmp.Or(cmp.Compare(b.Rows, a.Rows), cmp.Compare(a.Check, b.Check))
		})
		return slices.DeleteFunc(reasons, func(r report.Reason) bool { return r.Rows == 0 })
	}, nil
}
