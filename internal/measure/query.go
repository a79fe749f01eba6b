package measure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/sql"
)

// Query returns all of a query's rows.
func (s *Session) Query(ctx context.Context, q plan.Query) (t plan.Table, err error) {
	cell := func(c scan.Column) string { return plan.Cell(sql.Ident(c.Name), c.Type) }
	err = s.query(ctx, q, cell, func(statement scan.Statement, columns []string) error {
		t = plan.Table{Columns: columns}
		return s.DB.Rows(ctx, statement, scan.Limit{}, func(row scan.Row) error {
			t.Rows = append(t.Rows, row.Values())
			return nil
		})
	})
	return t, err
}

// KeepRows stores a query's rows in a table of the DB, and returns its name.
func (s *Session) KeepRows(ctx context.Context, q plan.Query) (name string, err error) {
	err = s.query(ctx, q, asItIs, func(statement scan.Statement, _ []string) (err error) {
		name, err = s.DB.Keep(ctx, statement)
		return err
	})
	return name, err
}

// asItIs selects a column of a result in its own type.
func asItIs(c scan.Column) string { return sql.Ident(c.Name) }

// Reads returns the top-level columns that a query could read, by table.
func (s *Session) Reads(ctx context.Context, q plan.Query) (map[*Table][]iceberg.NestedField, error) {
	tree, err := s.DB.ParseQuery(ctx, q.SQL)
	if err != nil {
		return nil, err
	}
	b, err := s.bind(ctx, tree, q.Adhoc)
	reads := map[*Table][]iceberg.NestedField{}
	for _, r := range b.relations {
		reads[r.table] = columnsRead(r.table, b.tree)
	}
	return reads, err
}

// Printed returns a query's rows as DuckDB prints them.
func (s *Session) Printed(ctx context.Context, q plan.Query, limit scan.Limit) (rows report.Sample, err error) {
	text := func(c scan.Column) string { return "CAST(" + sql.Ident(c.Name) + " AS VARCHAR)" }
	err = s.query(ctx, q, text, func(statement scan.Statement, columns []string) error {
		rows = report.Sample{Columns: columns, Rows: [][]*string{}}
		return s.DB.Rows(ctx, statement, limit, func(row scan.Row) error {
			rows.Rows = append(rows.Rows, row.Texts())
			return nil
		})
	})
	return rows, err
}

// Arrow hands a query's rows to use as Arrow batches.
func (s *Session) Arrow(ctx context.Context, q plan.Query, limit scan.Limit, use func(array.RecordReader) error) error {
	portable := func(c scan.Column) string {
		switch c.Type {
		case "HUGEINT", "UHUGEINT":
			// These would arrive as floats.
			return "CAST(" + sql.Ident(c.Name) + " AS DECIMAL(38,0))"
		case "INTERVAL", "UUID", "JSON", "TIME WITH TIME ZONE":
			return "CAST(" + sql.Ident(c.Name) + " AS VARCHAR)"
		}
		return sql.Ident(c.Name)
	}
	return s.query(ctx, q, portable, func(statement scan.Statement, _ []string) error {
		return s.DB.Arrow(ctx, statement, limit, use)
	})
}

// query is where the rows of any SQL leave the files, and so where they are masked.
func (s *Session) query(ctx context.Context, q plan.Query, output func(scan.Column) string, run func(scan.Statement, []string) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", q.Name, err)
		}
	}()
	tree, err := s.DB.ParseQuery(ctx, q.SQL)
	if err != nil {
		return err
	}
	b, err := s.bind(ctx, tree, q.Adhoc)
	if err != nil {
		return err
	}
	columns, err := s.describeQuery(ctx, q, b)
	if err != nil {
		return err
	}
	secret, sources := false, s.rowsOf(q, b)
	definitions := make([]string, len(b.relations))
	for i, r := range b.relations {
		read := columnsRead(r.table, b.tree)
		secret = secret || (q.Raw || len(r.table.Leased) > 0) && r.table.secret(read)
		near, err := s.nearFor(ctx, q, r)
		if err != nil {
			return err
		}
		rows, err := sources.of(ctx, r, near)
		if err != nil {
			return fmt.Errorf("%s: %w", r.table.Name, err)
		}
		definitions[i] = pick(rows, read, cells(q, r.table))
	}
	var names, quoted, selected []string
	for _, c := range columns {
		names, quoted = append(names, c.Name), append(quoted, sql.Ident(c.Name))
		selected = append(selected, output(c)+" AS "+sql.Ident(c.Name))
	}
	return s.widening(ctx, b.tree, func(query string) error {
		query = fmt.Sprintf("SELECT %s FROM (%s) AS q(%s)", strings.Join(selected, ", "), b.complete(q, definitions, query), strings.Join(quoted, ", "))
		return run(scan.Statement{SQL: query, Secret: secret}, names)
	})
}

// complete puts a query beneath its relations, and masks its result if it asks for that.
func (b binding) complete(q plan.Query, definitions []string, sql string) string {
	sql = with(b.relations, definitions, sql)
	if q.RowsOf == "" {
		return sql
	}
	t := b.relations[slices.IndexFunc(b.relations, func(r relation) bool { return r.table.Name == q.RowsOf })].table
	q.Raw = false
	return pick(sql, t.Head.Schema.Fields(), cells(q, t))
}

func cells(q plan.Query, t *Table) func(iceberg.NestedField, string) string {
	if q.Raw {
		return unmasked
	}
	return t.hiddenFrom(q).Hide
}

// describeQuery checks a query on empty tables, before any file is opened.
func (s *Session) describeQuery(ctx context.Context, q plan.Query, b binding) ([]scan.Column, error) {
	query, err := s.DB.PrintQuery(ctx, b.tree)
	if err != nil {
		return nil, err
	}
	masked := false
	empty := make([]string, len(b.relations))
	for i, r := range b.relations {
		all := r.table.Head.Schema.Fields()
		empty[i] = pick(scan.Empty(all), all, cells(q, r.table))
		masked = masked || !q.Raw && r.table.secret(columnsRead(r.table, b.tree))
	}
	columns, err := s.DB.Describe(ctx, "SELECT * FROM ("+b.complete(q, empty, query)+")")
	if err != nil && masked && strings.Contains(err.Error(), "VARCHAR") {
		err = fmt.Errorf("%w (a restricted cell reads as the text %s)", err, mask.Hidden)
	}
	return columns, err
}

func (s *Session) nearFor(ctx context.Context, q plan.Query, r relation) (*keyRanges, error) {
	nears := nearsOf(q, r)
	if len(nears) != 1 {
		return nil, nil
	}
	return s.rangesOf(ctx, r.table, nears[0])
}

func nearsOf(q plan.Query, r relation) []plan.Near {
	return slices.DeleteFunc(slices.Clone(q.Near), func(near plan.Near) bool {
		return near.Relation != string(r.view)+"."+r.table.Name && (r.view != headView || near.Relation != r.table.Name)
	})
}
