package policy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/config/rulebook"
	"github.com/wapgate/wapgate/internal/report"
)

// Rules lists the user's Rego and data for a rulebook. The built-in gates are wapgate's, and no part of one.
func (s *Set) Rules() ([]rulebook.Rule, error) { return s.user.rules() }

// RulesOf is Rules for a config whose policies are only compared. It neither compiles nor runs them.
func RulesOf(cfg *config.Config) ([]rulebook.Rule, error) {
	src, err := readUser(cfg)
	if err != nil {
		return nil, err
	}
	return src.rules()
}

// rules goes by each package's statements, so that layout, comments, order and files' names don't count.
func (s *source) rules() ([]rulebook.Rule, error) {
	modules, err := parse(s.modules)
	if err != nil {
		return nil, err
	}
	statements, declared := map[string][]string{}, map[string]*gate{}
	for _, file := range slices.Sorted(maps.Keys(modules)) {
		module := modules[file]
		path := module.Package.Path.String()
		name, isGate := strings.CutPrefix(path, gatesPrefix)
		statements[path] = append(statements[path], statementsOf(module, isGate)...)
		if !isGate {
			continue
		}
		if declared[path] == nil {
			declared[path] = newGate(name, module)
		}
		if err := declared[path].readMetadata(module); err != nil {
			return nil, err
		}
	}
	var rules []rulebook.Rule
	for path, all := range statements {
		text := asJSON(slices.Compact(slices.Sorted(slices.Values(all))))
		g := declared[path]
		if g == nil {
			rules = append(rules, rulebook.Code("", rulebook.Package+strings.TrimPrefix(path, "data."), text))
			continue
		}
		rules = append(rules, rulebook.Code(g.name, rulebook.Rego, text))
		for name, query := range g.queries {
			rules = append(rules, rulebook.Query(g.name, name, query.SQL))
		}
		for name, value := range g.params {
			rules = append(rules, rulebook.Default(g.name, name, value))
		}
	}
	if len(s.data) > 0 {
		rules = append(rules, rulebook.Code("", rulebook.Data, asJSON(s.data)))
	}
	return rules, nil
}

// statementsOf has the imports, the rules, and the custom metadata that rules can read. A gate's queries and parameters are listed apart.
func statementsOf(module *ast.Module, isGate bool) (statements []string) {
	for _, imported := range module.Imports {
		if path := imported.Path.String(); path != "rego.v1" && !strings.HasPrefix(path, "future.") {
			statements = append(statements, imported.String())
		}
	}
	for _, rule := range module.Rules {
		statements = append(statements, rule.String())
	}
	for _, a := range module.Annotations {
		custom := maps.Clone(a.Custom)
		if isGate {
			delete(custom, "queries")
			delete(custom, "params")
		}
		if len(custom) > 0 {
			statements = append(statements, asJSON(custom))
		}
	}
	return statements
}

// checkDefinitionsGate refuses a config that would seem to tune the gate `definitions`, or gives its name to two gates.
func (s *Set) checkDefinitionsGate() error {
	isUsers := slices.Contains(s.freed, rulebook.Gate)
	if tuning, tuned := s.cfg.Gates[rulebook.Gate]; tuned && !isUsers {
		return fmt.Errorf("%s: gates: the gate %s can't be tuned; set or remove the key `%[2]s` at the top of the config", tuning.Place, rulebook.Gate)
	}
	if isUsers && s.cfg.Definitions != nil {
		return fmt.Errorf("%s: `%s` switches on the built-in gate of that name, which one of yours has too; rename yours", s.cfg.Definitions.Place, rulebook.Gate)
	}
	return nil
}

// addDefinitionsGate runs the gate `definitions` if its facts name approvers. The config that
// it judges has no say in that: neither a tuning nor a user's gate of that name can silence it.
func (r *run) addDefinitionsGate(ctx context.Context, gates []report.Gate) ([]report.Gate, error) {
	if len(r.Request.Input.Definitions.Approvers) == 0 {
		return gates, nil
	}
	own, err := r.builtIn()
	if err != nil {
		return nil, err
	}
	g, untuned := own.gates[rulebook.Gate], map[string]any{}
	entries, err := r.entries(ctx, own, g, untuned)
	if err != nil {
		return nil, err
	}
	found := newTally(config.Gate{}, r.Request.Input)
	if err := found.add(entries, untuned, false); err != nil {
		return nil, fmt.Errorf("%w (in the gate %s)", err, g.name)
	}
	return slices.Insert(gates, len(builtInNames(r.cfg)), report.Gate{Name: g.name, Title: g.title, Findings: settle(g.name, found.findings)}), nil
}
