package cases

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

const (
	scoredColumns = "id long, day date, score double, batch string, meta struct<run int, weight float, source string>, xs list<double>"
	leeway        = "columns: {batch: {volatile: true}, score: {tolerance: 1e-9}}"
)

// scored returns five rows for each of four days, as the given run of their job writes them.
func scored(run int, edits ...func(laketest.Row)) (rows []any) {
	for id := range 20 {
		r := laketest.Row{
			"id": id, "day": fmt.Sprint("2025-01-0", 1+id/5), "score": float64(100+id) * (1 + float64(run)*1e-12),
			"batch": fmt.Sprint("run ", run), "meta": laketest.Row{"run": 0, "weight": 1, "source": "erp"},
		}
		for _, edit := range edits {
			edit(r)
		}
		rows = append(rows, r)
	}
	return rows
}

func inRow(id int, column string, value any) func(laketest.Row) {
	return func(r laketest.Row) {
		if r["id"] == id {
			r[column] = value
		}
	}
}

func scoredWorld(t *testing.T) (*world, *laketest.Table) {
	w := newWorld(t)
	table := w.Create("ml.scores", scoredColumns)
	table.Main().Append(scored(0)...)
	return w, table
}

func (w *world) scoresWith(settings string, more ...string) {
	w.configure("tables: {ml.scores: {owner: finance, " + settings + "}}\n" + strings.Join(more, "\n"))
}

// Each audit finds the cache of the one before, which had other settings.
func TestARebuildChangesOnlyTheRowsThatDifferPastTheirLeeway(t *testing.T) {
	w, table := scoredWorld(t)
	rebuilt := append(scored(1, inRow(7, "score", 107.01))[2:], `{"id": 99}`)
	table.Branch("b").Overwrite(laketest.All, rebuilt...)
	digests := map[string]bool{}
	for _, c := range []struct {
		settings       string
		added, removed int64
		says           string
	}{
		{"key: id", 19, 20, "deletes 2 rows of ml.scores and changes 18 rows"},
		{"key: id, columns: {batch: {volatile: true}}", 19, 20, "changes 18 rows"},
		{"key: id, " + leeway, 2, 3, "deletes 2 rows of ml.scores and changes 1 row."},
		{leeway, 2, 3, "deletes or changes 3 rows"},
		{"key: id, columns: {BATCH: {volatile: true}, score: {tolerance: 0.1%}}", 1, 2, "deletes 2 rows of ml.scores."},
		{"key: id, columns: {batch: {volatile: true}, score: {volatile: true}}", 1, 2, "deletes 2 rows of ml.scores."},
	} {
		w.scoresWith(c.settings)
		r := w.audit("b")
		rowsDiffer(t, r, c.added, c.removed)
		holds(t, findings(t, r, "hitl/rows_removed")[0].Message, c.says)
		if cold := w.auditWith("b", engine.AuditOptions{NoCache: true}); digests[r.Digest] || withoutScan(cold) != withoutScan(r) {
			t.Errorf("with %s, the digest is an earlier one, or a cold audit differs", c.settings)
		}
		digests[r.Digest] = true
	}
}

func TestRoutinesAndRowCountsGoByTheRowsThatChanged(t *testing.T) {
	w, table := scoredWorld(t)
	table.Branch("same").Overwrite(laketest.All, scored(1)...)
	table.Branch("late").Overwrite(laketest.All, scored(1, inRow(19, "score", 1))...)
	table.Branch("early").Overwrite(laketest.All, scored(1, inRow(0, "score", 1))...)
	for _, where := range []string{"day = '2025-01-04'", "day = (SELECT max(day) FROM ml.scores)"} {
		w.scoresWith(leeway + `, key: id, routine: {where: "` + where + `", max_changed: 1}, expect: [row_count: {min_added: 1, max_added: 1, max_removed: 1}]`)
		judged(t, w.audit("same"), engine.Blocked, "expectations/row_count")
		judged(t, w.audit("late"), engine.Pass)
		judged(t, w.audit("early"), engine.NeedsApproval, "hitl/rows_removed")
	}
}

func TestChecksAndKPIsSeeTheCellsOfRowsThatHaveNotChanged(t *testing.T) {
	w, table := scoredWorld(t)
	w.Create("ml.runs", "name string").Main().Append(row{"run 0"})
	table.Branch("b").Overwrite(laketest.All, scored(1, inRow(3, "batch", nil))...)
	table.Branch("mail").Overwrite(laketest.All, scored(1, set("batch", "cfo@example.com"))...)
	table.Branch("up").Overwrite(laketest.All, scored(1e10)...)
	for check, rule := range map[string]string{
		"not_null: batch": "not_null", "unique: batch": "unique", "references: {column: batch, table: ml.runs, to: name}": "references",
		"in_set: {column: batch, values: [run 0]}": "in_set", "between: {column: score, max: 119}": "between",
	} {
		w.scoresWith(leeway + ", expect: [" + check + "]")
		r := w.audit("b")
		rowsDiffer(t, r, 0, 0)
		judged(t, r, engine.Blocked, "expectations/"+rule)
	}
	w.scoresWith(leeway)
	passed := w.audit("b")
	judged(t, passed, engine.Pass)
	judged(t, w.audit("mail"), engine.Blocked, "abac/untagged_data")
	holds(t, w.query("b", "SELECT count(*) FROM added.ml.scores"), "20")
	table.Branch("b").Overwrite(laketest.All, scored(2)...)
	if again := w.audit("b"); again.Digest == passed.Digest || again.ChangeDigest == passed.ChangeDigest {
		t.Error("other stamps have the same digest")
	}

	w.scoresWith("columns: {batch: {volatile: true, tags: pii}, score: {tolerance: 1e-9}}")
	judged(t, w.audit("mail"), engine.Blocked, "abac/plain_cells")
	w.scoresWith("columns: {batch: {volatile: true}, score: {tolerance: 2%}}", "kpis: {total: {table: ml.scores, sql: sum(score), max_change: 0.5%}}")
	r := w.audit("up")
	rowsDiffer(t, r, 0, 0)
	judged(t, r, engine.NeedsApproval, "blast_radius/max_change")
}

func TestNoiseInFloatsRestatesNoPeriod(t *testing.T) {
	w, table := scoredWorld(t)
	table.Branch("noise").Overwrite(laketest.All, append(scored(1), `{"id": 99, "day": "2025-01-05", "score": 500}`)...)
	table.Branch("fix").Overwrite(laketest.All, scored(1, inRow(7, "score", 109.5))...)
	table.Branch("up").Overwrite(laketest.All, scored(1e10)...)
	restated := func(branch, tolerance, source, limit string) (days []string) {
		w.scoresWith("columns: {batch: {volatile: true}, score: {tolerance: "+tolerance+"}}",
			"kpis: {total: {"+source+": ml.scores, sql: sum(score), period: {column: day, max_restatement: "+limit+"}}}")
		for _, p := range kpiOf(t, w.audit(branch), "total").Periods {
			if p.Restated {
				days = append(days, p.Start[len("2025-01-0"):])
			}
		}
		return days
	}
	for _, c := range [][5]string{
		{"noise", "0", "table", "0%", "123"},
		{"noise", "1e-9", "table", "0%", ""},
		{"up", "2%", "from", "0%", ""},
		// The day's sum moves by less than the tolerance, but one of its rows by more.
		{"fix", "2%", "table", "0%", "2"},
		{"fix", "2%", "from", "0%", "123"},
		{"up", "2%", "table", "0.5%", "123"},
	} {
		if got := strings.Join(restated(c[0], c[1], c[2], c[3]), ""); got != c[4] {
			t.Errorf("%q: the restated days are %q", c, got)
		}
	}
}

func TestAWatchJudgesTheRowsThatARebuildGains(t *testing.T) {
	w, table := watchedWorld(t, 20)
	stamp := set("tags", []string{"run 2"})
	table.Branch("same").Overwrite(laketest.All, visits(0, 20, 120, stamp)...)
	table.Branch("good").Overwrite(laketest.All, visits(0, 21, 120, stamp)...)
	table.Branch("bad").Overwrite(laketest.All, slices.Concat(visits(0, 20, 120, stamp), visits(20, 21, 120, stamp, renameUK))...)
	findings(t, w.audit("good"), "hitl/rows_removed")

	w.configure("tables: {clinic.visits: {owner: finance, watch: {column: at}, columns: {tags: {volatile: true}}}}")
	judged(t, w.audit("same"), engine.Pass)
	good := w.audit("good")
	judged(t, good, engine.Pass)
	rowsDiffer(t, good, 120, 0)
	judged(t, w.audit("bad"), engine.NeedsApproval, "anomaly/new_values")
	if cold := w.auditWith("good", engine.AuditOptions{NoCache: true}); cold.Digest != good.Digest {
		t.Error("the profile of other settings was taken from the cache")
	}
}

func TestAWatchJudgesOnlyTheNullsOfAVolatileColumn(t *testing.T) {
	w := newWorld(t)
	table := w.Create("clinic.visits", visitColumns+", loaded_at timestamptz")
	table.Main().Append(visits(0, 60, 40, set("loaded_at", "2025-03-07T02:00:00Z"))...)
	tonight := set("loaded_at", "2025-03-08T02:00:00Z")
	table.Branch("good").Overwrite(laketest.All, visits(0, 61, 40, tonight)...)
	table.Branch("unstamped").Overwrite(laketest.All, slices.Concat(visits(0, 60, 40, tonight), visits(60, 61, 40))...)
	table.Branch("twice").Append(visits(59, 60, 40, tonight)...)
	w.configure("tables: {clinic.visits: {owner: finance, watch: {column: at}, columns: {loaded_at: {volatile: true}}}}")
	judged(t, w.audit("good"), engine.Pass)
	judged(t, w.audit("unstamped"), engine.NeedsApproval, "anomaly/nulls")
	findings(t, w.audit("twice"), "anomaly/repeats")
}

func TestLeewayReachesIntoStructsAndFollowsARename(t *testing.T) {
	w, table := scoredWorld(t)
	table.Branch("b").Overwrite(laketest.All, scored(0, set("meta", laketest.Row{"run": 1, "weight": 1.0000001, "source": "erp"}),
		inRow(1, "meta", laketest.Row{"run": 1, "weight": 1, "source": "crm"}), inRow(2, "meta", nil))...)
	w.configure("tables: {ml.*: {owner: finance, columns: {meta.run: {volatile: true}, meta.weight: {tolerance: 1e-6}, elsewhere: {volatile: true}}}}")
	rowsDiffer(t, w.audit("b"), 2, 2)
	table.RenameColumn("meta.run", "attempt")
	rowsDiffer(t, w.audit("b"), 2, 2)
	w.configure("tables: {ml.*: {owner: finance, columns: {meta: {volatile: true}}}, ml.scores: {columns: {meta: {volatile: false}}}}")
	rowsDiffer(t, w.audit("b"), 20, 20)
}

func TestNoRenameHidesAChangeToAColumnsCells(t *testing.T) {
	w, table := scoredWorld(t)
	table.Branch("b").Overwrite(laketest.All, scored(0, set("score", 1))...)
	w.configure("tables: {ml.*: {owner: finance, columns: {loaded_at: {volatile: true}, near: {tolerance: 1%}, load.source: {volatile: true}}}}")
	for _, names := range [][2]string{{"score", "loaded_at"}, {"score", "near"}, {"meta", "load"}} {
		table.RenameColumn(names[0], names[1])
		r := w.audit("b")
		rowsDiffer(t, r, 20, 20)
		judged(t, r, engine.NeedsApproval, "hitl/rows_removed", "schema/renamed")
		holds(t, findings(t, r, "schema/renamed")[0].Message, "without counting as changed")

		// The name stays in the table's list of schemas.
		table.RenameColumn(names[1], names[0])
		rowsDiffer(t, w.audit("b"), 20, 20)
	}

	w.configure("tables: {ml.*: {owner: finance, columns: {score: {volatile: true}, near: {tolerance: 1%}}}}")
	table.RenameColumn("score", "near")
	judged(t, w.audit("b"), engine.Pass)
}

func TestLeewayThatCannotHoldIsAnError(t *testing.T) {
	w, table := scoredWorld(t)
	table.Branch("b").Append(`{"id": 99}`)
	const all = "id: &v {volatile: true}, day: *v, score: *v, batch: *v, xs: *v, meta.run: *v, meta.weight: *v, meta.source: *v"
	for settings, want := range map[string]string{
		"columns: {bacth: {volatile: true}}":                 "has no column bacth; did you mean batch?",
		"columns: {id: {tolerance: 1e-9}}":                   "ml.scores.id can't have a tolerance, since its type is long",
		"columns: {xs: {tolerance: 1e-9}}":                   "its type is list",
		"columns: {xs.element: {tolerance: 1e-9}}":           "inside a list or a map",
		"key: id, columns: {id: {volatile: true}}":           "ml.scores.id can't be volatile, since the table's key has id",
		"key: meta.run, columns: {meta: {volatile: true}}":   "the table's key has meta.run",
		"key: score, columns: {score: {tolerance: 0.00001}}": "the table's key has score",
		"columns: {" + all + "}":                             "every column of ml.scores is volatile",
	} {
		w.scoresWith(settings)
		w.refuses("b", "wapgate.yaml:", want)
	}
}

func TestARebuildThatDiffersInOneColumnIsToldOfVolatile(t *testing.T) {
	w, table := scoredWorld(t)
	w.scoresWith("key: id", "kpis: {n: {table: ml.scores, sql: count(*), period: {column: day}}}")
	stamp := set("batch", "run 2")
	for branch, rows := range map[string][]any{
		"stamped": append(scored(0, stamp), `{"id": 99}`),
		"fixed":   scored(0, stamp, inRow(4, "score", 1)),
		"scaled":  scored(0, set("score", 1)),
		"moved":   scored(0, set("day", "2024-01-01")),
	} {
		table.Branch(branch).Overwrite(laketest.All, rows...)
		notes := strings.Join(w.audit(branch).Notes, " ")
		if branch == "stamped" {
			holds(t, notes, "The changed rows of ml.scores differ only in batch.")
		} else {
			lacks(t, notes, "volatile")
		}
	}
}

func TestADiffShowsOnlyWhatChangedPastItsLeeway(t *testing.T) {
	w, table := scoredWorld(t)
	table.Branch("b").Overwrite(laketest.All, append(scored(1, inRow(7, "day", "2025-02-02"))[2:], `{"id": 99}`)...)
	w.scoresWith("key: id, " + leeway)
	diff, err := w.open().Diff(t.Context(), "b", engine.DiffOptions{Limit: 10})
	must(t, err)
	d := diff.Tables[0]
	if got := asJSON([]any{d.RowsAdded, d.RowsRemoved, d.RowsChanged, d.Columns, d.Changed.Rows}); got != `[1,2,1,{"day":1},[["7","day","2025-01-02","2025-02-02"]]]` {
		t.Errorf("got %s", got)
	}
}
