package scan

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
)

// SurplusColumn holds how many more times a row is on one side of a comparison than on the other.
const SurplusColumn = "__wapgate_surplus"

// numberColumn holds a row's place in a stretch, from 0.
const numberColumn = "__wapgate_number"

// Stretch is the rows of some units from one number up to another. Rows are
// numbered through the files in order, the deleted ones too.
type Stretch struct {
	Units    []lake.Unit
	From, To int64
}

// Whole is the stretch of all the rows of units.
func Whole(units []lake.Unit) Stretch { return Stretch{Units: units, To: lake.Rows(units)} }

// Len counts the rows, the deleted ones too.
func (s Stretch) Len() int64 { return s.To - s.From }

// Cut splits a stretch before a row, or at its nearer end if it lacks that row.
func (s Stretch) Cut(at int64) (before, rest Stretch) {
	at = min(max(at, s.From), s.To)
	return Stretch{s.Units, s.From, at}, Stretch{s.Units, at, s.To}
}

// Stretch returns a query for a stretch's live rows, with at least the given columns.
// The caller has passed its files to Check, so their manifests' counts are true.
func (db *DB) Stretch(ctx context.Context, source Source, s Stretch, columns []iceberg.NestedField) (string, error) {
	if err := checkNames(columns); err != nil {
		return "", err
	}
	var queries []string
	for _, p := range s.pieces() {
		rows, err := db.live(ctx, source, p.units, columns, true)
		if err != nil {
			return "", err
		}
		starts := list(p.starts, func(n int64) string { return fmt.Sprint(n) })
		queries = append(queries, fmt.Sprintf("SELECT %s, CAST(%s AS BIGINT[])[%s + 1] + %s AS %s FROM (%s)%s",
			ColumnList(columns), starts, UnitColumn, PositionColumn, numberColumn, rows, p.filter))
	}
	if len(queries) == 0 {
		return fmt.Sprintf("SELECT *, CAST(0 AS BIGINT) AS %s FROM (%s)", numberColumn, Empty(columns)), nil
	}
	return strings.Join(queries, " UNION ALL "), nil
}

// piece is the files that a stretch holds whole, or one that it holds a part of.
type piece struct {
	units []lake.Unit
	// starts holds the place in the stretch of each file's first row. It is negative if that row is before the stretch.
	starts []int64
	// filter picks the part. DuckDB skips the row groups outside it.
	filter string
}

func (s Stretch) pieces() (pieces []piece) {
	var whole piece
	next := -s.From
	for _, u := range s.Units {
		start, end := next, next+u.Data.Count()
		next = end
		switch {
		case max(start, 0) >= min(end, s.Len()):
		case start >= 0 && end <= s.Len():
			whole.units, whole.starts = append(whole.units, u), append(whole.starts, start)
		default:
			filter := fmt.Sprintf(" WHERE %s >= %d AND %[1]s < %[3]d", PositionColumn, -start, s.Len()-start)
			pieces = append(pieces, piece{[]lake.Unit{u}, []int64{start}, filter})
		}
	}
	if len(whole.units) > 0 {
		pieces = append(pieces, whole)
	}
	return pieces
}
