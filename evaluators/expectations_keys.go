package evaluators

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
)

// Uniqueness and references look a few keys up in a whole table. They name those
// keys in a plan.Near, so that only files whose bounds could match are read. They also
// say which rows could fail, so that a cluster can leave out the others.

func (c *check) planUnique(_ context.Context) error {
	columns := c.rule.Unique
	cells := make([]string, len(columns))
	for i, name := range columns {
		var err error
		if cells[i], err = c.column(c.table, name); err != nil {
			return err
		}
	}
	if !c.table.Changed() || c.Scope != "table" && len(c.table.Added) == 0 {
		return nil
	}
	c.twins = &plan.Twins{Table: c.Table, Columns: columns, NullsEqual: c.rule.NullsEqual}
	twins := c.twinsOf(columns, cells)
	// The count names no other column, not even by a star, so that none is fetched.
	c.askQueries(twins.near, "SELECT (SELECT count(*) FROM "+c.judged()+"), count(*) FROM "+twins.all, "SELECT * FROM "+twins.all)
	twins = c.ofAddedRows().twinsOf(columns, cells)
	c.culprits = plan.Culprits{Rows: c.rawRows(twins.ofOthers, twins.near), Twins: c.rawRows(twins.all, twins.near), Key: cells}
	return nil
}

// nearJudged says that a twin of a judged row has one of their values in each of the key's columns.
func (c *check) nearJudged(columns, cells []string) []plan.Near {
	each := make([]plan.Near, len(columns))
	for i, column := range columns {
		each[i] = plan.Near{Relation: c.Table, Column: column, Keys: "SELECT " + cells[i] + " FROM " + c.judged(), Nulls: c.rule.NullsEqual}
	}
	each[0].Also = each[1:]
	return each[:1]
}

// twinRows holds FROM clauses for the judged rows whose key is not theirs alone.
type twinRows struct {
	// all have the key of any other row of the table, and ofOthers that of a row which is not judged.
	all, ofOthers string
	near          []plan.Near
}

func (c *check) twinsOf(columns, cells []string) twinRows {
	own, other := keyNames("own", len(cells)), keyNames("other", len(cells))
	key, ownKey := strings.Join(cells, ", "), strings.Join(own, ", ")
	// IN would match no null, and is slow for several columns, so rows are narrowed by a join.
	among := func(rows string, cells []string, keys string) string {
		equal := make([]string, len(cells))
		for i, cell := range cells {
			equal[i] = other[i] + " IS NOT DISTINCT FROM " + cell
		}
		return rows + " SEMI JOIN (" + keys + ") AS other(" + strings.Join(other, ", ") + ") ON " + strings.Join(equal, " AND ")
	}
	keys := "SELECT " + key + " FROM " + c.table.relation("")
	if !c.rule.NullsEqual {
		// As in a SQL constraint, a key with a null in it equals no other.
		keys += " WHERE " + strings.Join(cells, " IS NOT NULL AND ") + " IS NOT NULL"
		if c.Scope != "table" {
			// Matching on the first column alone is cheap, and leaves few whole keys to match.
			keys += " AND " + cells[0] + " IN (SELECT " + cells[0] + " FROM " + c.judged() + ")"
		}
	}
	keys = "(" + keys + ") AS own(" + ownKey + ")"
	var near []plan.Near
	if c.Scope != "table" {
		near = c.nearJudged(columns, cells)
		if len(cells) > 1 || c.rule.NullsEqual {
			keys = among(keys, own, "SELECT "+key+" FROM "+c.judged())
		}
	}
	return twinRows{
		all:      among(c.judged(), cells, "SELECT "+ownKey+" FROM "+keys+" GROUP BY "+ownKey+" HAVING count(*) > 1"),
		ofOthers: among(c.judged(), cells, "SELECT "+ownKey+" FROM "+keys+" EXCEPT ALL SELECT "+key+" FROM "+c.judged()),
		near:     near,
	}
}

// keyNames gives the columns of a key names that no table has.
func keyNames(side string, columns int) []string {
	names := make([]string, columns)
	for i := range names {
		names[i] = sql.Ident(fmt.Sprint("wapgate ", side, " key ", i))
	}
	return names
}

// askFailing counts the rows of a relation that meet a condition.
func (c *check) askFailing(fails, relation string, near []plan.Near) {
	c.askQueries(near, "SELECT count(*), "+rowsWhere(fails)+" FROM "+relation, "SELECT * FROM "+relation+" WHERE "+fails)
}

// askQueries takes a query that counts the rows judged and those that fail, and one for the failing rows.
func (c *check) askQueries(near []plan.Near, judgedAndFailing, failingRows string) {
	query := func(text string) plan.Query {
		return plan.Query{Name: c.label, Raw: true, Near: near, Twins: c.twins, Orphans: c.orphans, SQL: text}
	}
	counted := c.subject.sheet.Query(query(judgedAndFailing))
	judged := func() int64 { return counted.Rows[0][0].Int() }
	if c.Scope == "table" && c.subject.Session.Cluster != nil {
		// The query may see only the rows that could fail.
		whole := askCounts(&c.subject.sheet, plan.Measure{Name: c.label, Table: c.Table, Rows: plan.Head, Apart: true, Values: []string{allRows}})
		judged = func() int64 { return whole.of(allRows) }
	}
	c.then(func() { c.setCounts(judged(), counted.Rows[0][1].Int(), query(failingRows)) })
}

func (c *check) planReferences(ctx context.Context) error {
	r := c.rule.References
	parent, err := c.subject.table(ctx, r.Table)
	if err != nil {
		return err
	}
	from, err := c.column(c.table, r.Column)
	if err != nil {
		return err
	}
	toName := cmp.Or(r.To, r.Column)
	to, err := c.column(parent, toName)
	if err != nil {
		return err
	}
	keysOf := func(cell, relation string) string {
		return fmt.Sprintf("SELECT %s FROM %s WHERE %[1]s IS NOT NULL", cell, relation)
	}
	orphan := from + " IS NOT NULL AND " + from + " NOT IN (" + keysOf(to, parent.relation("")) + ")"
	wanted := keysOf(from, c.table.relation("added"))
	// A parent that is only updated keeps its key, and its children would dilute `mostly`.
	lostKeys := keysOf(to, parent.relation("removed")) + " AND " + to + " NOT IN (" + keysOf(to, parent.relation("added")) + ")"
	var near []plan.Near
	switch {
	case !sortAlike(c.table, r.Column, parent, toName):
	case len(parent.Removed) == 0:
		near = []plan.Near{{Relation: parent.Name, Column: toName, Keys: wanted, OnlyKeys: true}}
	default:
		near = []plan.Near{
			{Relation: parent.Name, Column: toName, Keys: wanted + " UNION ALL " + lostKeys, OnlyKeys: from != to || parent != c.table},
			{Relation: c.Table, Column: r.Column, Keys: lostKeys},
		}
	}
	c.culprits.Rows = c.addedWhere(orphan, near)
	switch {
	case !c.table.Changed() && len(parent.Removed) == 0:
	case c.Scope == "table":
		c.orphans = &plan.Orphans{Table: c.Table, Column: r.Column, Parent: parent.Name, To: toName}
		c.askFailing(orphan, c.judged(), nil)
	case len(parent.Removed) == 0:
		c.askFailing(orphan, c.judged(), near)
	default:
		// Old rows are judged too if their parent was removed, even in an untouched table.
		rows := fmt.Sprintf("(SELECT * FROM %s WHERE %s IS NULL OR %[2]s NOT IN (%s) UNION ALL SELECT * FROM %s WHERE %[2]s IN (%[3]s))",
			c.table.relation("added"), from, lostKeys, c.table.relation(""))
		c.askFailing(orphan, rows, near)
	}
	return nil
}

// sortAlike reports whether two columns order their values in the same way. If
// not, a cast may make keys equal that bounds would set far apart.
func sortAlike(a *table, x string, b *table, y string) bool {
	kind := func(t *table, column string) string {
		f, _ := t.field(column) // The caller has found it.
		if decimal, ok := f.Type.(iceberg.DecimalType); ok {
			return fmt.Sprint("a number of scale ", decimal.Scale())
		}
		if name := f.Type.String(); name != "int" && name != "long" {
			return name
		}
		return "a number of scale 0"
	}
	return kind(a, x) == kind(b, y)
}
