package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// view says which of a table's rows a name in SQL stands for.
type view string

const (
	headView    view = "head"
	baseView    view = "base"
	addedView   view = "added"
	removedView view = "removed"
	// These leave out the rows that are alike. No namespace is likely to have such a name.
	gainedView view = "(gained)"
	lostView   view = "(lost)"
)

// isSide reports whether a view is a whole snapshot, and not some changed rows.
func (v view) isSide() bool { return v == headView || v == baseView }

// relation is a view of a table, as one statement names it.
type relation struct {
	table *Table
	view  view
}

func (r relation) name() string { return string(r.view) + ":" + r.table.Name }

// binding is a statement in which every table is one of the lake's. Its SQL runs
// only beneath a WITH clause that defines the relations, so a user's SQL can
// reach no file and no table of DuckDB's own.
type binding struct {
	tree      sql.Query
	relations []relation
}

// ctePrefix renames a user's CTEs. A name that is out of its CTE's scope then
// resolves to nothing, where DuckDB would try it as a table or a file.
const ctePrefix = "cte:"

type binder struct {
	*Session
	binding
	ctes map[string]bool
	// qualified holds the lower-case names that a column may be qualified with.
	qualified [][]string
	// columns holds the names that may be a column somewhere in the statement.
	columns []string
	adhoc   bool
}

// bind takes the tree for its own. Inputs name the columns that the caller will supply.
func (s *Session) bind(ctx context.Context, tree sql.Query, adhoc bool, inputs ...string) (binding, error) {
	b := &binder{Session: s, ctes: map[string]bool{}, columns: inputs, adhoc: adhoc}
	for query := range sql.All[sql.Query](tree) {
		ctes := query.Base().With
		for i := range ctes {
			b.ctes[strings.ToLower(ctes[i].Name)] = true
			ctes[i].Name = ctePrefix + ctes[i].Name
		}
		if recursive, ok := query.(*sql.RecursiveCTE); ok {
			recursive.Name = ctePrefix + recursive.Name
		}
	}
	for n := range sql.All[sql.Node](tree) {
		b.columns = append(b.columns, namesGiven(n)...)
		err := b.allow(n)
		if table, ok := n.(*sql.NamedTable); ok && err == nil {
			err = b.bindTable(ctx, table)
		}
		if err != nil {
			return binding{}, err
		}
	}
	b.tree = sql.Rewrite(tree, b.pin)
	return b.binding, nil
}

// namesGiven returns the names that a node gives to columns.
func namesGiven(n sql.Node) (names []string) {
	switch n := n.(type) {
	case *sql.NamedTable:
		return n.Columns
	case *sql.DerivedTable:
		return n.Columns
	case *sql.TableFunction:
		return n.Columns
	case sql.Query:
		for _, cte := range n.Base().With {
			names = append(names, cte.Columns...)
		}
	case sql.Expr:
		return []string{n.Base().Alias}
	}
	return names
}

// allow refuses what could reach past the masks or differ between two audits.
func (b *binder) allow(n sql.Node) error {
	switch n := n.(type) {
	case *sql.TableFunction:
		if !n.Call.Function().AllowedInFrom {
			return fmt.Errorf("the table function %s is not allowed; SQL may read only the lake's tables", n.Call.Name)
		}
	case *sql.Show:
		if n.Query == nil {
			return errors.New("SHOW is not allowed; try DESCRIBE with a table's name")
		}
	case *sql.NamedTable:
		if n.At != nil {
			return errors.New("AT is not allowed; tables are read at the audited snapshots")
		}
	case *sql.Sample:
		if !b.adhoc {
			return errors.New("sampling is not allowed, because an audit must give the same figures every time")
		}
	case *sql.FunctionCall:
		return b.allowFunction(n.Name)
	case *sql.WindowCall:
		return b.allowFunction(n.Name)
	}
	return nil
}

func (b *binder) allowFunction(name string) error {
	switch f := sql.Functions[name]; {
	case f.Forbidden:
		return fmt.Errorf("the function %s is not allowed", name)
	case f.Volatile && !b.adhoc:
		return fmt.Errorf("%s() is not allowed, because an audit must give the same figures every time", name)
	}
	return nil
}

func (b *binder) bindTable(ctx context.Context, n *sql.NamedTable) error {
	parts, short := n.Parts(), n.Name
	if n.Alias == "" {
		n.Alias = short
		// A nested namespace is one part here, and a column may spell out its levels.
		b.qualified = append(b.qualified, parts, strings.Split(strings.Join(parts, "."), "."))
	}
	n.Catalog, n.Schema = "", ""
	if len(parts) == 1 && b.ctes[strings.ToLower(short)] {
		n.Name = ctePrefix + short
		return nil
	}
	name := strings.Join(parts, ".")
	r := relation{view: headView}
	if prefix, rest, _ := strings.Cut(name, "."); strings.Contains(rest, ".") {
		if v := view(strings.ToLower(prefix)); slices.Contains([]view{baseView, addedView, removedView, gainedView, lostView}, v) {
			r.view, name = v, rest
		}
	}
	var err error
	if r.table, err = b.Table(ctx, name); err != nil {
		return err
	}
	if !slices.ContainsFunc(b.relations, func(other relation) bool { return other.name() == r.name() }) {
		b.relations = append(b.relations, r)
		for _, column := range r.table.Head.Schema.Fields() {
			b.columns = append(b.columns, column.Name)
		}
	}
	n.Name = r.name()
	return nil
}

// pin fixes the clock, and shortens `sales.orders.x` to the alias that the table now has.
func (b *binder) pin(n sql.Node) sql.Node {
	var pinned sql.Expr
	switch n := n.(type) {
	case *sql.FunctionCall:
		pinned = b.fixedTime(n.Function().Clock, n.Args)
	case *sql.ColumnRef:
		if pinned = b.fixedTime(b.clockNamed(n.Parts), nil); pinned == nil {
			pinned = b.shortened(n.Parts)
		}
	}
	if pinned == nil {
		return nil
	}
	return sql.As(pinned, n.(sql.Expr).Base().Alias)
}

// clockNamed returns what a name such as current_date reads of the clock.
func (b *binder) clockNamed(parts []string) sql.Clock {
	// DuckDB also takes a keyword after "alias.".
	name := strings.TrimPrefix(strings.ToLower(strings.Join(parts, ".")), "alias.")
	isName := func(column string) bool { return strings.EqualFold(column, name) }
	switch f := sql.Functions[name]; {
	case name == "localtime" && slices.ContainsFunc(b.columns, isName):
		// It is a likely name for a column. If DuckDB finds none in scope, scan.Options.NoLocalTime stops it.
	case f.Keyword, name == "current_localtimestamp":
		return f.Clock
	}
	return sql.NoClock
}

// shortened returns a column without its table's namespace, or nil if it names none.
func (b *binder) shortened(parts []string) sql.Expr {
	for _, table := range b.qualified {
		for from := range len(table) - 1 {
			prefix := table[from:]
			if len(parts) > len(prefix) && slices.EqualFunc(parts[:len(prefix)], prefix, strings.EqualFold) {
				return sql.Column(parts[len(prefix)-1:]...)
			}
		}
	}
	return nil
}

// fixedTime returns what a call gives at the audit's time, or nil if it doesn't read the clock.
func (b *binder) fixedTime(clock sql.Clock, args []sql.Expr) sql.Expr {
	if clock == sql.NoClock || (clock == sql.ClockAgo || clock == sql.ClockAge) && len(args) != 1 {
		return nil
	}
	now := clockAt(b.Now)
	switch clock {
	case sql.ClockDate:
		return sql.Cast(now, "DATE")
	case sql.ClockTimestamp:
		return sql.Cast(now, "TIMESTAMP")
	case sql.ClockTime:
		return sql.Cast(sql.Cast(now, "TIMESTAMP"), "TIME")
	case sql.ClockAgo:
		return sql.Call("-", now, sql.Cast(sql.Rewrite(args[0], b.pin), "INTERVAL"))
	case sql.ClockAge:
		return sql.Call("age", sql.Cast(sql.Cast(now, "DATE"), "TIMESTAMP"), sql.Rewrite(args[0], b.pin))
	}
	return now
}

// columnsRead returns the columns of t that the trees could read. It goes by
// name, so it may give too many, but never too few.
func columnsRead(t *Table, trees ...sql.Node) []iceberg.NestedField {
	names, aliases, bare := map[string]bool{}, map[string]bool{}, map[string]bool{}
	all := false
	for _, tree := range trees {
		for n := range sql.All[sql.Node](tree) {
			var named []string
			switch n := n.(type) {
			case *sql.ColumnRef:
				named = n.Parts
				if len(n.Parts) == 1 {
					bare[strings.ToLower(n.Parts[0])] = true
				}
			case *sql.Join:
				named = n.Using
				all = all || n.Match == "NATURAL"
			case *sql.NamedTable:
				aliases[strings.ToLower(n.Alias)] = true
				all = all || len(n.Columns) > 0
			case *sql.Star, *sql.PositionalRef, *sql.Pivot:
				all = true
			}
			for _, name := range named {
				names[strings.ToLower(name)] = true
			}
		}
	}
	// A table's name alone stands for its whole row.
	for alias := range aliases {
		all = all || bare[alias]
	}
	return slices.DeleteFunc(t.Head.Schema.Fields(), func(f iceberg.NestedField) bool { return !all && !names[strings.ToLower(f.Name)] })
}

// with puts a statement beneath the definitions of its relations.
func with(relations []relation, definitions []string, query string) string {
	if len(relations) == 0 {
		return query
	}
	defined := make([]string, len(relations))
	for i, r := range relations {
		defined[i] = sql.Ident(r.name()) + " AS NOT MATERIALIZED (" + definitions[i] + ")"
	}
	return "WITH " + strings.Join(defined, ", ") + " SELECT * FROM (" + query + ")"
}

// pick selects columns from a query by name, each through the function cell.
func pick(query string, columns []iceberg.NestedField, cell func(iceberg.NestedField, string) string) string {
	selected := lists.Map(columns, func(c iceberg.NestedField) string { return cell(c, sql.Ident(c.Name)) + " AS " + sql.Ident(c.Name) })
	if len(selected) == 0 {
		selected = []string{`NULL AS "no column"`}
	}
	return "SELECT " + strings.Join(selected, ", ") + " FROM (" + query + ")"
}

func unmasked(_ iceberg.NestedField, cell string) string { return cell }
