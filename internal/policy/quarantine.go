package policy

import (
	"context"
	"slices"

	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
)

// PastQuarantineMax returns the findings with which an audit would block a branch that set aside so many rows.
func (s *Set) PastQuarantineMax(ctx context.Context, aside facts.SetAside) ([]report.Finding, error) {
	in := inputChanging(aside.Table)
	in.Quarantine.Tables = []*facts.SetAside{&aside}
	return s.denials(ctx, "quarantine", in)
}

// BlockedBy returns the findings with which an audit would block a branch for one expectation.
func (s *Set) BlockedBy(ctx context.Context, check *facts.Check) ([]report.Finding, error) {
	in := inputChanging(check.Table)
	in.Expectations.Checks = []*facts.Check{check}
	return s.denials(ctx, "expectations", in)
}

// inputChanging returns an input that says only that one table changed.
func inputChanging(table string) *facts.Input {
	return &facts.Input{Tables: map[string]*facts.Table{table: {Name: table, Changed: true}}}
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
