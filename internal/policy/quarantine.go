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
	return s.denials(ctx, "quarantine", in)
}

// BlockedBy returns the findings with which an audit would block a branch for one expectation.
func (s *Set) BlockedBy(ctx context.Context, check *facts.Check) ([]report.Finding, error) {
	in := &facts.Input{Tables: map[string]*facts.Table{check.Table: {Name: check.Table, Changed: true}}}
	in.Expectations.Checks = []*facts.Check{check}
	return s.denials(ctx, "expectations", in)
}

// denials runs one built-in gate on its own facts.
func (s *Set) denials(ctx context.Context, name string, in *facts.Input) ([]report.Finding, error) {
	// A user's additions to the gate need all of an audit's facts.
	builtInOnly := *s
	builtInOnly.user = &program{}
	r, err := builtInOnly.newRun(Request{Input: in})
	if err != nil {
		return nil, err
	}
	gate, err := r.gate(ctx, name)
	return slices.DeleteFunc(gate.Findings, func(f report.Finding) bool { return f.Kind != report.KindDeny }), err
}
