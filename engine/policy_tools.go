package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/plan"
	"github.com/wapgate/wapgate/internal/policy"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/scan"
	"github.com/wapgate/wapgate/internal/scenario"
)

// PolicyInput returns the JSON that a gate reads when it judges a branch. With
// no gate's name it holds the queries and parameters of all.
func (e *Engine) PolicyInput(ctx context.Context, branch, gate string) ([]byte, error) {
	gates, err := e.policies()
	if err != nil {
		return nil, err
	}
	change, err := e.lake.Resolve(ctx, branch)
	if err != nil {
		return nil, err
	}
	a, err := e.auditChange(ctx, change, auditRequest{inputOnly: true})
	if err != nil {
		return nil, err
	}
	return gates.Input(a.input, a.rows, gate)
}

// PolicyOptions say which policies to check or test. Neither needs a lake.
type PolicyOptions struct {
	Options
	// Paths are policy files or folders to take in place of the config's, or
	// scenario files to run in place of all tests. With them no config is needed.
	Paths []string
	// Run is a regular expression for the names of the tests to run.
	Run string
}

// PolicyTests is the result of [TestPolicies]. Its JSON is what
// `wapgate policy test --format json` prints.
type PolicyTests = policy.TestReport

// CheckPolicies loads the user's gates as an audit would, parses their SQL, and
// returns their names and those of the checks.
func CheckPolicies(ctx context.Context, opts PolicyOptions) ([]string, error) {
	w, err := openWorkbench(ctx, opts)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(w.Queries)), w.db.Close()
}

// TestPolicies runs the Rego tests, and audits each scenario on a temporary
// lake. A test that fails is in the result; having no test to run is an error.
func TestPolicies(ctx context.Context, opts PolicyOptions) (*PolicyTests, error) {
	pattern, err := regexp.Compile(opts.Run)
	if err != nil {
		return nil, fmt.Errorf("the pattern for tests' names: %w", err)
	}
	w, err := openWorkbench(ctx, opts)
	if err != nil {
		return nil, err
	}
	defer w.db.Close() //nolint:errcheck // Only a scratch folder is at stake.
	result := &PolicyTests{Version: policy.TestReportVersion}
	if len(w.Scenarios) == 0 {
		if result, err = w.gates.Test(ctx, opts.Run); err != nil {
			return nil, err
		}
	}
	for _, path := range w.ScenarioFiles(w.gates.Scenarios()) {
		scenarios, err := scenario.Read(path)
		if err != nil {
			return nil, err
		}
		for _, s := range scenarios {
			if name := s.Subject + ": " + s.Name; pattern.MatchString(name) {
				policy.AddTest(result, w.run(ctx, s, name, path))
			}
		}
	}
	if len(result.Tests) == 0 {
		return nil, errors.New("there is no test to run; Rego tests are test_ rules in NAME_test.rego, and scenarios are in NAME_test.yaml")
	}
	return result, ctx.Err()
}

// workbench is a project's policies, loaded with no lake.
type workbench struct {
	scenario.Project
	opts  Options
	gates *policy.Set
	db    *scan.DB
}

func openWorkbench(ctx context.Context, opts PolicyOptions) (*workbench, error) {
	base, err := opts.withDefaults()
	if err != nil && !errors.Is(err, config.ErrNotFound) {
		return nil, err
	}
	w := &workbench{opts: base}
	if w.Project, err = scenario.OpenProject(base.Config, opts.Paths); err != nil {
		return nil, err
	}
	if w.gates, err = (&Engine{cfg: w.Config, opts: base}).loadPolicies(ctx); err != nil {
		return nil, err
	}
	if w.db, err = scan.Open(ctx, scan.Options{}); err != nil {
		return nil, err
	}
	w.Gates, w.Parser, w.Queries = w.gates.Names(), w.db, map[string][]plan.Query{}
	for _, name := range w.gates.UserGates() {
		w.Queries[name] = w.gates.QueriesOf(name)
	}
	for name, check := range w.Config.Checks {
		w.Queries[name] = []plan.Query{checkQuery(name, check)}
	}
	for _, check := range base.Checks {
		w.Queries[check.Name()] = []plan.Query{{Name: "check " + check.Name(), SQL: check.Query()}}
	}
	if err := w.CheckSQL(ctx); err != nil {
		return nil, errors.Join(err, w.db.Close())
	}
	return w, nil
}

func (w *workbench) run(ctx context.Context, s scenario.Scenario, name, path string) policy.TestResult {
	if rel, err := filepath.Rel(w.Config.Dir, path); err == nil {
		path = filepath.ToSlash(rel)
	}
	result := policy.TestResult{Name: name, Place: report.Place{File: path, Line: s.Place.Line}, Outcome: policy.TestPassed}
	if r, err := w.audit(ctx, s); err != nil {
		result.Detail = err.Error()
		if strings.Contains(result.Detail, "the config has no KPI") {
			result.Detail += "\nA scenario has only the KPIs of its tables, and a gate's own only those that it lists under `kpis`."
		}
	} else {
		result.Detail = s.Mismatch(r)
	}
	if result.Detail != "" {
		result.Outcome = policy.TestFailed
	}
	return result
}

func (w *workbench) audit(ctx context.Context, s scenario.Scenario) (*Report, error) {
	dir, err := os.MkdirTemp("", "wapgate-scenario-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // The verdict stands.
	cfg, err := s.Config(ctx, w.Project, dir)
	if err != nil {
		return nil, err
	}
	if err := s.Build(ctx, cfg.Catalog); err != nil {
		return nil, err
	}
	e, err := openConfig(ctx, cfg, Options{Actor: s.Author, Checks: w.opts.Checks})
	if err != nil {
		return nil, err
	}
	defer e.Close() //nolint:errcheck // The verdict stands.
	if s.Now != nil {
		e.now = func() time.Time { return *s.Now }
	}
	return e.Audit(ctx, s.Branch, AuditOptions{NoCache: true})
}
