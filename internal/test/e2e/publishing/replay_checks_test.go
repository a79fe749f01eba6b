package publishing

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/wapgate/wapgate/internal/report"
)

// checkTables compares the rows of both tables with the model's, as PyIceberg reads them.
func (r *replay) checkTables() {
	r.pyIceberg(fmt.Sprintf(`
import csv
for name in "lines", "lines_rejected":
    rows = catalog.load_table("sales." + name).scan().to_arrow()
    with open(%q + name, "w", newline="") as file:
        csv.writer(file).writerows(zip(*(rows[c].to_pylist() for c in rows.column_names if c != "quarantined_at")))
`, r.path("read-")), "")
	for name, expected := range map[string][]storedSale{"lines": r.model.main, "lines_rejected": r.model.aside} {
		surplus := map[string]int{}
		for _, cells := range must(csv.NewReader(bytes.NewReader(must(os.ReadFile(r.path("read-" + name))))).ReadAll()) {
			surplus[strings.Join(cells, "|")]++
		}
		for _, cells := range storedCells(expected) {
			surplus[strings.Join(cells, "|")]--
		}
		maps.DeleteFunc(surplus, func(_ string, n int) bool { return n == 0 })
		for _, cells := range slices.Sorted(maps.Keys(surplus))[:min(len(surplus), 10)] {
			r.Errorf("sales.%s differs from the model in %d rows, such as %+d of %q", name, len(surplus), surplus[cells], cells)
		}
		r.Logf("sales.%s should hold %d rows", name, len(expected))
	}
}

// checkLedger verifies the ledger, and reads every block's totals: from its report, or from what an erasure kept of that.
func (r *replay) checkLedger() {
	r.wapgate(done, "verify --checkpoint checkpoint").says(fmt.Sprintf("Verified %d blocks", r.block), "retired it")
	for _, block := range slices.Sorted(maps.Keys(r.totals)) {
		var sealed report.Report
		r.wapgate(done, fmt.Sprintf("log %d --report --format json", block)).decode(&sealed)
		r.checkTotals(block, sealed)
	}

	var history struct {
		Points []struct {
			Block int64
			Value decimal.Decimal
		}
	}
	r.wapgate(done, "history revenue --format json").decode(&history)
	if len(history.Points) != len(r.totals) {
		r.Errorf("the history of revenue has %d figures, want %d", len(history.Points), len(r.totals))
	}
	for _, point := range history.Points {
		if want := r.totals[point.Block]["revenue"]; !point.Value.Equal(want) {
			r.Errorf("the history has revenue at %s in block %d, want %s", point.Value, point.Block, want)
		}
	}
}

func (r *replay) checkTotals(block int64, sealed report.Report) {
	r.Helper()
	got := map[string]string{}
	for _, kpi := range sealed.KPIs {
		if kpi.Branch != nil {
			got[kpi.Name] = decimal.RequireFromString(*kpi.Branch).String()
		}
	}
	for name, want := range r.totals[block] {
		if got[name] != want.String() {
			r.Fatalf("block %d, of %s, has %s at %q, want %s", block, sealed.Branch, name, got[name], want)
		}
	}
}

// checkForgotten searches all that wapgate keeps for each erased customer, and for their tokens under both keys.
func (r *replay) checkForgotten() {
	r.Helper()
	found := r.search.in(r.path("state"), r.path("cache"), r.path("tmp"))
	for _, gone := range r.erased {
		for _, name := range []string{gone.customer, gone.account, token(firstMaskKey, gone.customer), token(nextMaskKey, gone.customer)} {
			if found[name] != nil {
				r.Fatalf("%s was erased, but after block %d %s is in %v", gone.customer, r.block, name, found[name])
			}
		}
	}
}

// checkQuietAndCheap bounds the days that were held, and the files that a day's audit read.
func (r *replay) checkQuietAndCheap() {
	r.Logf("held for a signature: %v", r.held)
	if len(r.held) > len(r.days)/20 {
		r.Errorf("%d of %d ordinary days needed a signature", len(r.held), len(r.days))
	}
	// The first audit after an erasure reads the tables in full. Any other reads the day's files, the countries and the last day.
	const usualFiles = 5
	for week, days := range slices.Collect(slices.Chunk(r.filesRead, tradingWeek)) {
		r.Logf("week %d: the audits read %v files", week+1, days)
		if median := slices.Sorted(slices.Values(days))[(len(days)-1)/2]; median > usualFiles {
			r.Errorf("week %d: most audits read %d files or more, want %d at most", week+1, median, usualFiles)
		}
	}
}
