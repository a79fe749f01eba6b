// Package policy loads the Rego gates, and turns an audit's facts into findings.
// It is the only package that uses OPA.
package policy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/config/rulebook"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/support/panics"
)

// Set is the built-in gates and the user's. It is safe for concurrent use.
type Set struct {
	cfg     *config.Config
	builtIn func() (*program, error)
	user    *program
	// names lists every gate in the report's order.
	names []string
	// freed lists the opt-in gates that don't run, and whose name a user's gate or check has.
	freed  []string
	digest string
}

// Load reads and checks the policies that cfg names, which must by now hold all
// its KPIs. checks names the gates that are written in Go.
func Load(_ context.Context, cfg *config.Config, checks ...string) (*Set, error) {
	own, err := readBuiltIn()
	if err != nil {
		return nil, err
	}
	s := &Set{cfg: cfg, names: builtInNames(cfg)}
	// The built-in gates declare no queries, so they can compile while the lake is measured.
	s.builtIn = sync.OnceValues(func() (*program, error) {
		return panics.Value(func() (*program, error) { return compile(own, false) })
	})
	go s.builtIn() //nolint:errcheck // whoever needs the program gets the error

	src, err := readUser(cfg)
	if err != nil {
		return nil, err
	}
	if s.digest, err = digest(cfg, own, src); err != nil {
		return nil, err
	}
	if s.user, err = compile(src, true); err != nil {
		return nil, err
	}
	if len(s.user.gates) == 0 && len(cfg.Policies)+len(cfg.Bundles) > 0 {
		return nil, errors.New("policies: no file defines a gate; a gate's package is wapgate.gates.NAME, and `wapgate policy new NAME` writes one")
	}
	if err := errors.Join(s.addNames(checks), s.checkDefinitionsGate(), s.checkReferences(nil)); err != nil {
		return nil, err
	}
	return s, s.checkTunings()
}

// builtInNames lists the built-in gates that run under a config, which may be nil.
func builtInNames(cfg *config.Config) []string {
	return slices.DeleteFunc(facts.GateNames(), func(name string) bool {
		key := facts.Entry(name).OptIn
		if key == "" || cfg == nil {
			return key != ""
		}
		_, on := cfg.TableWith(key)
		return !on
	})
}

// settleOptIns gives the name of an opt-in gate to the user's gate or check that has it, unless both would run.
// Such a gate may be older than the built-in one, so it is never taken for an addition to it.
func (s *Set) settleOptIns(checks []string) error {
	for _, name := range facts.GateNames() {
		key, own := facts.Entry(name).OptIn, s.user.gates[name]
		if key == "" || own == nil && !slices.Contains(checks, name) {
			continue
		}
		table, on := s.cfg.TableWith(key)
		if !on {
			s.freed = append(s.freed, name)
			continue
		}
		clash := fmt.Sprintf("has the name of the built-in gate that `%s` on %s switches on; rename yours, also under `gates`", key, table)
		if own != nil {
			return at(own.place, "the gate %s %s", name, clash)
		}
		return fmt.Errorf("the check %s %s", name, clash)
	}
	return nil
}

func (s *Set) addNames(goChecks []string) error {
	checks := slices.Concat(slices.Sorted(maps.Keys(s.cfg.Checks)), goChecks)
	if err := s.settleOptIns(checks); err != nil {
		return err
	}
	builtIn := len(s.names)
	for name := range s.user.gates {
		if !slices.Contains(s.names, name) {
			s.names = append(s.names, name)
		}
	}
	for _, name := range checks {
		if !config.IsGateName(name) {
			return fmt.Errorf("%q can't name a check; use letters, digits and _", name)
		}
		if slices.Contains(s.names, name) {
			return fmt.Errorf("the check %s has the name of another gate; rename one", name)
		}
		s.names = append(s.names, name)
	}
	slices.Sort(s.names[builtIn:])
	return nil
}

// checkReferences looks for misspelt names in the user's gates; with rows, in columns too.
func (s *Set) checkReferences(rows Rows) error {
	var texts []string
	for _, g := range s.user.gates {
		for _, q := range g.queries {
			texts = append(texts, q.SQL)
		}
	}
	var errs []error
	for _, name := range s.UserGates() {
		if g := s.user.gates[name]; !s.Off(name) {
			errs = append(errs, findTypos(s.user, g, inputShape(s.cfg, g, texts, rows)))
		}
	}
	return errors.Join(errs...)
}

// Digest identifies the text of the policies and their data.
func (s *Set) Digest() string { return s.digest }

// Names lists the gates and checks: the built-in gates first.
func (s *Set) Names() []string { return slices.Clone(s.names) }

// UserGates lists the gates that the user's Rego defines or adds to.
func (s *Set) UserGates() []string { return slices.Sorted(maps.Keys(s.user.gates)) }

// MentionsActor reports that the user's Rego has the word, as it must to read `input.actor` by name.
func (s *Set) MentionsActor() bool {
	word := regexp.MustCompile(`\bactor\b`)
	return slices.ContainsFunc(slices.Collect(maps.Values(s.user.modules)), word.MatchString)
}

// Scenarios lists the paths of the scenario files in the policy folders.
func (s *Set) Scenarios() []string { return slices.Clone(s.user.scenarios) }

// Queries lists what the gates that are switched on have declared. Each name is
// unique, and says in an error where the query is.
func (s *Set) Queries() []plan.Query {
	var queries []plan.Query
	for _, name := range s.UserGates() {
		if !s.Off(name) {
			queries = append(queries, s.QueriesOf(name)...)
		}
	}
	return queries
}

// QueriesOf lists what one of the user's gates has declared, on or off.
func (s *Set) QueriesOf(name string) []plan.Query {
	var queries []plan.Query
	if g := s.user.gates[name]; g != nil {
		for _, key := range slices.Sorted(maps.Keys(g.queries)) {
			queries = append(queries, g.queries[key])
		}
	}
	return queries
}

// CheckName says whether name is a gate's, and if not, which was meant.
func (s *Set) CheckName(name string) error {
	if slices.Contains(s.names, name) {
		return nil
	}
	if name == rulebook.Gate {
		return nil // Only an audit can tell whether it runs.
	}
	if key := facts.Entry(name).OptIn; key != "" {
		return fmt.Errorf("the gate %s doesn't run, since no table has `%s`", name, key)
	}
	return fmt.Errorf("there is no gate %q%s", name, didYouMean(name, s.names))
}

// CheckNewName says whether a new gate and its test package can have a name. cfg may be nil.
func CheckNewName(cfg *config.Config, name string) error {
	switch {
	case !config.IsGateName(name) || strings.HasSuffix(name, "_test") || ast.IsKeywordInRegoVersion(name, ast.RegoV1):
		return fmt.Errorf("%q can't name a gate; use letters, digits and _, such as large_refunds, and no _test at the end", name)
	case slices.Contains(builtInNames(cfg), name):
		return fmt.Errorf("%s is a built-in gate; choose another name", name)
	}
	return nil
}

// programs returns the programs that define a gate, the built-in one first.
func (s *Set) programs(name string) ([]*program, error) {
	own, err := s.builtIn()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc([]*program{own, s.user}, func(p *program) bool {
		return p.gates[name] == nil || p.builtIn && slices.Contains(s.freed, name)
	}), nil
}
