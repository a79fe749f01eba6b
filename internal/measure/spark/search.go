package spark

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
)

// mostKeyBytes bounds a set of keys, which goes to Spark's driver in one message.
var mostKeyBytes int64 = maxMessage / 2

var errManyKeys = measure.Declined{Reason: "the keys to look for are too many to send to Spark"}

// Search implements measure.Cluster.
func (c *Cluster) Search(ctx context.Context, request measure.Search) error {
	t := &translation{ctx: ctx, Cluster: c}
	head := &keyedHead{translation: t, table: request.Table, columns: slices.Clone(request.Columns)}
	var sought, conditions []string
	for _, set := range request.Among {
		key, view := head.key(set.Field), c.newView()
		if t.err != nil {
			return t.err
		}
		err := c.sendKeys(ctx, view, set)
		if errors.Is(err, errManyKeys) && request.Twins != nil {
			// All of the table's twins include those of these keys.
			sought = nil
			break
		}
		if err != nil {
			return err
		}
		defer c.drop(ctx, view)
		sought = append(sought, exists(view, "other.k <=> r."+key))
	}
	if reference := request.Orphans; reference != nil {
		parent := &keyedHead{translation: t, table: reference.Parent}
		from, to := head.key(reference.From), parent.key(reference.To)
		t.fail(joinable(sqlTypeOf(reference.From.Type), sqlTypeOf(reference.To.Type)))
		conditions = append(conditions, "r."+from+" IS NOT NULL", "NOT "+exists(parent.query(), "other."+to+" = r."+from))
	}
	if sought != nil {
		conditions = append(conditions, "("+strings.Join(sought, " OR ")+")")
	}
	var twins []string
	for _, f := range request.Twins {
		twins = append(twins, head.key(f))
		if !request.NullsEqual {
			conditions = append(conditions, "r."+twins[len(twins)-1]+" IS NOT NULL")
		}
	}
	rows := head.query() + " AS r"
	if conditions != nil {
		rows += " WHERE " + strings.Join(conditions, " AND ")
	}
	if twins != nil {
		rows = "(SELECT *, count(*) OVER (PARTITION BY " + strings.Join(twins, ", ") + ") AS copies FROM " + rows + ") WHERE copies > 1"
	}
	if t.err != nil {
		return t.err
	}
	into := request.Into
	into.Secret = into.Secret || readsOtherSecrets(request)
	return c.fetch(ctx, fetch{query: "SELECT " + columnNames(len(request.Columns)) + " FROM " + rows, decoded: decodeAll(request.Columns), into: into})
}

// readsOtherSecrets reports whether a search joins the head to restricted cells.
func readsOtherSecrets(request measure.Search) bool {
	if reference := request.Orphans; reference != nil {
		return reference.Parent.Restricted.Covers(reference.To)
	}
	return slices.ContainsFunc(request.Among, func(set measure.KeySet) bool { return set.Keys.Secret })
}

func exists(rows, condition string) string {
	return "EXISTS (SELECT 1 FROM " + rows + " AS other WHERE " + condition + ")"
}

// keyedHead is a table's head: some columns as they cross, and the keys that Spark joins on.
type keyedHead struct {
	*translation
	table   *measure.Table
	columns []iceberg.NestedField
	keys    []string
}

// key adds a field as a key, and returns its name. Keys are equal in Spark if they are in DuckDB.
func (h *keyedHead) key(f mask.Field) string {
	form, crosses := formOf(f.Type)
	if !crosses {
		return h.refuse("the key %s of %s, of type %s,", f.Path, h.table.Name, f.Type).sql
	}
	path := f.Line()
	if !slices.ContainsFunc(h.columns, func(c iceberg.NestedField) bool { return c.ID == path[0].ID }) {
		h.columns = append(h.columns, path[0])
	}
	var steps []string
	fields := h.columns
	for _, step := range path {
		steps = append(steps, columnName(slices.IndexFunc(fields, func(c iceberg.NestedField) bool { return c.ID == step.ID })))
		if nested, ok := step.Type.(iceberg.NestedType); ok {
			fields = nested.Fields()
		}
	}
	cell, name := strings.Join(steps, "."), fmt.Sprint("k", len(h.keys))
	if form == floatForm {
		// As numbers, 0.0 equals -0.0 in both engines, and NaN itself.
		cell = cast(cell, double)
	}
	h.keys = append(h.keys, cell+" AS "+name)
	return name
}

// query comes after the last call of key.
func (h *keyedHead) query() string {
	rows := h.union(h.table, h.head(h.table), func(p projection) []string { return p.encodeAll(h.columns) })
	return "(SELECT *, " + strings.Join(h.keys, ", ") + " FROM (" + rows + "))"
}

// joinable declines keys of two types, which the engines might cast differently.
func joinable(a, b string) error {
	if a == b || plan.IsExact(a) && plan.IsExact(b) && plan.ScaleOf(a) == plan.ScaleOf(b) {
		return nil
	}
	return measure.Declined{Reason: "comparing " + a + " with " + b + " doesn't carry over to Spark"}
}

// sendKeys makes a view of a set's keys, in the column k. They go as data, so no log of queries has them.
func (c *Cluster) sendKeys(ctx context.Context, view string, set measure.KeySet) error {
	ctx, stop := c.db.Timed(ctx)
	defer stop()
	keys := set.Keys
	described, err := c.db.Describe(ctx, keys.SQL)
	if err != nil {
		return err
	}
	if err := joinable(described[0].Type, sqlTypeOf(set.Field.Type)); err != nil {
		return err
	}
	form, _ := formOf(set.Field.Type)
	keys.SQL = fmt.Sprintf("SELECT DISTINCT %s AS k FROM (%s) AS keys(cell) WHERE %t OR cell IS NOT NULL", fmt.Sprintf(form.key, "cell"), keys.SQL, set.Nulls)
	return c.db.Arrow(ctx, keys, scan.Limit{}, func(reader array.RecordReader) error {
		var batches []arrow.RecordBatch
		var bytes int64
		for reader.Next() {
			batch := reader.RecordBatch()
			bytes += bytesOf(batch.Column(0))
			if bytes > mostKeyBytes {
				return errManyKeys
			}
			batch.Retain()
			defer batch.Release()
			batches = append(batches, batch)
		}
		if err := reader.Err(); err != nil {
			return err
		}
		rows := array.NewTableFromRecords(reader.Schema(), batches)
		defer rows.Release()
		return c.send(ctx, view, rows, keys.Secret)
	})
}

// bytesOf measures a column that isn't nested.
func bytesOf(column arrow.Array) (bytes int64) {
	for _, buffer := range column.Data().Buffers() {
		if buffer != nil {
			bytes += int64(buffer.Len())
		}
	}
	return bytes
}
