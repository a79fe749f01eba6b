package policy

import (
	"context"
	"slices"

	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
)

// PastQuarantineMax returns the findings with which an audit would block a branch that set aside so many rows.
func (s *Set) PastQuarantineMax(ctx context.Context, aside facts.SetAside) ([]report.Finding, error) {
	in := &facts.Input{Tables: map[string]*facts.Table{aside.Table: {Name: aside.Table, Changed: true}}}
	in.Quarantine.Tables = []*facts.SetAside{&aside}
	// A user's additions to the gate need all of an audit's facts.
	builtInOnly := *s
	builtInOnly.user = &program{}
	r, err := builtInOnly.newRun(Request{Input: in})
	if err != nil {
		return nil, err
	}
	gate, err := r.gate(ctx, "quarantine")
	return slices.DeleteFunc(gate.Findings, func(f report.Finding) bool { return f.Kind != report.KindDeny }), err
}
