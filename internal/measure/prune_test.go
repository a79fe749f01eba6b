package measure

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

// rowsNearKey counts the rows that equal a key, in the files whose bounds could hold it.
func rowsNearKey(t *testing.T, s *Session, column, key string) int64 {
	near := []plan.Near{{Relation: "shop.events", Column: column, Keys: "SELECT " + key}}
	query := plan.Query{Name: "the key", Raw: true, Near: near, SQL: "SELECT count(*) FROM shop.events WHERE " + column + " = " + key}
	return must(s.Query(t.Context(), query)).Rows[0][0].Int()
}

// A file that is registered as it is gets its footer's numbers for bounds, whatever their unit.
func TestBoundsInAnotherUnitOfTimeHideNoRow(t *testing.T) {
	at := time.Date(2024, 3, 1, 12, 0, 0, 0, time.UTC)
	for _, unit := range []arrow.TimeUnit{arrow.Millisecond, arrow.Microsecond} {
		t.Run(unit.String(), func(t *testing.T) {
			l := laketest.New(t)
			events, path := l.Create("shop.events", "ts timestamptz"), filepath.Join(l.Dir, "registered.parquet")
			schema := arrow.NewSchema([]arrow.Field{{Name: "ts", Type: &arrow.TimestampType{Unit: unit, TimeZone: "UTC"}, Nullable: true}}, nil)
			rows := must(array.TableFromJSON(arrowmemory.DefaultAllocator, schema, []string{`[{"ts": "2024-03-01T12:00:00Z"}]`}))
			must(0, pqarrow.WriteTable(rows, must(os.Create(path)), 1, nil, pqarrow.DefaultWriterProps()))
			events.Transact(func(tx *table.Transaction) error { return tx.AddFiles(t.Context(), []string{path}, nil, false) })
			events.Branch("b").Cut()

			s := sessionOn(t, l, Options{Now: at}, "shop.events")
			today := plan.Measure{Name: "today", From: "shop.events WHERE ts >= current_date", Values: []string{"count(*)"}}
			if got := measureAll(t, s, today)[0].Head[0].Values[0].Int(); got != 1 {
				t.Errorf("today has %d rows, want 1", got)
			}
			if got := rowsNearKey(t, s, "ts", "TIMESTAMPTZ '2024-03-01 12:00:00+00'"); got != 1 {
				t.Errorf("%d rows have the key, want 1", got)
			}
		})
	}
}

func TestBoundsOfDecimalsHoldTheirKeys(t *testing.T) {
	keys := []string{"-655.36", "-2.56", "-1.28", "-0.01", "0.00", "1.28", "2.56"}
	for _, precision := range []int{9, 18, 38} {
		l := laketest.New(t)
		events := l.Create("shop.events", fmt.Sprintf("id decimal(%d,2)", precision))
		for i := 1; i < len(keys); i++ {
			events.Main().Append([]any{keys[i-1]}, []any{keys[i]})
		}
		events.Main().Append([]any{keys[0]}, []any{keys[len(keys)-1]})
		events.Branch("b").Cut()
		s := sessionOn(t, l, Options{}, "shop.events")
		for _, key := range keys {
			if got := rowsNearKey(t, s, "id", key); got != 2 {
				t.Errorf("with %d digits, %d rows have the key %s, want 2", precision, got, key)
			}
		}
	}
}
