package cases

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

const rejectedOrders = "sales.rejected"

// newOrderBookWithRejects has ann and bob in the table as block 1, and some rows in its side table.
func newOrderBookWithRejects(t *testing.T, rules string, rejects ...any) (*orderBook, *laketest.Table) {
	t.Helper()
	s := newOrderBook(t, "quarantine: {table: "+rejectedOrders+", max: 100}, "+rules)
	side := s.Create(rejectedOrders, fmt.Sprintf("%s, %s string, %s string, %s timestamptz", orderBookColumns, lake.ColumnReasons, lake.ColumnBranch, lake.ColumnTime))
	side.Branch("change").Append(rejects...)
	s.load(row{1, "ann@x", 1, 1}, row{2, "bob@x", 1, 1}, row{3, "bob@x", 2, 1})
	return s, side
}

func reject(id int, email any) laketest.Row {
	return laketest.Row{"id": id, "email": email, "day": 1, lake.ColumnReasons: "not_null(amount)"}
}

func TestAnErasureThatLeavesItsPeopleInQuarantineIsRefused(t *testing.T) {
	ann := laketest.Where("email", "ann@x")
	for name, c := range map[string]struct {
		rejects []any
		write   func(orders, side laketest.Ref)
		column  string
	}{
		"her restricted value": {[]any{reject(7, "ann@x"), reject(8, "bob@x")}, func(orders, _ laketest.Ref) { orders.Delete(ann) }, "email"},
		"her row's key":        {[]any{reject(1, nil)}, func(orders, _ laketest.Ref) { orders.Delete(ann) }, "id"},
		"a cell that is blanked": {[]any{reject(7, "ann@x")}, func(orders, _ laketest.Ref) {
			orders.Update(ann, func(r laketest.Row) { r["email"] = nil })
		}, "email"},
		"one of two rows that are only there": {[]any{reject(7, "cy@x"), reject(8, "cy@x")}, func(_, side laketest.Ref) {
			side.Delete(laketest.Where("id", 7))
		}, "email"},
	} {
		t.Run(name, func(t *testing.T) {
			s, side := newOrderBookWithRejects(t, keyedAndTagged, c.rejects...)
			c.write(s.orders.Branch("forget"), side.Branch("forget"))
			_, err := s.e.Publish(t.Context(), "forget", engine.PublishOptions{Erasure: true})
			holds(t, fmt.Sprint(err), "sales.rejected still has 1 row with the "+c.column+" of", "Delete those rows on the branch too")
			lacks(t, fmt.Sprint(err), "@x")
			if ids := s.orders.Main().Ints("id"); len(ids) != 3 {
				t.Errorf("main holds %v", ids)
			}
		})
	}
}

func TestAQuarantineTableIsSearchedByAColumnsOldName(t *testing.T) {
	s, _ := newOrderBookWithRejects(t, keyedAndTagged, reject(7, "ann@x"))
	s.orders.RenameColumn("email", "contact")
	s.orders.Branch("forget").Delete(laketest.Where("contact", "ann@x"))
	_, err := s.e.Publish(t.Context(), "forget", engine.PublishOptions{Erasure: true})
	holds(t, fmt.Sprint(err), "1 row with the contact of")
}

func TestAnErasureWarnsOfAQuarantineTableOnlyIfItCannotTell(t *testing.T) {
	ann := laketest.Where("email", "ann@x")
	for name, c := range map[string]struct {
		rules    string
		rejects  []any
		fromSide bool
		warns    bool
	}{
		"deleted from both":               {keyedAndTagged, []any{reject(7, "ann@x"), reject(8, "bob@x")}, true, false},
		"deleted from both, with no tags": {"", []any{reject(7, "ann@x"), reject(8, "bob@x")}, true, false},
		"she has no row there":            {keyedAndTagged, []any{reject(8, "bob@x"), reject(9, nil)}, false, false},
		"only a key to go by":             {"key: [id]", []any{reject(7, "ann@x")}, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			s, side := newOrderBookWithRejects(t, c.rules, c.rejects...)
			s.orders.Branch("forget").Delete(ann)
			if c.fromSide {
				side.Branch("forget").Delete(ann)
			}
			// The second run stands for one that follows a crash.
			for range 2 {
				warnings := s.publishes(s.e, "forget", engine.PublishOptions{Erasure: true}).Warnings
				if c.warns {
					holds(t, strings.Join(warnings, "\n"), "sales.rejected has 1 row, and this erasure deletes none")
				} else if len(warnings) > 0 {
					t.Errorf("got %q", warnings)
				}
			}
		})
	}
}

func TestAnErasureOfEitherTableCoversBoth(t *testing.T) {
	for _, erased := range []string{"sales.orders", rejectedOrders} {
		t.Run(erased, func(t *testing.T) {
			s, side := newOrderBookWithRejects(t, keyedAndTagged, reject(7, "cy@x"), reject(8, "ann@x"))
			// The person's rows in the other table were deleted some time before.
			table, other, email := s.orders, side, "ann@x"
			if erased == rejectedOrders {
				table, other = side, s.orders
			}
			other.Branch("change").Delete(laketest.Where("email", email))
			s.land("change", engine.PublishOptions{})
			other.Branch("change").Append(laketest.Row{"id": 20, "email": "bob@x", "day": 9})
			s.land("change", engine.PublishOptions{})
			table.Branch("forget").Delete(laketest.Where("email", email))
			s.land("forget", engine.PublishOptions{Erasure: true})

			for _, tbl := range []*laketest.Table{table, other} {
				for name, ref := range tbl.Load().Metadata().Refs() {
					if ref.SnapshotID != tbl.Main().Head() {
						t.Errorf("%s of %s keeps an older snapshot", name, tbl.Name)
					}
				}
				_, err := s.e.QueryBlock(t.Context(), "SELECT count(*) FROM "+tbl.Name, 1)
				holds(t, fmt.Sprint(err), "block 4 erased")
			}
			s.barredBy(4, 2)
			if obstacle := s.undo(3); obstacle != nil || slices.Contains(other.Main().Ints("id"), 20) {
				t.Errorf("the append was not undone: %v", obstacle)
			}
			verified, err := s.e.Verify(t.Context(), engine.VerifyOptions{})
			if must(t, err); !verified.OK {
				t.Errorf("got %s", asJSON(verified))
			}
		})
	}
}

func TestAnErasureVouchesForNothingInATableThatItOnlyCovers(t *testing.T) {
	s, side := newOrderBookWithRejects(t, keyedAndTagged, reject(7, "cy@x"))
	side.Main().Append(reject(8, "cy@x"))
	s.forget("ann@x")
	verified, err := s.e.Verify(t.Context(), engine.VerifyOptions{})
	must(t, err)
	holds(t, asJSON(verified.Faults), "uncovered_commit", rejectedOrders)
}
