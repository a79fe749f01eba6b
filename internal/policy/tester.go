package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/cover"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/tester"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/wapgate/wapgate/internal/report"
)

// The outcomes of a test.
const (
	TestPassed  = "pass"
	TestFailed  = "fail"
	TestSkipped = "skip"
)

// TestResult is the outcome of a Rego test or of a scenario.
type TestResult struct {
	Name    string       `json:"name"`
	Place   report.Place `json:"place"`
	Outcome string       `json:"outcome"`
	// Detail says why it failed, and Output is what it printed.
	Detail string `json:"detail,omitempty"`
	Output string `json:"output,omitempty"`
}

// Coverage is the share of the policies' lines that the Rego tests ran. The
// tests' own lines don't count.
type Coverage struct {
	Percent float64 `json:"percent"`
	// Missed holds, by file, the lines that no test ran.
	Missed map[string][]int `json:"missed"`
}

// TestReportVersion is the version of a TestReport's JSON.
const TestReportVersion = 1

// TestReport is the outcome of a project's tests.
type TestReport struct {
	Version int          `json:"version"`
	Passed  int          `json:"passed"`
	Failed  int          `json:"failed"`
	Skipped int          `json:"skipped"`
	Tests   []TestResult `json:"tests"`
	// Coverage is nil if there was no Rego to cover.
	Coverage *Coverage `json:"coverage"`
}

// AddTest counts a test.
func AddTest(r *TestReport, result TestResult) {
	r.Tests = append(r.Tests, result)
	switch result.Outcome {
	case TestPassed:
		r.Passed++
	case TestSkipped:
		r.Skipped++
	default:
		r.Failed++
	}
}

// Test runs the user's Rego tests whose names match a pattern, with the
// built-ins and the strict errors of an audit.
func (s *Set) Test(ctx context.Context, pattern string) (*TestReport, error) {
	ctx, release := withMemory(ctx, s.cfg.PolicyMaxMemory)
	defer release()
	results, coverage, err := runTests(ctx, s.user.source, pattern, s.timeout())
	if errors.As(err, new(memoryError)) {
		err = fmt.Errorf("a Rego test %w", err)
	}
	r := &TestReport{Version: TestReportVersion}
	for _, result := range results {
		AddTest(r, result)
	}
	if len(s.user.modules) > 0 {
		r.Coverage = &coverage
	}
	return r, err
}

func runTests(ctx context.Context, src *source, pattern string, timeout time.Duration) ([]TestResult, Coverage, error) {
	files := maps.Clone(src.modules)
	maps.Copy(files, src.tests)
	modules, err := parse(files)
	if err != nil {
		return nil, Coverage{}, err
	}
	store := inmem.NewFromObject(src.data)
	txn := storage.NewTransactionOrDie(ctx, store) // The store is in memory.
	defer store.Abort(ctx, txn)
	runner := func() *tester.Runner {
		return tester.NewRunner().SetCompiler(newCompiler().WithStrict(false)).SetStore(store).SetModules(modules).
			RaiseBuiltinErrors(true).CapturePrintOutput(true).SetTimeout(timeout).Filter(pattern)
	}
	// The runner takes one tracer, so coverage and the line of a failure need a run each.
	lines := cover.New()
	results, err := collectTests(ctx, runner().SetCoverageQueryTracer(lines), txn, src)
	if err == nil && slices.ContainsFunc(results, func(r TestResult) bool { return r.Outcome == TestFailed }) {
		// The trace of a long test may not fit in memory. Its failure then stands with no line.
		if traced, traceErr := collectTests(ctx, runner().EnableTracing(true), txn, src); !errors.As(traceErr, new(memoryError)) {
			results, err = traced, traceErr
		}
	}
	return results, coverageOf(lines.Report(modules), src), err
}

func collectTests(ctx context.Context, runner *tester.Runner, txn storage.Transaction, src *source) ([]TestResult, error) {
	ran, err := runner.RunTests(ctx, txn)
	if err != nil {
		return nil, plainly(err)
	}
	var results []TestResult
	for r := range ran {
		result := TestResult{
			Name:    strings.TrimPrefix(strings.TrimPrefix(r.Package, gatesPrefix), "data.") + "." + r.Name,
			Place:   report.Place{File: r.Location.File, Line: r.Location.Row},
			Outcome: TestPassed, Output: string(r.Output),
		}
		switch {
		case r.Skip:
			result.Outcome = TestSkipped
		case r.Error != nil:
			result.Outcome, result.Detail = TestFailed, plainly(r.Error).Error()
		case !r.Pass():
			result.Outcome, result.Detail = TestFailed, failedLine(r, src)
		}
		results = append(results, result)
	}
	slices.SortFunc(results, func(a, b TestResult) int {
		return cmp.Or(cmp.Compare(a.Place.File, b.Place.File), a.Place.Line-b.Place.Line)
	})
	return results, context.Cause(ctx)
}

// failedLine quotes the last expression of the test's own body that failed.
func failedLine(r *tester.Result, src *source) string {
	last := r.Location.Row + strings.Count(string(r.Location.Text), "\n")
	for _, event := range slices.Backward(r.Trace) {
		loc := event.Location
		if _, isExpr := event.Node.(*ast.Expr); !isExpr || event.Op != topdown.FailOp || loc == nil ||
			loc.File != r.Location.File || loc.Row < r.Location.Row || loc.Row > last {
			continue
		}
		text := sourceLine(cmp.Or(src.tests[loc.File], src.modules[loc.File]), loc.Row)
		return fmt.Sprintf("line %d doesn't hold: %s%s", loc.Row, text, variables(*event, text, false))
	}
	return "the test's rule doesn't hold"
}

func coverageOf(all cover.Report, src *source) Coverage {
	c := Coverage{Missed: map[string][]int{}}
	var covered, missed int
	for file, lines := range all.Files {
		if src.modules[file] == "" {
			continue
		}
		covered, missed = covered+lines.CoveredLines, missed+lines.NotCoveredLines
		for _, span := range lines.NotCovered {
			for row := span.Start.Row; row <= span.End.Row; row++ {
				c.Missed[file] = append(c.Missed[file], row)
			}
		}
		if rows, ok := c.Missed[file]; ok {
			c.Missed[file] = slices.Compact(slices.Sorted(slices.Values(rows)))
		}
	}
	if covered > 0 {
		c.Percent = float64(covered*1000/(covered+missed)) / 10
	}
	return c
}
