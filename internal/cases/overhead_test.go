package cases

import "testing"

// BenchmarkSmallAudit shows what an audit costs before it reads any rows to speak of.
func BenchmarkSmallAudit(b *testing.B) {
	h := newHistory(worldFor(b), 0)
	h.orders.Branch("b").Append(row{1000, "north", "1.00", 1, 1.0})
	h.audit("b")
	for b.Loop() {
		h.audit("b")
	}
}
