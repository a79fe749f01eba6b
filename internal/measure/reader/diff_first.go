package reader

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// A listing is sorted by the key, or with none by the columns in turn. Rows that cancel or
// pair are equal in the first of those. So the rows up to any values of them can be compared
// by themselves, and give exactly the start of the whole listing.

// firstRows is how many rows of the two sides together a preview compares.
const firstRows = 2048

// listFirstRows lists the start of a long comparison, which may be no row at all.
func (d *Differ) listFirstRows(ctx context.Context) error {
	defer func() { d.counts.partial = true }()
	condition, err := d.firstCondition(ctx, d.leadingColumns())
	if err != nil || condition == "" {
		return err
	}
	changes, err := d.reader.ChangesWhere(ctx, d.table, condition)
	if err == nil {
		_, err = d.pair(ctx, changes)
	}
	return err
}

// leadingColumns returns the first few that the listing is sorted by, for as long as they are compared
// and shown as they are, and can be written as constants.
func (d *Differ) leadingColumns() (leading []iceberg.NestedField) {
	const most = 4
	exact := []string{"boolean", "int", "long", "date", "time", "timestamp", "timestamptz", "string", "uuid"}
	sorted := d.key
	if len(sorted) == 0 {
		sorted = lists.Map(d.columns, func(c iceberg.NestedField) mask.Field { return mask.Field{NestedField: c} })
	}
	for _, f := range sorted[:min(len(sorted), most)] {
		_, decimal := f.Type.(iceberg.DecimalType)
		if len(f.Parents) > 0 || d.hidden.Touches(f) || d.table.Alike.Reaches(f.NestedField) || !decimal && !slices.Contains(exact, f.Type.Type()) {
			break
		}
		leading = append(leading, f.NestedField)
	}
	return leading
}

// firstCondition returns SQL that picks at most firstRows rows, the first by some columns. It is "" if there is none.
func (d *Differ) firstCondition(ctx context.Context, leading []iceberg.NestedField) (string, error) {
	if len(leading) == 0 {
		return "", nil
	}
	var sides []string
	for _, units := range [][]lake.Unit{d.table.Added, d.table.Removed} {
		rows, err := d.reader.DB.Relation(ctx, d.table.Source(), units, leading)
		if err != nil {
			return "", err
		}
		sides = append(sides, "FROM ("+rows+")")
	}
	names := lists.Map(leading, func(c iceberg.NestedField) string { return sql.Ident(c.Name) })
	query := fmt.Sprintf("SELECT CAST(COLUMNS(*) AS VARCHAR) FROM (SELECT %s FROM (%s) ORDER BY %[1]s LIMIT 1 OFFSET %[3]d)",
		strings.Join(names, ", "), strings.Join(sides, " UNION ALL "), firstRows)
	var next []*string
	if err := d.readText(ctx, query, scan.Limit{}, func(row []*string) { next = row }); err != nil {
		return "", err
	}
	// Nulls come last, and no comparison with one is true. So the bound ends before the first.
	var bound []string
	for i, text := range next {
		if text == nil {
			break
		}
		constant, err := scan.Constant(*text, leading[i].Type)
		if err != nil {
			return "", err
		}
		bound = append(bound, constant)
	}
	if len(bound) == 0 {
		return "", nil
	}
	before := "false"
	for i, value := range slices.Backward(bound) {
		before = fmt.Sprintf("%s <= %s AND (%[1]s < %[2]s OR %s)", names[i], value, before)
	}
	return before, nil
}
