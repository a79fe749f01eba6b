package cases

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/report"
)

var variances = []string{
	"stddev(amount)", "var_pop(weight)", "sem(amount * qty * 100000)", "var_samp(qty) FILTER (WHERE amount > 0)",
	"corr(amount, qty)", "covar_samp(weight, amount)", "regr_slope(amount, id)", "regr_count(amount, qty)",
}

func TestVariancesOverRandomHistories(t *testing.T) {
	config := "gates: {blast_radius: {mode: warn}}\ntables: {sales.*: {owner: finance, routine: {max_changed: 100%}}}\nkpis:\n"
	for i, call := range variances {
		config += fmt.Sprintf("  k%d: {table: sales.orders, sql: %q, by: [region]}\n", i, call)
	}
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := newHistory(newWorld(t), seed)
			h.configure(config)
			h.roundOfVariances("first", false)
			h.roundOfVariances("second", seed%2 == 0)
		})
	}
}

// roundOfVariances seals main, and audits a branch warm, from the baseline alone, and cold.
func (h *history) roundOfVariances(name string, mainMoves bool) {
	h.write(h.orders.Main())
	h.kinds.Branch("seal_" + name).Append(row{name, "home"})
	_, err := h.open().Publish(h.t.Context(), "seal_"+name, engine.PublishOptions{})
	must(h.t, err)

	branch, headRef := h.orders.Branch(name).Cut(), name
	if mainMoves {
		// The head is then main with the branch's rows, which another branch holds for DuckDB to read.
		rows := h.rows()
		branch.Append(rows...)
		h.orders.Main().Append(h.rows()...)
		headRef = "rebased_" + name
		h.orders.Branch(headRef).Cut().Append(rows...)
	} else {
		h.write(branch)
		h.write(branch)
	}
	fresh := *h.world
	fresh.cache = h.t.TempDir()
	cold, warm, sealed := h.auditWith(name, engine.AuditOptions{NoCache: true}), h.audit(name), fresh.audit(name)
	for _, r := range []*engine.Report{warm, sealed} {
		if withoutScan(r) != withoutScan(cold) || len(r.Scan.FullScans) > 0 {
			h.t.Fatalf("%s with kept figures:\n%s\nwithout them:\n%s", name, asJSON(r), asJSON(cold))
		}
	}
	if mainMoves && sealed.Scan.FilesRead >= cold.Scan.FilesRead {
		h.t.Errorf("%s: with the baseline it read %d files, and without it %d", name, sealed.Scan.FilesRead, cold.Scan.FilesRead)
	}
	h.compareVariances(cold, "main", func(m report.Move) *string { return m.Baseline })
	h.compareVariances(cold, headRef, func(m report.Move) *string { return m.Branch })
	if !mainMoves {
		h.orders.Main().Set(branch.Head())
	}
}

// compareVariances holds one side's figures to those that DuckDB's own functions give for a ref.
func (h *history) compareVariances(r *engine.Report, ref string, side func(report.Move) *string) {
	var rows [][]*string
	const query = "SELECT if(grouping(region) = 1, 'total', region), %s FROM sales.orders GROUP BY ROLLUP (region)"
	must(h.t, json.Unmarshal([]byte(h.query(ref, fmt.Sprintf(query, strings.Join(variances, ", ")))), &rows))
	for i, call := range variances {
		k := kpiOf(h.t, r, fmt.Sprint("k", i))
		figures := map[string]*string{"total": side(k.Move)}
		for _, s := range k.Segments {
			figures[text(s.Value)] = side(s.Move)
		}
		for _, cells := range rows {
			if got, want := text(figures[text(cells[0])]), text(cells[i+1]); !sameStatistic(got, want) {
				h.t.Errorf("%s: %s of %s is %s, want %s", ref, call, text(cells[0]), got, want)
			}
		}
	}
}

// sameStatistic allows for the rounding to 12 digits, and for DuckDB's noise where the figure is zero.
func sameStatistic(got, want string) bool {
	x, errGot := strconv.ParseFloat(got, 64)
	y, errWant := strconv.ParseFloat(strings.Replace(want, "-nan", "nan", 1), 64)
	if errGot != nil || errWant != nil {
		return got == want
	}
	return math.IsNaN(x) && math.IsNaN(y) || math.Abs(x-y) <= 1e-11*math.Abs(y)+1e-13
}
