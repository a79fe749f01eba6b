package cases

import (
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// A finding's words come from the profiles, so a value that they still listed would be missed by name.
func TestSlowAWatchOfCommitsForgetsErasedValuesAndStillJudges(t *testing.T) {
	testenv.Slow(t)
	w := newWorld(t)
	table := w.Create("clinic.visits", visitColumns)
	w.configure("state: state\ngates: {hitl: off}\ntables: {clinic.visits: {owner: finance, watch: true}}")
	// A third of each day's rows are one person's, who has a ward and a floor to themselves.
	theirs := func(r laketest.Row) bool { return r.Int("id")%3 == 0 }
	mark := func(r laketest.Row) {
		if theirs(r) {
			r["ward"], r["extra"] = "marked_ward", map[string]any{"floor": 7}
		}
	}
	for day := range 15 {
		table.Main().Append(visits(day, day+1, 60, mark)...)
	}
	table.Branch("without").Append(visits(15, 16, 60)...)
	holds(t, asJSON(w.audit("without").Gates), "marked_ward is gone")

	// Each of these commits rewrites a day's file.
	for day := range 15 {
		table.Branch("forget").Delete(func(r laketest.Row) bool { return theirs(r) && (r.Int("id")-1_000_000)/60 == int64(day) })
	}
	w.publishes(w.open(), "forget", engine.PublishOptions{Erasure: true})

	for name, c := range map[string]struct {
		rows  []any
		words string
	}{
		"renamed": {visits(15, 16, 60, renameUK), "and United Kingdom is gone"},
		"again":   {visits(14, 15, 60, mark), "of the rows were in an earlier commit"},
		"back":    {visits(15, 16, 60, set("ward", "marked_ward")), "ward has a new value, marked_ward"},
	} {
		table.Branch(name).Append(c.rows...)
		holds(t, asJSON(w.audit(name).Gates), c.words)
	}
	table.Branch("next").Append(visits(15, 16, 60)...)
	warm, cold := w.audit("next"), w.auditWith("next", engine.AuditOptions{NoCache: true})
	if warm.Digest != cold.Digest || warm.Scan.FilesRead != 1 {
		t.Errorf("a warm audit read %d files, and its digest is %s, not %s", warm.Scan.FilesRead, warm.Digest, cold.Digest)
	}
	input, err := w.open().PolicyInput(t.Context(), "next", "anomaly")
	must(t, err)
	for _, word := range []string{"marked_ward", "is gone", "floor is 7", `\ufffd`} {
		lacks(t, string(input), word)
	}
}
