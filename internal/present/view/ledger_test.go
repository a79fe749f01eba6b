package view

import (
	"slices"
	"testing"

	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

func TestEachKindOfSignatureHasItsOwnWords(t *testing.T) {
	b := &ledger.Block{Signatures: []ledger.Signature{
		{Kind: "approval", Signer: "cfo"}, {Kind: "approval", Signer: "coo"}, {Kind: "waiver", Signer: "sre"}, {Kind: "waiver", Signer: "sre"},
		{Kind: "lease", Signer: "ciso"}, {Kind: "adoption", Signer: "cfo"},
	}}
	want := []string{"Approved by cfo and coo", "Finding waived by sre", "Lease on restricted data granted by ciso", "Adopted by cfo"}
	if got := lists.Map(SignedOf(b), func(s Signed) string { return s.Text }); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestMarksSayWhetherARollbackStillStands(t *testing.T) {
	by := func(block int64, later ...ledger.Undoing) ledger.Undoing {
		return ledger.Undoing{Block: block, UndoneBy: later}
	}
	for want, undoing := range map[Mark]ledger.Undoing{
		{"undone", "Undone by block 5", 5}:                                            by(5),
		{"restored", "Undone by block 5, which was itself undone by block 6", 5}:      by(5, by(6)),
		{"undone", "Undone by block 4", 4}:                                            by(4, by(6, by(7))),
		{"undone", "Partly undone by block 5", 5}:                                     {Block: 5, Partial: true},
		{"undone", "Undone by block 5, which was itself partly undone by block 6", 5}: by(5, ledger.Undoing{Block: 6, Partial: true}),
	} {
		if got := MarksOf(&ledger.Block{}, []ledger.Undoing{undoing}); !slices.Equal(got, []Mark{want}) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestAPointWithoutANumberIsAGapAndNoPartOfTheScale(t *testing.T) {
	measured := func(value string) ledger.KPIPoint {
		return ledger.KPIPoint{State: ledger.Measured, Value: &value, Format: "percent"}
	}
	h := HistoryOf(ledger.KPIHistory{Points: []ledger.KPIPoint{
		{State: ledger.Erased}, measured("0.40"), {State: ledger.Withheld}, measured("NaN"), {State: ledger.Measured}, measured("0.46"),
	}})
	if got := lists.Map(h.Steps, func(s Step) string { return s.Figure }); !slices.Equal(got, []string{"erased", "40.0%", "withheld", "NaN", "n/a", "46.0%"}) {
		t.Errorf("got %q", got)
	}
	if got := lists.Map(h.Steps, func(s Step) bool { return s.Gap }); !slices.Equal(got, []bool{true, false, true, true, true, false}) {
		t.Errorf("the gaps are %v", got)
	}
	if c := h.Chart; c.Bottom != "40.0%" || c.Top != "46.0%" || c.Points[1].Height != 0 || c.Points[5].Height != 1 {
		t.Errorf("got %+v", c)
	}
}
