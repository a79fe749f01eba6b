package scan

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/duckdb/duckdb-go/v2"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// The results that wapgate reads itself are Arrow batches, built from the driver's typed values.
// The Arrow interfaces of the driver and of its bindings need a build tag, which `go install` doesn't give.

// A batch ends at either of these.
const (
	batchRows      = 2048
	batchTextBytes = 8 << 20
)

// Rows runs a query whose columns are numbers or VARCHAR, as plan.Cell makes them,
// and calls yield with each row of each batch. Past the limit, yield gets no row.
func (db *DB) Rows(ctx context.Context, s Statement, limit Limit, yield func(Row) error) (err error) {
	ctx, stop := db.Timed(ctx)
	defer stop()
	var rows *sql.Rows
	err = db.run(ctx, s, limit, func(query string) (err error) {
		rows, err = db.sql.QueryContext(ctx, query)
		return err
	})
	if rows != nil {
		defer func() { err = errors.Join(err, rows.Close()) }()
	}
	if err != nil {
		return err
	}
	schema, err := schemaOf(rows)
	if err != nil {
		return db.fail(ctx, err, s.Secret)
	}
	for {
		batch, err := nextBatch(rows, schema)
		if err != nil || batch.NumRows() == 0 {
			return db.fail(ctx, err, s.Secret)
		}
		columns := batch.Columns()
		if limit.metered() {
			columns = columns[:len(columns)-1]
		}
		for at := range int(batch.NumRows()) {
			if err := yield(Row{columns, at}); err != nil {
				return err
			}
		}
	}
}

func schemaOf(rows *sql.Rows) (*arrow.Schema, error) {
	// HUGEINT has 39 digits, and so may a sum of DECIMAL(38): too many for Arrow's 128 bits.
	const mostDigits = 39
	columns, err := rows.ColumnTypes()
	fields := make([]arrow.Field, len(columns))
	for i, column := range columns {
		fields[i] = arrow.Field{Name: column.Name(), Nullable: true}
		switch sqlType := column.DatabaseTypeName(); {
		case sqlType == "VARCHAR":
			fields[i].Type = arrow.BinaryTypes.LargeString
		case sqlType == "DOUBLE":
			fields[i].Type = arrow.PrimitiveTypes.Float64
		case !plan.IsExact(sqlType):
			return nil, fmt.Errorf("a result's column is %s, and must be exact, DOUBLE or VARCHAR", sqlType)
		case strings.HasPrefix(sqlType, "DECIMAL") || strings.HasPrefix(sqlType, "U") || sqlType == "HUGEINT":
			fields[i].Type = &arrow.Decimal256Type{Precision: mostDigits, Scale: int32(plan.ScaleOf(sqlType))}
		default:
			fields[i].Type = arrow.PrimitiveTypes.Int64
		}
	}
	return arrow.NewSchema(fields, nil), err
}

// nextBatch returns an empty batch after the last row. Its memory is Go's, so it needs no release.
func nextBatch(rows *sql.Rows, schema *arrow.Schema) (arrow.RecordBatch, error) {
	builder := array.NewRecordBuilder(memory.NewGoAllocator(), schema)
	cells, targets := make([]any, schema.NumFields()), make([]any, schema.NumFields())
	for i := range cells {
		targets[i] = &cells[i]
	}
	for n, textBytes := 0, 0; n < batchRows && textBytes < batchTextBytes && rows.Next(); n++ {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		for i, cell := range cells {
			column := builder.Field(i)
			switch cell := cell.(type) {
			case nil:
				column.AppendNull()
			case string:
				column.(*array.LargeStringBuilder).Append(cell)
				textBytes += len(cell)
			case float64:
				column.(*array.Float64Builder).Append(cell)
			case duckdb.Decimal:
				column.(*array.Decimal256Builder).Append(decimal256.FromBigInt(cell.Value))
			case *big.Int:
				column.(*array.Decimal256Builder).Append(decimal256.FromBigInt(cell))
			case uint8, uint16, uint32, uint64:
				column.(*array.Decimal256Builder).Append(decimal256.FromU64(reflect.ValueOf(cell).Uint()))
			default:
				column.(*array.Int64Builder).Append(reflect.ValueOf(cell).Int())
			}
		}
	}
	return builder.NewRecordBatch(), rows.Err()
}

// Row is one row of a batch.
type Row struct {
	columns []arrow.Array
	at      int
}

// Value returns the cell in a column.
func (r Row) Value(column int) plan.Value {
	if r.columns[column].IsNull(r.at) {
		return plan.Value{}
	}
	switch cells := r.columns[column].(type) {
	case *array.Int64:
		return plan.Value{Rat: new(big.Rat).SetInt64(cells.Value(r.at))}
	case *array.Decimal256:
		digits, scale := cells.Value(r.at).BigInt(), int(cells.DataType().(*arrow.Decimal256Type).Scale)
		if scale == 0 { // Most are, and SetFrac would look for a common divisor.
			return plan.Value{Rat: new(big.Rat).SetInt(digits)}
		}
		return plan.Value{Rat: new(big.Rat).SetFrac(digits, decimal256.GetScaleMultiplier(scale).BigInt()), Scale: scale}
	case *array.Float64:
		return plan.FromFloat(cells.Value(r.at))
	}
	text := r.columns[column].ValueStr(r.at)
	return plan.Value{Text: &text}
}

// Int returns a cell of a BIGINT column that has no nulls.
func (r Row) Int(column int) int64 { return r.columns[column].(*array.Int64).Value(r.at) }

// Float returns a cell of a DOUBLE column, and false for null.
func (r Row) Float(column int) (float64, bool) {
	cells := r.columns[column].(*array.Float64)
	return cells.Value(r.at), cells.IsValid(r.at)
}

// Text returns a cell of a VARCHAR column, which keeps its batch in memory. Null is empty.
func (r Row) Text(column int) string { return r.columns[column].(*array.LargeString).Value(r.at) }

// Values returns all the row's cells.
func (r Row) Values() []plan.Value {
	values := make([]plan.Value, len(r.columns))
	for column := range values {
		values[column] = r.Value(column)
	}
	return values
}

// Texts returns all the row's cells as text, with nil for null.
func (r Row) Texts() []*string {
	return lists.Map(r.Values(), plan.Value.Display)
}
