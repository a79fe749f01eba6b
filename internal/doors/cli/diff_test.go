package cli

import (
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
)

func TestALimitMeansTheSameInCSVAndJSON(t *testing.T) {
	o := newOffice(t)
	o.orders.Branch("b").Append([]any{3, "1.00", nil}, []any{4, "1.00", nil})
	for flags, rows := range map[string]int{"": 2, "--limit 1": 1, "--limit 0": 0, "--offset 1": 1} {
		var diff engine.Diff
		o.decode(&diff, 0, "diff b "+flags)
		csv := o.run(0, "diff b --format csv "+flags, "change,changed_columns,id")
		o.equal([]int{len(diff.Tables[0].Added.Rows), strings.Count(csv, "\n")}, []int{rows, rows})
	}
}
