package engine

import "github.com/wapgate/wapgate/internal/policy/facts"

// tellLossesApart adds to a report which of the removed rows are changed and not deleted, and which its samples show.
func tellLossesApart(r *Report, in *facts.Input) {
	for _, loss := range in.HITL.Losses {
		for i := range r.Tables {
			if r.Tables[i].Name == loss.Table && loss.Keyed {
				r.Tables[i].RowsChanged = &loss.Changed
			}
		}
		for _, gate := range r.Gates {
			for i, f := range gate.Findings {
				if gate.Name == "hitl" && f.Table == loss.Table && f.Sample != nil {
					gate.Findings[i].SampleOf, gate.Findings[i].DeletedSample = loss.SampleOf, loss.DeletedSample
				}
			}
		}
	}
}
