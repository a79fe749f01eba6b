package evaluators

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/sql/analyze"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/kpi"
)

// fewestRestamped rows make a rebuild. Fewer may as well be an update of one column.
const fewestRestamped = 10

// findStamp looks for the one column in which a rebuild changes all of main's rows, so that the
// report can advise `volatile`. No gate reads it, and if its queries fail the audit goes on.
func (l *loss) findStamp(s *subject, lost int64, in *facts.Input) {
	columns := l.Head.Schema.Fields()
	suspects := slices.DeleteFunc(slices.Clone(columns), func(c iceberg.NestedField) bool { return !l.mayBeStamp(s, c) })
	if lost < max(l.Base.Rows(), fewestRestamped) || len(l.Added) == 0 || len(columns) < 2 || len(suspects) == 0 {
		return
	}
	ask := func(query string) *plan.Table {
		return s.sheet.Query(plan.Query{Name: "the load's stamp of " + l.Name, Raw: true, Shown: true, SQL: query})
	}
	differs := func(c iceberg.NestedField) string {
		return l.alike.Differs(c, "r."+sql.Ident(c.Name), "a."+sql.Ident(c.Name))
	}
	differences := lists.Map(columns, func(c iceberg.NestedField) string { return "CAST(" + differs(c) + " AS INTEGER)" })
	twins := lists.Map(suspects, func(c iceberg.NestedField) string { return rowsWhere(differs(c)) })
	// One row names the column, and then all must bear it out.
	ofOneRow := ask(fmt.Sprintf(`SELECT %s FROM (SELECT * FROM %s AS "(row)" ORDER BY hash("(row)") LIMIT 1) AS r, %s AS a WHERE list_sum([%s]) = 1`,
		strings.Join(twins, ", "), l.lostRows, l.gainedRows, strings.Join(differences, ", ")))
	s.then(func() {
		if len(ofOneRow.Rows) == 0 {
			return
		}
		at := slices.IndexFunc(ofOneRow.Rows[0], func(twins plan.Value) bool { return twins.Int() > 0 })
		if at < 0 {
			return
		}
		stamp := suspects[at].Name
		unexplained := ask(fmt.Sprintf("SELECT count(*) FROM (SELECT * EXCLUDE (%s) FROM %s EXCEPT ALL SELECT * EXCLUDE (%[1]s) FROM %[3]s)", sql.Ident(stamp), l.lostRows, l.gainedRows))
		s.then(func() {
			if len(unexplained.Rows) > 0 && unexplained.Rows[0][0].Int() == 0 {
				in.Tables[l.Name].Stamp = stamp
			}
		})
	})
}

// mayBeStamp reports whether a column could hold a load's time or id: it is no amount, and no key or KPI rests on it.
func (t *table) mayBeStamp(s *subject, c iceberg.NestedField) bool {
	kind := c.Type.Type()
	fitting := strings.HasPrefix(kind, "timestamp") || slices.Contains([]string{"date", "string", "uuid", "int", "long"}, kind)
	inKey := slices.ContainsFunc(t.rules.Key, func(name string) bool { return overlaps(name, c.Name) })
	inKPI := slices.ContainsFunc(s.kpis, func(d *kpi.Definition) bool {
		return slices.ContainsFunc(d.Reads.Columns, func(read analyze.Column) bool { return read.Table == t.Name && read.RootID == c.ID })
	})
	return fitting && !inKey && !inKPI && len(t.restricted.Within(c)) == 0
}
