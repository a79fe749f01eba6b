package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/suggest"
)

// gate is one package under wapgate.gates.
type gate struct {
	name, title string
	place       *ast.Location
	// rules are those that define deny, warn and approve.
	rules []*ast.Rule
	// queries are keyed by the name that the gate reads them under.
	queries map[string]plan.Query
	// params holds the declared defaults.
	params map[string]any
}

// newGate starts a gate from the first module of its package.
func newGate(name string, first *ast.Module) *gate {
	return &gate{name: name, place: first.Package.Location, queries: map[string]plan.Query{}, params: map[string]any{}}
}

const gatesPrefix = "data.wapgate.gates."

func setNames() []string {
	return []string{string(report.KindDeny), string(report.KindApprove), string(report.KindWarn)}
}

func ruleName(r *ast.Rule) string { return r.Head.Ref()[0].String() }

// findGates refuses whatever looks like a gate or a rule but would never run.
func findGates(c *ast.Compiler) (map[string]*gate, error) {
	gates := map[string]*gate{}
	var errs []error
	for _, file := range slices.Sorted(maps.Keys(c.Modules)) {
		module := c.Modules[file]
		path := module.Package.Path.String()
		name, under := strings.CutPrefix(path, gatesPrefix)
		if !under || !config.IsGateName(name) {
			errs = append(errs, checkLibrary(c, module))
			continue
		}
		if strings.HasSuffix(name, "_test") && !slices.ContainsFunc(module.Rules, isSet) {
			continue
		}
		if gates[name] == nil {
			gates[name] = newGate(name, module)
		}
		errs = append(errs, gates[name].readRules(c, module), gates[name].readMetadata(module))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		if len(gates[name].rules) == 0 {
			errs = append(errs, at(gates[name].place, "the gate %s defines none of deny, warn and approve; "+
				"add one, or move helpers to a package outside wapgate.gates", name))
		}
	}
	return gates, errors.Join(errs...)
}

func isSet(r *ast.Rule) bool { return slices.Contains(setNames(), ruleName(r)) }

func unused(c *ast.Compiler, r *ast.Rule) bool { return len(c.Graph.Dependents(r)) == 0 }

// looksLikeSet reports a rule that nothing reads, and whose author probably expects wapgate to.
func looksLikeSet(c *ast.Compiler, r *ast.Rule) bool {
	name := strings.ToLower(ruleName(r))
	if !unused(c, r) || len(r.Head.Args) > 0 || strings.HasPrefix(name, "test_") {
		return false
	}
	near := suggest.Nearest(name, setNames())
	return name == "allow" || strings.HasPrefix(name, "violation") || strings.HasPrefix(name, near[:3])
}

func checkLibrary(c *ast.Compiler, module *ast.Module) error {
	path := strings.TrimPrefix(module.Package.Path.String(), "data.")
	misplaced := path == "wapgate.gates" || strings.HasPrefix(path, "wapgate.gates") && !strings.HasSuffix(path, "_test")
	if misplaced || slices.ContainsFunc(module.Rules, func(r *ast.Rule) bool { return looksLikeSet(c, r) }) {
		return at(module.Package.Location, "package %s is not a gate, so its rules would never run; "+
			"a gate's package is exactly wapgate.gates.NAME, with letters, digits and _ in the name", path)
	}
	return nil
}

func (g *gate) readRules(c *ast.Compiler, module *ast.Module) error {
	var errs []error
	for _, r := range module.Rules {
		name, multi := ruleName(r), r.Head.RuleKind() == ast.MultiValue
		switch {
		case isSet(r) && (len(r.Head.Ref()) > 1 || len(r.Head.Args) > 0 || !multi && ast.IsScalar(r.Head.Value.Value)):
			errs = append(errs, at(r.Location, "%s must be a set; write `%s contains ENTRY if { ... }`", name, name))
		case isSet(r):
			g.rules = append(g.rules, r)
		case looksLikeSet(c, r), multi && unused(c, r):
			errs = append(errs, at(r.Location, "nothing reads the rule %s, so it would never fire: a gate defines deny, warn or approve%s",
				name, didYouMean(name, setNames())))
		}
	}
	return errors.Join(errs...)
}

func (g *gate) readMetadata(module *ast.Module) error {
	for _, a := range module.Annotations {
		if a.Scope == "package" && a.Title != "" {
			g.title = a.Title
		}
		var custom any = a.Custom
		if err := util.RoundTrip(&custom); err != nil {
			return at(a.Location, "custom: %w", err)
		}
		for key, read := range map[string]func(*ast.Location, string, any) error{"queries": g.addQuery, "params": g.addParam} {
			all, _ := custom.(map[string]any)
			section, ok := all[key].(map[string]any)
			if !ok && all[key] != nil {
				return at(lineOf(module, a, key), "custom.%s must map names to values", key)
			}
			for _, name := range slices.Sorted(maps.Keys(section)) {
				if err := read(lineOf(module, a, name), name, section[name]); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// lineOf finds a key in a metadata block.
func lineOf(module *ast.Module, a *ast.Annotations, key string) *ast.Location {
	for _, comment := range module.Comments {
		text := string(comment.Text)
		if comment.Location.Row > a.Location.Row && strings.HasPrefix(text, "  ") && strings.HasPrefix(strings.TrimSpace(text), key+":") {
			return comment.Location
		}
	}
	return a.Location
}

func (g *gate) addQuery(loc *ast.Location, name string, value any) error {
	sql, _ := value.(string)
	if strings.TrimSpace(sql) == "" {
		return at(loc, "the query %s must be SQL text; quote it if it holds `: `", name)
	}
	if first, twice := g.queries[name]; twice {
		return at(loc, "this name is taken by %s", first.Name)
	}
	g.queries[name] = plan.Query{Name: fmt.Sprintf("query %s of gate %s (%s:%d)", name, g.name, loc.File, loc.Row), SQL: sql}
	return nil
}

func (g *gate) addParam(loc *ast.Location, name string, value any) error {
	if _, twice := g.params[name]; twice {
		return at(loc, "the parameter %s is declared twice", name)
	}
	g.params[name] = value
	return nil
}
