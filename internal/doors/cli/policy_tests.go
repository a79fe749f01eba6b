package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/policy"
)

func (a *app) policyTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run your gates' Rego tests and scenarios",
		Long: `Run the Rego tests (NAME_test.rego), with coverage, and audit each scenario
(NAME_test.yaml) on a temporary lake. The real lake is not touched.

Exit codes: 0 all passed, 1 a test failed or coverage is too low, 2 the policies
don't load or there is no test.`,
		Example: `  wapgate policy test
  wapgate policy test --run refund --verbose
  wapgate policy test policies/ --min-coverage 90`,
	}
	var opts engine.PolicyOptions
	formatName := formatFlag(cmd)
	cmd.Flags().StringVar(&opts.Run, "run", "", "run only the tests whose names match this `REGEXP`")
	least := cmd.Flags().Float64("min-coverage", 0, "fail if the Rego tests cover less than this `PERCENT` of the policies' lines")
	verbose := cmd.Flags().BoolP("verbose", "v", false, "also list the tests that pass, with what they print")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts.Options, opts.Paths = a.options, args
		result, err := engine.TestPolicies(cmd.Context(), opts)
		if err != nil {
			return err
		}
		text := testsText(result, *verbose)
		thin := *least > 0 && (result.Coverage == nil || result.Coverage.Percent < *least)
		if thin {
			text += fmt.Sprintf("Coverage is under the minimum of %v%%.\n", *least)
		}
		if err := a.print(*formatName, result, linesOf(text)...); err != nil || result.Failed == 0 && !thin {
			return err
		}
		return exitBlocked
	}
	return cmd
}

func testsText(r *engine.PolicyTests, verbose bool) string {
	var b strings.Builder
	for _, test := range r.Tests {
		if test.Outcome == policy.TestPassed && !verbose {
			continue
		}
		fmt.Fprintf(&b, "%s %s (%s:%d)\n", strings.ToUpper(test.Outcome), test.Name, test.Place.File, test.Place.Line)
		for line := range strings.Lines(strings.TrimSpace(test.Detail + "\n" + test.Output)) {
			fmt.Fprintf(&b, "    %s\n", strings.TrimSuffix(line, "\n"))
		}
	}
	fmt.Fprintf(&b, "%d passed", r.Passed)
	if r.Failed > 0 {
		fmt.Fprintf(&b, ", %d failed", r.Failed)
	}
	if r.Skipped > 0 {
		fmt.Fprintf(&b, ", %d skipped", r.Skipped)
	}
	if r.Coverage == nil {
		return b.String() + ".\n"
	}
	fmt.Fprintf(&b, ". The Rego tests cover %v%% of the policies' lines.\n", r.Coverage.Percent)
	for _, file := range slices.Sorted(maps.Keys(r.Coverage.Missed)) {
		fmt.Fprintf(&b, "Not run in %s: %s\n", file, lineRanges(r.Coverage.Missed[file]))
	}
	return b.String()
}

// lineRanges writes sorted lines as "3, 7-9".
func lineRanges(lines []int) string {
	var parts []string
	for i := 0; i < len(lines); i++ {
		first := lines[i]
		for i+1 < len(lines) && lines[i+1] == lines[i]+1 {
			i++
		}
		if first == lines[i] {
			parts = append(parts, fmt.Sprint(first))
		} else {
			parts = append(parts, fmt.Sprintf("%d-%d", first, lines[i]))
		}
	}
	return strings.Join(parts, ", ")
}
