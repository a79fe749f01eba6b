package scan

import (
	"context"
	"database/sql/driver"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/support/panics"
)

// The field ids that Iceberg reserves for the columns of a position delete file.
const (
	deletePathID = 2147483546
	deletePosID  = 2147483545
)

// deletes are the delete files of some units, loaded into DuckDB.
type deletes struct {
	// positions names a table of (file, pos), if there are any.
	positions  string
	equalities []equality
}

// equality holds the equality deletes that compare the same fields.
type equality struct {
	// columns lead to the compared fields, and depths say how deep in structs those are.
	columns []iceberg.NestedField
	depths  []int
	// keys names a table of each deleted key and the delete files that hold it;
	// applies names one of each unit and the delete files that apply to it.
	keys, applies string
}

// deletion is a delete file, and the number of a unit that it applies to.
type deletion struct {
	iceberg.DataFile
	unit int
}

func (db *DB) loadDeletes(ctx context.Context, source Source, units []lake.Unit) (d deletes, err error) {
	var vectors, positional []deletion
	byFields := map[string][]deletion{}
	for i, u := range units {
		for _, file := range u.Deletes {
			switch {
			case file.ContentType() == iceberg.EntryContentEqDeletes:
				fields := fmt.Sprint(slices.Sorted(slices.Values(file.EqualityFieldIDs())))
				byFields[fields] = append(byFields[fields], deletion{file, i})
			case file.FileFormat() == iceberg.PuffinFile:
				vectors = append(vectors, deletion{file, i})
			default:
				positional = append(positional, deletion{file, i})
			}
		}
	}
	if len(vectors) > 0 || len(positional) > 0 {
		if d.positions, err = db.loadVectors(ctx, source, vectors); err != nil {
			return d, err
		}
	}
	if len(positional) > 0 {
		if err := db.loadPositions(ctx, source, units, positional, d.positions); err != nil {
			return d, err
		}
	}
	for _, fields := range slices.Sorted(maps.Keys(byFields)) {
		e, err := db.loadEquality(ctx, source, units, byFields[fields])
		if err != nil {
			return d, err
		}
		d.equalities = append(d.equalities, e)
	}
	return d, nil
}

func (db *DB) loadVectors(ctx context.Context, source Source, vectors []deletion) (string, error) {
	return db.fill(ctx, "file BIGINT, pos BIGINT", func(add func(...driver.Value) error) error {
		for _, vector := range vectors {
			bitmap, err := panics.Value(func() (*dv.RoaringPositionBitmap, error) { return dv.ReadDV(source.IO, vector.DataFile) })
			if err != nil {
				return fmt.Errorf("read the deletion vector in %s: %w", vector.FilePath(), err)
			}
			db.files.count(vector.FilePath(), *vector.ContentSizeInBytes())
			for pos := range bitmap.Positions() {
				if err := add(int64(vector.unit), int64(pos)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// readDeletions returns a query, as read does, for the rows of the distinct delete
// files. It also names a table that pairs each of those with the units that it applies to.
func (db *DB) readDeletions(ctx context.Context, source Source, units []lake.Unit, deletions []deletion, columns []iceberg.NestedField) (rows, pairs string, err error) {
	var files []iceberg.DataFile
	pairs, err = db.fill(ctx, "unit BIGINT, del BIGINT, path VARCHAR", func(add func(...driver.Value) error) error {
		numbers := map[string]int{}
		for _, d := range deletions {
			if _, seen := numbers[d.FilePath()]; !seen {
				numbers[d.FilePath()] = len(files)
				files = append(files, d.DataFile)
			}
			if err := add(int64(d.unit), int64(numbers[d.FilePath()]), units[d.unit].Data.FilePath()); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return "", "", err
	}
	rows, err = db.read(ctx, source, files, columns, false)
	return rows, pairs, err
}

func (db *DB) loadPositions(ctx context.Context, source Source, units []lake.Unit, deletions []deletion, into string) error {
	source.NameMapping = iceberg.NameMapping{{Names: []string{"file_path"}, FieldID: new(deletePathID)}, {Names: []string{"pos"}, FieldID: new(deletePosID)}}
	rows, pairs, err := db.readDeletions(ctx, source, units, deletions, []iceberg.NestedField{
		{ID: deletePathID, Name: "file_path", Type: iceberg.PrimitiveTypes.String},
		{ID: deletePosID, Name: "pos", Type: iceberg.PrimitiveTypes.Int64},
	})
	if err != nil {
		return err
	}
	return db.exec(ctx, Statement{SQL: fmt.Sprintf(
		"INSERT INTO %s SELECT p.unit, d.v1 FROM (%s) AS d JOIN %s AS p ON p.del = d.file AND p.path = d.v0", into, rows, pairs)})
}

func (db *DB) loadEquality(ctx context.Context, source Source, units []lake.Unit, deletions []deletion) (e equality, err error) {
	var keys []string
	for i, id := range deletions[0].EqualityFieldIDs() {
		column, depth, ok := source.pathTo(id)
		if !ok {
			return e, fmt.Errorf("read %s: it deletes by field %d, which no schema of the table has", deletions[0].FilePath(), id)
		}
		e.columns, e.depths = append(e.columns, column), append(e.depths, depth)
		keys = append(keys, fmt.Sprintf("%s AS k%d", descend(fmt.Sprint("v", i), depth), i))
	}
	if len(keys) == 0 {
		return e, fmt.Errorf("read %s: it is an equality delete file that names no field", deletions[0].FilePath())
	}
	rows, pairs, err := db.readDeletions(ctx, source, units, deletions, e.columns)
	if err != nil {
		return e, err
	}
	e.keys, err = db.Keep(ctx, Statement{"SELECT " + strings.Join(keys, ", ") + ", list(file) AS dels FROM (" + rows + ") GROUP BY ALL", true})
	if err != nil {
		return e, fmt.Errorf("read the equality deletes in %s: %w", deletions[0].FilePath(), err)
	}
	e.applies = "(SELECT unit, list(del) AS dels FROM " + pairs + " GROUP BY unit)"
	return e, nil
}

// pathTo returns the column that holds a field, cut down to that field. The
// field may have been dropped since the deletes were written.
func (s Source) pathTo(id int) (column iceberg.NestedField, depth int, ok bool) {
	for _, schema := range slices.Backward(append(slices.Clone(s.Metadata.Schemas()), s.Metadata.CurrentSchema())) {
		if column, depth, ok = pathIn(schema.Fields(), id); ok {
			break
		}
	}
	return column, depth, ok
}

func pathIn(fields []iceberg.NestedField, id int) (iceberg.NestedField, int, bool) {
	for _, f := range fields {
		if f.ID == id {
			return f, 0, true
		}
		if s, ok := f.Type.(*iceberg.StructType); ok {
			if inner, depth, ok := pathIn(s.FieldList, id); ok {
				f.Type = &iceberg.StructType{FieldList: []iceberg.NestedField{inner}}
				return f, depth + 1, true
			}
		}
	}
	return iceberg.NestedField{}, 0, false
}

func descend(sql string, depth int) string {
	return strings.Repeat("struct_extract_at(", depth) + sql + strings.Repeat(", 1)", depth)
}

// apply returns the joins and the filter that drop deleted rows from r, whose
// key columns start at v<next>.
func (d deletes) apply(next int) string {
	var sql strings.Builder
	if d.positions != "" {
		sql.WriteString(" ANTI JOIN " + d.positions + " AS p ON p.file = r.file AND p.pos = r.pos")
	}
	var alive []string
	for n, e := range d.equalities {
		on := make([]string, len(e.columns))
		for i, depth := range e.depths {
			on[i] = fmt.Sprintf("e%d.k%d IS NOT DISTINCT FROM %s", n, i, descend(fmt.Sprint("r.v", next), depth))
			next++
		}
		fmt.Fprintf(&sql, " LEFT JOIN %s AS e%d ON %s LEFT JOIN %s AS a%[2]d ON a%[2]d.unit = r.file", e.keys, n, strings.Join(on, " AND "), e.applies)
		alive = append(alive, fmt.Sprintf("NOT coalesce(list_has_any(e%d.dels, a%[1]d.dels), false)", n))
	}
	if len(alive) > 0 {
		sql.WriteString(" WHERE " + strings.Join(alive, " AND "))
	}
	return sql.String()
}
