package policy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/option"
)

// timeout has a default for a Config that wasn't read from a file.
func (s *Set) timeout() time.Duration {
	return cmp.Or(time.Duration(s.cfg.PolicyTimeout), 30*time.Second)
}

// Request is what the gates judge.
type Request struct {
	Input *facts.Input
	Rows  Rows
	// Checks holds, by name, the result of every check that isn't switched off.
	Checks map[string]CheckResult
	// Explain names a gate whose trace and `print` output go to Trace.
	Explain string
	Trace   io.Writer
}

// CheckResult is what a check in Go, or a command, found.
type CheckResult struct {
	Title   string
	Entries []Entry
}

// Decision is the gates' answer, before any signature is counted.
type Decision struct {
	Gates []report.Gate
	// Leases are the ids of the leases that the built-in gates relied on, sorted.
	Leases []string
}

// Evaluate runs every gate. The same request always gives the same decision, in
// the same order. A gate that can't be evaluated is an error, even if it only warns.
func (s *Set) Evaluate(ctx context.Context, req Request) (*Decision, error) {
	r, err := s.newRun(req)
	if err != nil {
		return nil, err
	}
	var result report.Report
	for _, name := range s.names {
		gate, err := r.gate(ctx, name)
		if err != nil {
			return nil, err
		}
		result.Gates = append(result.Gates, gate)
	}
	if result.Gates, err = r.addDefinitionsGate(ctx, result.Gates); err != nil {
		return nil, err
	}
	report.Decide(&result)
	return &Decision{Gates: result.Gates, Leases: slices.Sorted(maps.Keys(r.leases))}, nil
}

// Standings asks the built-in blast radius gate where each move of the KPIs stands
// against its limit. Neither the gate's mode nor a user's additions bear on that.
func (s *Set) Standings(ctx context.Context, kpis map[string]*facts.KPI) (standings map[string]facts.Standings, err error) {
	own, err := s.builtIn()
	if err != nil {
		return nil, err
	}
	results, err := rego.New(
		rego.Query("json.marshal("+gatesPrefix+"blast_radius.standings)"), rego.Input(map[string]any{"kpis": kpis}),
		rego.Compiler(own.compiler), rego.Store(own.store), rego.StrictBuiltinErrors(true),
	).Eval(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w (in the gate blast_radius)", plainly(err))
	}
	err = json.Unmarshal([]byte(results[0].Expressions[0].String()), &standings)
	return standings, err
}

// run is one Evaluate.
type run struct {
	*Set
	Request
	shared ast.Object
	// exact holds the KPIs with nothing withheld, if shared withholds a figure.
	exact  ast.Object
	now    time.Time
	leases map[string]bool
}

func (s *Set) newRun(req Request) (*run, error) {
	if req.Explain != "" {
		if err := s.CheckName(req.Explain); err != nil {
			return nil, option.Errorf("%s: %w", option.Explain, err)
		}
	}
	if len(req.Rows) > 0 {
		if err := s.checkReferences(req.Rows); err != nil {
			return nil, err
		}
	}
	r := &run{Set: s, Request: req, now: time.Now(), leases: map[string]bool{}}
	var err error
	if r.shared, err = regoInput(req.Input); err != nil {
		return nil, err
	}
	if exact := req.Input.ExactKPIs; exact != nil {
		if r.exact, err = regoInput(&facts.Input{KPIs: exact}); err != nil {
			return nil, err
		}
	}
	if req.Input.Now != "" {
		r.now, err = time.Parse(time.RFC3339, req.Input.Now)
	}
	return r, err
}

func (r *run) gate(ctx context.Context, name string) (report.Gate, error) {
	in, tuning := r.Request.Input, r.cfg.Gates[name]
	out := report.Gate{Name: name, Findings: []report.Finding{}, Overrides: overrides(tuning)}
	programs, err := r.programs(name)
	if err != nil {
		return out, err
	}
	for _, p := range programs {
		out.Title = cmp.Or(out.Title, p.gates[name].title)
	}
	// The report leaves a gate Off only while it has no findings.
	if !slices.ContainsFunc(changedTables(in), func(table string) bool { return tuning.For(table).Mode != config.ModeOff }) {
		out.Status = report.Off
	}
	if r.Off(name) {
		return out, nil
	}
	found := newTally(tuning, in)
	if len(programs) == 0 {
		check, ran := r.Checks[name]
		if !ran {
			return out, fmt.Errorf("the check %s was not run", name)
		}
		out.Title = check.Title
		if err := found.add(check.Entries, tuning.For("").Params, false); err != nil {
			return out, fmt.Errorf("%w (in the check %s)", err, name)
		}
	}
	for i, p := range programs {
		for _, params := range paramSets(tuning, in) {
			entries, err := r.entries(ctx, p, p.gates[name], params)
			if err != nil {
				return out, err
			}
			if err := found.add(entries, params, i > 0); err != nil {
				return out, fmt.Errorf("%w (in the gate %s)", err, name)
			}
		}
		for _, f := range found.findings {
			if p.builtIn && f.lease != "" {
				r.leases[f.lease] = true
			}
		}
	}
	out.Findings = settle(name, found.findings)
	return out, nil
}

func (r *run) entries(ctx context.Context, p *program, g *gate, tuned map[string]any) ([]Entry, error) {
	queries, params, err := r.ownInput(g, r.Rows, tuned)
	if err != nil {
		return nil, err
	}
	e := evaluation{input: ast.NewObject(), now: r.now, timeout: r.timeout()}
	if !p.builtIn {
		e.memory = r.cfg.PolicyMaxMemory
	}
	r.shared.Foreach(e.input.Insert)
	for key, member := range map[string]any{"queries": queries, "params": params} {
		value, err := ast.InterfaceToValue(member)
		if err != nil {
			return nil, at(g.place, "input.%s: %w", key, err)
		}
		e.input.Insert(ast.StringTerm(key), ast.NewTerm(value))
	}
	if r.Explain == g.name && r.Trace != nil {
		e.explain = &explainer{source: p.source}
	}
	entries, err := p.entries(ctx, g, e)
	if r.exact != nil && !p.builtIn {
		entries, err = r.judgeExactly(ctx, p, g, e, entries, err)
	}
	if e.explain == nil {
		return entries, err
	}
	return entries, errors.Join(err, e.explain.write(r.Trace, g.name, params))
}
