package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

// Supposition takes the rows that the change adds to the table From, of which there are Rows, as added to To as well.
type Supposition struct {
	From, To string
	Rows     int64
}

// RunSupposing is Run for another change: from this one's head to that head with the supposed rows.
// Measures that the session has run together are followed from their results on the head, so they cost what those rows do.
// Nothing that it works out is kept. It needs DuckDB, since the rows are in no table that a cluster could read.
func (s *Session) RunSupposing(ctx context.Context, supposed []Supposition, requests *plan.Sheet) error {
	if s.Cluster != nil {
		return errors.New("the engine spark: it reads only the tables' own rows")
	}
	tables := map[string]*Table{}
	opts := s.Options
	opts.Table = func(ctx context.Context, name string) (*Table, error) {
		t, err := s.Table(ctx, name)
		if err != nil {
			return nil, err
		}
		if tables[t.Name] == nil {
			tables[t.Name] = t.atHead()
		}
		return tables[t.Name], nil
	}
	for _, rows := range supposed {
		to, err := opts.Table(ctx, rows.To)
		if err == nil {
			err = s.suppose(ctx, rows, to)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", rows.From, err)
		}
	}
	other := NewSession(opts)
	other.supposing, other.fullScans = true, s.fullScans
	for shape, ix := range s.indexes {
		other.indexes[shape] = ix.clone()
	}
	err := other.Run(ctx, requests)
	s.fullScans = other.fullScans
	return err
}

// suppose adds the supposed rows to a table's head, as one unit.
func (s *Session) suppose(ctx context.Context, supposed Supposition, to *Table) error {
	from, err := s.Table(ctx, supposed.From)
	if err != nil {
		return err
	}
	var read []iceberg.NestedField
	var cells []string
	for _, column := range to.Head.Schema.Fields() {
		var names []string
		for _, held := range from.columnsFor(column, to) {
			read, names = append(read, held), append(names, sql.Ident(held.Name))
		}
		if len(names) > 0 {
			cells = append(cells, "coalesce("+strings.Join(names, ", ")+") AS "+sql.Ident(column.Name))
		}
	}
	if len(cells) == 0 {
		return fmt.Errorf("it has no column of %s", to.Name)
	}
	rows, err := s.rows(ctx, relation{from, addedView}, &target{}, read, nil)
	if err != nil {
		return err
	}
	saved, err := s.DB.Save(ctx, scan.Statement{SQL: "SELECT " + strings.Join(cells, ", ") + " FROM (" + rows + ")", Secret: from.secret(read)})
	if err != nil {
		return err
	}
	unit, err := saved.AsUnit(digest("supposed", from.UUID, from.addedRows().key()), supposed.Rows, to.Head.Schema)
	if err != nil {
		return err
	}
	group := &lake.Group{Key: unit.Key, Files: 1, Rows: supposed.Rows, Units: func(context.Context) ([]lake.Unit, error) { return []lake.Unit{unit}, nil }}
	to.Added, to.Head.Groups = append(to.Added, unit), append(slices.Clip(to.Head.Groups), group)
	return nil
}

// columnsFor returns the readable columns of t that have the name of another table's column, or a name that it had and none has now.
func (t *Table) columnsFor(column iceberg.NestedField, of *Table) []iceberg.NestedField {
	return slices.DeleteFunc(t.Head.Schema.Fields(), func(own iceberg.NestedField) bool {
		if _, readable := scan.SQLType(own.Type); !readable {
			return true
		}
		if namesake, found := of.column(own.Name); found {
			return namesake.ID != column.ID
		}
		return !slices.ContainsFunc(of.Table.Metadata().Schemas(), func(earlier *iceberg.Schema) bool {
			was, had := earlier.FindFieldByID(column.ID)
			return had && strings.EqualFold(was.Name, own.Name)
		})
	})
}
