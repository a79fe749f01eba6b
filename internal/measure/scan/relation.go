package scan

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// UnitColumn holds, in a relation, the index of the unit that a row came from.
const UnitColumn = "__wapgate_unit"

// PositionColumn holds a row's position in its file.
const PositionColumn = "__wapgate_pos"

// Source is what it takes to read a table's files.
type Source struct {
	IO          iceio.IO
	Metadata    table.Metadata
	NameMapping iceberg.NameMapping
}

func (s Source) identityValue(file iceberg.DataFile, fieldID int) (any, bool) {
	spec := s.Metadata.PartitionSpecByID(int(file.SpecID()))
	if spec == nil {
		return nil, false
	}
	for _, f := range spec.Fields() {
		if _, identity := f.Transform.(iceberg.IdentityTransform); identity && f.SourceID() == fieldID {
			v, ok := file.Partition()[f.FieldID]
			return v, ok
		}
	}
	return nil, false
}

// Empty returns a query with the columns of a relation and no rows.
func Empty(columns []iceberg.NestedField) string {
	var selected []string
	for _, c := range columns {
		typ, _ := SQLType(c.Type)
		selected = append(selected, "CAST(NULL AS "+typ+") AS "+sql.Ident(c.Name))
	}
	return "SELECT " + strings.Join(append(selected, "CAST(0 AS BIGINT) AS "+UnitColumn), ", ") + " WHERE false"
}

// Relation returns a query for the live rows of units, with the given columns
// and then UnitColumn. The cells are not masked.
func (db *DB) Relation(ctx context.Context, source Source, units []lake.Unit, columns []iceberg.NestedField) (string, error) {
	if err := checkNames(columns); err != nil {
		return "", err
	}
	if len(units) == 0 {
		return Empty(columns), nil
	}
	return db.live(ctx, source, units, columns, false)
}

// Located is Relation for at least one unit, with PositionColumn last.
func (db *DB) Located(ctx context.Context, source Source, units []lake.Unit, columns []iceberg.NestedField) (string, error) {
	if err := checkNames(columns); err != nil {
		return "", err
	}
	return db.live(ctx, source, units, columns, true)
}

// checkNames refuses fields that SQL can't tell apart: it would read one for both.
func checkNames(fields []iceberg.NestedField) error {
	seen := map[string]string{}
	for _, f := range fields {
		folded := strings.ToLower(f.Name)
		if twin, ok := seen[folded]; ok {
			return fmt.Errorf("the names of its columns %s and %s differ only in case, so SQL can't tell them apart; rename one", twin, f.Name)
		}
		if strings.HasPrefix(folded, "__wapgate_") {
			return fmt.Errorf("its column %s has a name that wapgate uses itself; rename it", f.Name)
		}
		seen[folded] = f.Name
		if nested, ok := f.Type.(iceberg.NestedType); ok {
			if err := checkNames(nested.Fields()); err != nil {
				return err
			}
		}
	}
	return nil
}

// Lost returns a query, shaped like a relation, for the rows that are live in
// before[i] and not in after[i], which is the same data file with other deletes.
// It compares positions, so it reads the columns only of files that lost a row.
func (db *DB) Lost(ctx context.Context, source Source, before, after []lake.Unit, columns []iceberg.NestedField) (string, error) {
	if len(before) == 0 {
		return Empty(columns), nil
	}
	was, err := db.live(ctx, source, before, nil, true)
	if err != nil {
		return "", err
	}
	is, err := db.live(ctx, source, after, nil, true)
	if err != nil {
		return "", err
	}
	lost, err := db.Keep(ctx, Statement{fmt.Sprintf("SELECT * FROM (%s) ANTI JOIN (%s) USING (%s, %s)", was, is, UnitColumn, PositionColumn), true})
	if err != nil {
		return "", err
	}
	var files []iceberg.DataFile
	var indexes []int
	touched := Statement{SQL: fmt.Sprintf("SELECT DISTINCT %s FROM %s ORDER BY 1", UnitColumn, lost)}
	err = db.Rows(ctx, touched, Limit{}, func(row Row) error {
		i := int(row.Value(0).Int())
		files, indexes = append(files, before[i].Data), append(indexes, i)
		return nil
	})
	if err != nil || len(files) == 0 {
		return Empty(columns), err
	}
	rows, err := db.read(ctx, source, files, columns, true)
	return fmt.Sprintf("SELECT %s FROM (%s) AS r SEMI JOIN %s AS l ON l.%s = %s[r.file + 1] AND l.%s = r.pos",
		named(columns), rows, lost, UnitColumn, list(indexes, strconv.Itoa), PositionColumn), err
}

// named gives the columns of r their names.
func named(columns []iceberg.NestedField) string {
	var selected []string
	for i, c := range columns {
		selected = append(selected, fmt.Sprintf("r.v%d AS %s", i, sql.Ident(c.Name)))
	}
	return strings.Join(append(selected, "r.file AS "+UnitColumn), ", ")
}

func (db *DB) live(ctx context.Context, source Source, units []lake.Unit, columns []iceberg.NestedField, positions bool) (string, error) {
	d, err := db.loadDeletes(ctx, source, units)
	if err != nil {
		return "", err
	}
	withKeys := slices.Clone(columns)
	for _, e := range d.equalities {
		withKeys = append(withKeys, e.columns...)
	}
	rows, err := db.read(ctx, source, DataFiles(units), withKeys, positions || d.positions != "")
	if err != nil {
		return "", err
	}
	selected := named(columns)
	if positions {
		selected += ", r.pos AS " + PositionColumn
	}
	return "SELECT " + selected + " FROM (" + rows + ") AS r" + d.apply(len(columns)), nil
}

// DataFiles returns the data file of each unit.
func DataFiles(units []lake.Unit) []iceberg.DataFile {
	return lists.Map(units, func(u lake.Unit) iceberg.DataFile { return u.Data })
}

// read returns a query for all rows of files, with the columns v0, v1 and so on,
// `file` (an index into files) and, if asked, `pos`.
func (db *DB) read(ctx context.Context, source Source, files []iceberg.DataFile, columns []iceberg.NestedField, positions bool) (string, error) {
	opened, err := db.openAll(ctx, source.IO, files)
	if err != nil {
		return "", err
	}
	var layouts []*layout
	members := map[*layout][]int{}
	for i, f := range opened {
		if members[f.layout] == nil {
			layouts = append(layouts, f.layout)
		}
		members[f.layout] = append(members[f.layout], i)
	}
	queries := make([]string, len(layouts))
	for q, l := range layouts {
		indexes := members[l]
		alike, paths := make([]iceberg.DataFile, len(indexes)), make([]string, len(indexes))
		for i, at := range indexes {
			alike[i], paths[i] = files[at], opened[at].path
		}
		p, err := newProjection(source, alike, l)
		if err != nil {
			return "", err
		}
		selected := []string{fileIndex(indexes) + " AS file"}
		if positions {
			selected = append(selected, "file_row_number AS pos")
		}
		for i, c := range columns {
			cell, err := p.column(c)
			if err != nil {
				return "", err
			}
			selected = append(selected, fmt.Sprintf("%s AS v%d", cell, i))
		}
		if err := eachFile(ctx, len(indexes), func(i int) error { return db.fetch(source.IO, opened[indexes[i]], p.used) }); err != nil {
			return "", err
		}
		queries[q] = "SELECT " + strings.Join(selected, ", ") + " FROM " + p.from(paths)
	}
	return strings.Join(queries, " UNION ALL "), nil
}

// fileIndex maps DuckDB's file_index to the rising numbers in indexes.
func fileIndex(indexes []int) string {
	if indexes[len(indexes)-1]-indexes[0] == len(indexes)-1 {
		return fmt.Sprintf("CAST(file_index AS BIGINT) + %d", indexes[0])
	}
	return "CAST(" + list(indexes, strconv.Itoa) + "[CAST(file_index AS BIGINT) + 1] AS BIGINT)"
}

// ColumnList writes the names of columns as a select list.
func ColumnList(columns []iceberg.NestedField) string {
	return strings.Join(lists.Map(columns, func(c iceberg.NestedField) string { return sql.Ident(c.Name) }), ", ")
}
