package scan

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/duckdb/duckdb-go/v2"

	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/panics"
)

// Two stretches are compared by a full join on all their cells, which costs half of what
// grouping them does. A join gives a row once for each equal row on the other side. So
// pairingFunction counts each row only the first time that it comes: +1 for a row of plus,
// and -1 for a row of minus. The rows of a pair are equal, so however they were paired,
// the counts of equal rows add up to their surplus. Nearly every pair counts 0, and is dropped.
const pairingFunction = "__wapgate_pairing"

// numberBits is the room for each side's row in pairingFunction's argument, where 0 stands for no row.
const numberBits = 31

// MaxCancel is the longest stretch that Cancel takes.
const MaxCancel = 1<<numberBits - 1

// ErrManyCopies says that so many rows are equal that a join of them would be slow.
var ErrManyCopies = errors.New("too many rows are equal to pair them")

// Remainder is what Cancel leaves.
type Remainder struct {
	// Table holds rows with a SurplusColumn. Those that are equal are still to be summed.
	Table string
	// Paired and Unpaired count the rows of both sides that had an equal on the other, and that had none.
	Paired, Unpaired int64
	// Shift is how much later in minus than in plus the paired rows were, on average.
	Shift int64
}

// Cancel drops the rows that are in both of two stretches. One of them should fit in memory.
func (db *DB) Cancel(ctx context.Context, source Source, plus, minus Stretch, columns []iceberg.NestedField, secret bool) (Remainder, error) {
	query, err := db.pairs(ctx, source, plus, minus, columns)
	if err != nil {
		return Remainder{}, err
	}
	if err := db.needPairing(); err != nil {
		return Remainder{}, err
	}
	ctx, stop := db.Timed(ctx)
	defer stop()
	name := db.newName()
	var state *pairing
	err = db.run(ctx, Statement{query, secret}, Limit{}, func(query string) error {
		state = newPairing(plus.Len(), minus.Len())
		_, err := db.sql.ExecContext(context.WithValue(ctx, pairingKey{}, state), "CREATE TABLE "+name+" AS "+query)
		return err
	})
	if state != nil && state.budget < 0 {
		return Remainder{}, ErrManyCopies
	}
	if err != nil {
		return Remainder{}, err
	}
	shift := minus.From - plus.From + state.shifts/max(state.pairs, 1)
	return Remainder{Table: name, Paired: state.paired, Unpaired: state.unpaired, Shift: shift}, nil
}

func (db *DB) pairs(ctx context.Context, source Source, plus, minus Stretch, columns []iceberg.NestedField) (string, error) {
	p, err := db.Stretch(ctx, source, plus, columns)
	if err != nil {
		return "", err
	}
	m, err := db.Stretch(ctx, source, minus, columns)
	if err != nil {
		return "", err
	}
	var both, either, equal []string
	for i, c := range columns {
		name := sql.Ident(c.Name)
		both = append(both, fmt.Sprintf("p.%s AS p%d, m.%[1]s AS m%[2]d", name, i))
		either = append(either, fmt.Sprintf("coalesce(p%d, m%[1]d) AS %s", i, name))
		equal = append(equal, fmt.Sprintf("p.%s IS NOT DISTINCT FROM m.%[1]s", name))
	}
	count := fmt.Sprintf("%s(coalesce(p.%s + 1, 0) * %d + coalesce(m.%[2]s + 1, 0))", pairingFunction, numberColumn, int64(1)<<numberBits)
	return fmt.Sprintf("SELECT %s, %s FROM (SELECT %s, %s AS %[2]s FROM (%[5]s) AS p FULL JOIN (%s) AS m ON %s) WHERE %[2]s <> 0",
		strings.Join(either, ", "), SurplusColumn, strings.Join(both, ", "), count, p, m, strings.Join(equal, " AND ")), nil
}

// pairing is the state of pairingFunction in one run of a statement, whose context holds it.
type pairing struct {
	mu sync.Mutex
	// plus and minus say which rows have come.
	plus, minus []bool
	// budget is how many more rows the join may give.
	budget           int64
	paired, unpaired int64
	// pairs counts the pairs of two new rows, and shifts sums their distances.
	pairs, shifts int64
}

type pairingKey struct{}

func newPairing(plus, minus int64) *pairing {
	return &pairing{plus: make([]bool, plus+1), minus: make([]bool, minus+1), budget: 2 * (plus + minus)}
}

// count returns the surplus of one row of the join.
func (state *pairing) count(p, m int64) int8 {
	inPlus, inMinus := firstTime(state.plus, p), firstTime(state.minus, m)
	if p == 0 || m == 0 {
		state.unpaired++
	} else {
		state.paired += int64(inPlus + inMinus)
	}
	if inPlus+inMinus == 2 {
		state.pairs++
		state.shifts += m - p
	}
	return inPlus - inMinus
}

// firstTime notes that a row has come, and returns 1 if it hadn't before.
func firstTime(seen []bool, row int64) int8 {
	if row == 0 || seen[row] {
		return 0
	}
	seen[row] = true
	return 1
}

func (state *pairing) countChunk(chunk *duckdb.ChunkIteratorState) error {
	state.mu.Lock()
	defer state.mu.Unlock()
	for row, err := range chunk.Rows() {
		if err != nil {
			return err
		}
		state.budget--
		if state.budget < 0 {
			return ErrManyCopies
		}
		numbers := (*row.GetValuePtr(0)).(int64)
		if err := row.SetResult(state.count(numbers>>numberBits, numbers&MaxCancel)); err != nil {
			return err
		}
	}
	return nil
}

// pairingCall implements pairingFunction(numbers).
type pairingCall struct{ bigint, tinyint duckdb.TypeInfo }

// Config makes the function volatile, so that DuckDB calls it once for each row.
func (c *pairingCall) Config() duckdb.ScalarFuncConfig {
	return duckdb.ScalarFuncConfig{InputTypeInfos: []duckdb.TypeInfo{c.bigint}, ResultTypeInfo: c.tinyint, Volatile: true, SpecialNullHandling: true}
}

func (c *pairingCall) Executor() duckdb.ScalarFuncExecutor {
	return duckdb.ScalarFuncExecutor{
		ScalarBinder: func(ctx context.Context, _ []duckdb.ScalarUDFArg) (context.Context, error) { return ctx, nil },
		ChunkContextExecutor: func(ctx context.Context, chunk *duckdb.ChunkIteratorState) error {
			state, ok := ctx.Value(pairingKey{}).(*pairing)
			if !ok {
				return errors.New(pairingFunction + " is for wapgate's own use")
			}
			// A panic can't cross DuckDB's frames.
			return panics.Catch(func() error { return state.countChunk(chunk) })
		},
	}
}

func (db *DB) registerPairing() error {
	bigint, bigintErr := duckdb.NewTypeInfo(duckdb.TYPE_BIGINT)
	tinyint, tinyintErr := duckdb.NewTypeInfo(duckdb.TYPE_TINYINT)
	if err := errors.Join(bigintErr, tinyintErr); err != nil {
		return err
	}
	return db.register(context.Background(), pairingFunction, &pairingCall{bigint, tinyint})
}
