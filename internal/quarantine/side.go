package quarantine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/ingest/datafile"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// ownColumns are those that a side table has besides its source's.
var ownColumns = []iceberg.NestedField{
	{Name: lake.ColumnReasons, Type: iceberg.PrimitiveTypes.String, Doc: "The checks that the row failed, one on each line"},
	{Name: lake.ColumnBranch, Type: iceberg.PrimitiveTypes.String, Doc: "The branch that brought the row"},
	{Name: lake.ColumnTime, Type: iceberg.PrimitiveTypes.TimestampTz, Doc: "When the row was set aside"},
}

// side is a side table, as a branch is about to write it.
type side struct {
	*lake.Workspace
	name  string
	table *table.Table
}

// openSide builds on the branch's own commits if it has any, and else on today's main.
func openSide(ctx context.Context, name string, tbl *table.Table, branch string) (side, error) {
	own, err := lake.OwnCommits(tbl.Metadata(), branch)
	if err != nil {
		return side{}, fmt.Errorf("%s: %w", name, err)
	}
	open := lake.Open
	if len(own) == 0 {
		open = lake.OpenOnMain
	}
	w, err := open(ctx, name, tbl, branch)
	return side{w, name, tbl}, err
}

// store writes rows that have some columns to new files. It returns the write that adds them, and the columns that the table lacks.
func (s side) store(ctx context.Context, db *scan.DB, rows scan.Statement, columns []iceberg.NestedField) (write lake.Write, err error) {
	lastID := s.table.Metadata().LastColumnID()
	fields, err := holding(s.Schema.Fields(), columns, "", &lastID)
	if err != nil {
		return write, fmt.Errorf("%s: %w", s.name, err)
	}
	write.Schema = iceberg.NewSchemaWithIdentifiers(s.Schema.ID, s.Schema.IdentifierFieldIDs, fields...)
	cells := lists.Map(fields, func(f iceberg.NestedField) string {
		cell := "NULL"
		if indexByName(columns, f.Name) >= 0 {
			cell = "r." + sql.Ident(f.Name)
		}
		// DuckDB casts a struct field by field, by name.
		sqlType, _ := scan.SQLType(f.Type)
		return "CAST(" + cell + " AS " + sqlType + ") AS " + sql.Ident(f.Name)
	})
	rows.SQL = "SELECT " + strings.Join(cells, ", ") + " FROM (" + rows.SQL + ") AS r"
	w, err := datafile.NewWriter(ctx, s.table, write.Schema)
	if err == nil {
		write.Add, err = writeRows(ctx, db, w, rows)
	}
	if err != nil {
		return write, fmt.Errorf("%s: %w", s.name, err)
	}
	return write, nil
}

// takes reports that files which were stored for another reading of the table still fit it.
func (s side) takes(write lake.Write, storedFor side) bool {
	is, was := s.table.Metadata(), storedFor.table.Metadata()
	return is.TableUUID() == was.TableUUID() && s.Schema.Equals(storedFor.Schema) &&
		(write.Schema.Equals(s.Schema) || is.LastColumnID() == was.LastColumnID())
}

// holding returns a side table's fields, added to and widened so that they hold those of its source. It
// matches by name, and drops nothing. New fields are optional, and take the ids after *lastID.
func holding(fields, source []iceberg.NestedField, parent string, lastID *int) ([]iceberg.NestedField, error) {
	fields = slices.Clone(fields)
	for _, wanted := range source {
		at := indexByName(fields, wanted.Name)
		if at < 0 {
			fields = append(fields, optionalCopy(wanted, lastID))
			continue
		}
		switch has := fields[at].Type; {
		case lake.Widens(has, wanted.Type) && len(lake.Children(has)) > 0:
			inner, err := holding(lake.Children(has), lake.Children(wanted.Type), parent+wanted.Name+".", lastID)
			if err != nil {
				return nil, err
			}
			fields[at].Type = lake.WithChildren(has, inner)
		case lake.Widens(has, wanted.Type):
			fields[at].Type = wanted.Type
		case !lake.Widens(wanted.Type, has):
			return nil, fmt.Errorf("its column %s is %s, and can't hold the %s that is to be set aside; rename it, or name another side table", parent+wanted.Name, has, wanted.Type)
		}
	}
	return fields, nil
}

func optionalCopy(f iceberg.NestedField, lastID *int) iceberg.NestedField {
	*lastID++
	copied := iceberg.NestedField{ID: *lastID, Name: f.Name, Doc: f.Doc}
	copied.Type = lake.WithChildren(f.Type, lists.Map(lake.Children(f.Type), func(inner iceberg.NestedField) iceberg.NestedField { return optionalCopy(inner, lastID) }))
	return copied
}

func indexByName(fields []iceberg.NestedField, name string) int {
	return slices.IndexFunc(fields, func(f iceberg.NestedField) bool { return strings.EqualFold(f.Name, name) })
}
