// Package workbench checks and tests a project's policies, with no lake of its own.
package workbench

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/policy"
	"github.com/wapgate/wapgate/internal/policy/checkcmd"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/storage/scratch"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/workbench/scenario"
)

// Workbench is a project's policies, loaded with no lake.
type Workbench struct {
	scenario.Project
	gates *policy.Set
	db    *scan.DB
}

// GoCheck is a gate written in Go.
type GoCheck interface {
	Name() string
	Query() string
}

// Open loads the gates of a config, or those at some paths, and parses their SQL.
func Open[C GoCheck](ctx context.Context, configPath string, paths []string, checks []C) (*Workbench, error) {
	project, err := scenario.OpenProject(configPath, paths)
	if err != nil {
		return nil, err
	}
	w := &Workbench{Project: project}
	if w.gates, err = policy.Load(ctx, w.Config, lists.Map(checks, C.Name)...); err != nil {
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
		w.Queries[name] = []plan.Query{checkcmd.Query(name, check)}
	}
	for _, check := range checks {
		w.Queries[check.Name()] = []plan.Query{{Name: "check " + check.Name(), SQL: check.Query()}}
	}
	if err := w.CheckSQL(ctx); err != nil {
		return nil, errors.Join(err, w.db.Close())
	}
	return w, nil
}

// Close removes the workbench's scratch folder.
func (w *Workbench) Close() error { return w.db.Close() }

// Auditor audits a scenario's branch, on the lake of a config.
type Auditor func(context.Context, *config.Config, scenario.Scenario) (*report.Report, error)

// Test runs the Rego tests and the scenarios whose names match.
func (w *Workbench) Test(ctx context.Context, pattern *regexp.Regexp, audit Auditor) (_ *policy.TestReport, err error) {
	result := &policy.TestReport{Version: policy.TestReportVersion}
	if len(w.Scenarios) == 0 {
		if result, err = w.gates.Test(ctx, pattern.String()); err != nil {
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
				policy.AddTest(result, w.run(ctx, s, name, path, audit))
			}
		}
	}
	if len(result.Tests) == 0 {
		return nil, errors.New("there is no test to run; Rego tests are test_ rules in NAME_test.rego, and scenarios are in NAME_test.yaml")
	}
	return result, ctx.Err()
}

func (w *Workbench) run(ctx context.Context, s scenario.Scenario, name, path string, audit Auditor) policy.TestResult {
	if rel, err := filepath.Rel(w.Config.Dir, path); err == nil {
		path = filepath.ToSlash(rel)
	}
	result := policy.TestResult{Name: name, Place: report.Place{File: path, Line: s.Place.Line}, Outcome: policy.TestPassed}
	if r, err := w.play(ctx, s, audit); err != nil {
		result.Detail = option.WithFlags(err)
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

// play builds a scenario's lake in a scratch folder, and has it audited.
func (w *Workbench) play(ctx context.Context, s scenario.Scenario, audit Auditor) (*report.Report, error) {
	dir, err := scratch.New()
	if err != nil {
		return nil, err
	}
	defer dir.Remove() //nolint:errcheck // The verdict stands.
	cfg, err := s.Config(ctx, w.Project, dir.Path)
	if err != nil {
		return nil, err
	}
	if err := s.Build(ctx, cfg.Catalog, cfg.Location); err != nil {
		return nil, err
	}
	return audit(ctx, cfg, s)
}
