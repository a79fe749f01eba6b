package measure

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/partial"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// weightColumn holds, in a tally, how many rows have a key. In a change it may be negative.
const weightColumn = "__wapgate_rows"

// A tally may take a share of its table's bytes, within a floor and a ceiling.
const (
	tallyShare     = 0.04
	smallTally     = 1 << 20
	mostTallyBytes = 128 << 20
	// mostRuns is how many runs a tally gathers before they are merged.
	mostRuns = 8
)

// errTallyGone marks a tally of which a run was evicted from the cache, or is damaged.
var errTallyGone = errors.New("a tally is no longer in the cache")

// tally is counts and sums by key, kept so that a result can be followed. It is the sum of its runs,
// each a Parquet file: a large one, and then what some changes added. Runs are never modified.
//
// Its keys are cells, so runs are stored encrypted, under a secret that is stored as a restricted partial is.
type tally struct {
	runs   []*run
	secret string
	// perRow is its share of the bytes that a row of the table takes.
	perRow float64
}

type run struct {
	Pack string `json:"pack"`
	Size int64  `json:"size"`

	// file is set once the run is in the scratch folder.
	file *scan.Saved
}

// storedTally is a tally in an index.
type storedTally struct {
	Runs   []*run  `json:"runs"`
	Secret []byte  `json:"secret"`
	PerRow float64 `json:"per_row"`
}

// newTally returns an empty tally for a side of the query.
func (st *step) newTally(ctx context.Context, side *target) (*tally, error) {
	rows, _ := st.driverRelation().resolve(side)
	units, err := rows.Units(ctx)
	return &tally{secret: rand.Text(), perRow: tallyShare * float64(bytesOf(units)) / float64(max(lake.Rows(units), 1))}, err
}

func (t *tally) size() (bytes int64) {
	for _, r := range t.runs {
		bytes += r.Size
	}
	return bytes
}

// ifSmall returns nil for a tally that is too large to keep beside a table of so many rows.
func (t *tally) ifSmall(rows int64) *tally {
	if t == nil || t.size() > min(max(int64(t.perRow*float64(rows)), smallTally), mostTallyBytes) {
		return nil
	}
	return t
}

// withRuns returns a tally like t that has other runs.
func (t tally) withRuns(runs ...*run) *tally {
	t.runs = runs
	return &t
}

// save makes a run of a query's rows, sorted by some columns.
func (st *step) save(ctx context.Context, query, order string) (*run, error) {
	file, err := st.DB.Save(ctx, st.statement("FROM ("+query+") ORDER BY "+order))
	return &run{Size: file.Size, file: &file}, err
}

// tallied says how the rows of a tally's runs add up, and by which columns they are sorted.
type tallied interface {
	sum(rows string) string
	order() string
}

func (t *tally) with(added *run) *tally { return t.withRuns(append(slices.Clone(t.runs), added)...) }

// extend adds a run to a tally, and merges the runs when there are many. The first
// joins in only when the others come near its size, so a row is seldom rewritten.
func (st *step) extend(ctx context.Context, t *tally, change *run, of tallied) (*tally, error) {
	t = t.with(change)
	if len(t.runs) <= mostRuns {
		return t, nil
	}
	kept := t.runs[:1:1]
	if first := t.runs[0].Size; 2*(t.size()-first) > first {
		kept = nil
	}
	rows, err := st.read(ctx, t.withRuns(t.runs[len(kept):]...))
	if err != nil {
		return nil, err
	}
	merged, err := st.save(ctx, of.sum(rows), of.order())
	return t.withRuns(append(kept, merged)...), err
}

// read returns a query for the rows of all a tally's runs.
func (st *step) read(ctx context.Context, t *tally) (string, error) {
	for _, r := range t.runs {
		if r.file != nil {
			continue
		}
		stored := st.ix.run(ctx, r.Pack)
		plain, err := cipherOf(t.secret).Open(nil, nil, stored, []byte(st.ix.shape))
		if err != nil {
			return "", errTallyGone
		}
		file, err := st.DB.Restore(plain)
		if err != nil {
			return "", fmt.Errorf("restore a tally: %w", err)
		}
		r.file = &file
	}
	return strings.Join(lists.Map(t.runs, func(r *run) string { return r.file.Query() }), " UNION ALL "), nil
}

// stored hands a tally's new runs to an index, and returns what its entry holds of it. It is nil if there is nowhere to keep them.
func (t *tally) stored(ix *index, key string) *storedTally {
	if t == nil || !ix.lasts() {
		return nil
	}
	for _, r := range t.runs {
		if r.Pack != "" {
			continue
		}
		plain, err := r.file.Bytes()
		if err != nil {
			return nil
		}
		r.Pack = ix.addRun(cipherOf(t.secret).Seal(nil, nil, plain, []byte(ix.shape)))
	}
	return &storedTally{t.runs, cipherOf(key).Seal(nil, nil, []byte(t.secret), nil), t.perRow}
}

// open undoes stored.
func (s *storedTally) open(key string) (*tally, error) {
	if s == nil || len(s.Runs) == 0 {
		return nil, nil
	}
	secret, err := cipherOf(key).Open(nil, nil, s.Secret, nil)
	return &tally{s.Runs, string(secret), s.PerRow}, err
}

// fitsTally reports whether a run gives back values of a type as they were, and equal only if they were.
func fitsTally(sqlType string) bool {
	if fields, ok := strings.CutPrefix(sqlType, "STRUCT("); ok {
		return !slices.ContainsFunc(strings.Split(strings.TrimSuffix(fields, ")"), ", "), func(field string) bool { return !fitsParquet(field) })
	}
	return sqlType == "HUGEINT" || fitsParquet(sqlType)
}

func fitsParquet(sqlType string) bool {
	return partial.HasOrder(sqlType) && !strings.HasSuffix(sqlType, "HUGEINT") || slices.Contains([]string{"UUID", "BLOB", "TIME", "TIMESTAMP_NS"}, sqlType)
}

// forParquet casts SQL of a type that fitsTally to one that Parquet has.
func forParquet(value, sqlType string) string {
	if sqlType == "HUGEINT" {
		return "CAST(" + value + " AS DECIMAL(38,0))"
	}
	return value
}
