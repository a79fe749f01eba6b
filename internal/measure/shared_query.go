package measure

import (
	"slices"
	"strconv"
	"strings"

	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// sharedQuery is the aggregates of some measures that share a FROM clause.
type sharedQuery struct {
	// from is a bound query with no select list.
	from       *sql.SelectQuery
	relations  []relation
	aggregates []*aggregate
	groupings  []Grouping
	// driver is the table whose units the query is computed over, one by one, or whose changes are
	// followed. If it is nil, the query is computed over whole tables, and reason says why.
	driver *Table
	reason string
	following
	// scanKey is the same for the queries that one statement can compute over the driver.
	scanKey string
	opaque  bool
	// volatile marks a query that uses the clock, whose results aren't worth keeping unless it has a window.
	volatile bool
	window   *window
	// pruned reports that the clock rules out enough of its files for the rest to be no full scan.
	pruned  bool
	owners  []string
	targets []*target
}

// Grouping is a GROUP BY list, and the first measure that asked for it. One with no keys covers all rows.
type Grouping struct {
	Owner string
	Keys  []sql.Expr
	// spelled marks the keys whose spellings are to be kept apart.
	spelled []bool
}

// target is a query's result over some rows: the base, the head, or a row set of one table.
type target struct {
	view  view
	rows  rowSet
	table *Table
	// lenient is gainedView or lostView if alike rows are left out of the row set.
	lenient view
	// only stands in for the sides of some tables.
	only   map[*Table]someRows
	result partial.Result
}

// rowCountAt is the place of the aggregate that counts the rows, in a query that mergedQuery made.
const rowCountAt = 0

// mergedQuery returns the query for a measure's aggregates that merge. Measures share one
// when they can, so that the files are read once.
func (e *execution) mergedQuery(c *compiledMeasure) *sharedQuery {
	reason := ""
	driver := plainDriver(c.from.From, c.relations)
	if driver == nil || sql.Contains(sql.ReadsOtherRows, c.from.Selecting(c.by...)) {
		reason = "its FROM clause is more than a table or a plain join"
	} else if readsWholeRows(c.relations, c.tree) {
		reason = "it reads whole rows"
	}
	// SQL must not meet rows that it didn't ask for: it may fail on the very ones that a branch mends.
	from := sql.Encode(c.from)
	key := digest(from, c.Rows, c.part)
	if c.usesNow {
		key = digest(key, c.Name)
	}
	// A subquery in a value brings tables of its own, which the others don't need.
	if reason != "" || c.Apart || sql.Contains(sql.ReadsOtherRows, c.tree) {
		key = strconv.Itoa(len(e.order))
	}
	q := e.queries[key]
	if q == nil {
		q = e.newQuery(c, reason)
		q.addAggregate(&aggregate{kind: partial.Count{}}, c.Name)
		e.queries[key] = q
		if reason == "" {
			q.driver, q.relations = driver, relationsIn(c.from, c.relations)
			q.scanKey = digest(from, driver.Name)
		}
	}
	q.addOwner(c.Name)
	return q
}

// readsWholeRows reports whether SQL takes columns without naming them. It would then meet those that are added
// to a driver's: the number of the unit, or a rollup's sums.
func readsWholeRows(relations []relation, trees ...sql.Node) bool {
	isRow := func(name string) bool {
		isAlias := func(n sql.Node) bool {
			table, ok := n.(*sql.NamedTable)
			return ok && strings.EqualFold(table.Alias, name)
		}
		hasColumn := func(r relation) bool {
			_, has := r.table.column(name)
			return has
		}
		return !slices.ContainsFunc(relations, hasColumn) && sql.Contains(isAlias, trees...)
	}
	return sql.Contains(func(n sql.Node) bool {
		ref, ok := n.(*sql.ColumnRef)
		return ok && len(ref.Parts) == 1 && isRow(ref.Parts[0]) || sql.Is[*sql.PositionalRef](n) || sql.IsColumnsStar(n)
	}, trees...)
}

func (q *sharedQuery) addOwner(name string) {
	if !slices.Contains(q.owners, name) {
		q.owners = append(q.owners, name)
	}
}

func (e *execution) newQuery(c *compiledMeasure, reason string) *sharedQuery {
	q := &sharedQuery{from: c.from, relations: c.relations, reason: reason, volatile: c.usesNow, owners: []string{c.Name}}
	e.order = append(e.order, q)
	return q
}

func relationsIn(tree sql.Query, all []relation) []relation {
	named := map[string]bool{}
	for table := range sql.All[*sql.NamedTable](tree) {
		named[table.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(r relation) bool { return !named[r.name()] })
}

func (q *sharedQuery) addAggregate(agg *aggregate, owner string) int {
	key := digest(agg.shape())
	at := slices.IndexFunc(q.aggregates, func(other *aggregate) bool { return other.key == key })
	if at < 0 {
		agg.key, agg.owner, at = key, owner, len(q.aggregates)
		q.aggregates = append(q.aggregates, agg)
	}
	return at
}

// addGrouping returns the number of a grouping. The one with no keys is never added.
func (q *sharedQuery) addGrouping(c *compiledMeasure) int {
	keys := c.by
	if len(keys) == 0 {
		return 0
	}
	at := slices.IndexFunc(q.groupings, func(g Grouping) bool { return slices.EqualFunc(g.Keys, keys, sql.Same) })
	if at < 0 {
		g := Grouping{Owner: c.Name, Keys: keys}
		for key := range keys {
			g.spelled = append(g.spelled, c.hasSpellings(key))
		}
		at, q.groupings = len(q.groupings), append(q.groupings, g)
	}
	return at
}

func (q *sharedQuery) want(t target) *target {
	for _, other := range q.targets {
		if other.view == t.view && other.lenient == t.lenient && other.rows.key() == t.rows.key() {
			return other
		}
	}
	q.targets = append(q.targets, &t)
	return &t
}

func (q *sharedQuery) kinds() partial.Kinds {
	return lists.Map(q.aggregates, func(agg *aggregate) partial.Kind { return agg.kind })
}

// allKeys returns the keys of all the query's groupings.
func (q *sharedQuery) allKeys() (keys []sql.Expr) {
	for _, g := range q.groupings {
		keys = append(keys, g.Keys...)
	}
	return keys
}

// trees returns all of the query's SQL.
func (q *sharedQuery) trees() []sql.Node {
	trees := []sql.Node{q.from}
	for _, agg := range q.aggregates {
		trees = append(trees, agg.arg, agg.filter)
	}
	for _, g := range q.groupings {
		trees = append(trees, sql.Select(g.Keys...))
	}
	return trees
}

// secret reports whether the query reads a restricted column.
func (q *sharedQuery) secret() bool { return q.readsRestricted(q.trees()...) }

func (q *sharedQuery) readsRestricted(trees ...sql.Node) bool {
	return slices.ContainsFunc(q.relations, func(r relation) bool { return r.table.secret(columnsRead(r.table, trees...)) })
}
