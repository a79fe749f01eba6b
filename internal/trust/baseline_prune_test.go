package trust

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/trust/ledger"
)

func TestTheBaselineDropsOnlyShapesThatNoPublishAsksFor(t *testing.T) {
	ctx, objects := t.Context(), storeAt(t.TempDir())
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	era := ledger.FirstEra
	publish := func(day int, tables, shapes, want string) {
		t.Helper()
		b := Baseline{store: objects}.Of(era)
		for shape := range strings.FieldsSeq(shapes) {
			check(b.Put(ctx, shape+"/index.signed", nil))
			check(b.Put(ctx, shape+"/pack", nil))
		}
		check(b.Prune(ctx, strings.Fields(shapes), strings.Fields(tables), time.Date(2026, 1, day, 0, 0, 0, 0, time.UTC)))
		wanted := []string{b.key(usesName)}
		for shape := range strings.FieldsSeq(want) {
			wanted = append(wanted, b.key(shape+"/index.signed"), b.key(shape+"/pack"))
		}
		slices.Sort(wanted)
		got, err := objects.List(ctx, BaselineFolder)
		if check(err); !slices.Equal(got, wanted) {
			t.Fatalf("on day %d the baseline holds %q, want %q", day, got, wanted)
		}
	}
	publish(1, "orders rates", "revenue rate", "revenue rate")
	publish(2, "orders", "draft", "revenue rate draft")
	// Another config shares the table and the state.
	publish(10, "orders", "theirs", "revenue rate draft theirs")
	publish(20, "orders", "revenue", "revenue rate theirs")
	publish(21, "orders", "theirs", "revenue rate theirs")
	// The rates are seldom published, and their shape waits.
	publish(300, "orders", "revenue", "revenue rate")
	publish(402, "orders", "revenue", "revenue")

	check(objects.Put(ctx, BaselineFolder+usesName, []byte("damaged")))
	publish(403, "rates", "rate", "revenue rate")

	era = "second"
	publish(404, "rates", "rate", "rate")
}
