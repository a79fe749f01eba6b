package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/workbench/backtest"
)

// findingsPerStep is how many findings the text lists for one change.
const findingsPerStep = 3

// missesPerKind is how many of the missed faults of one kind the text names.
const missesPerKind = 3

func (a *app) policyBacktestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backtest",
		Short: "Show what today's gates and limits would have stopped",
		Long: `Audit the last publishes again under today's config and policies, or main's last
commits if nothing has been published. No signature counts, and nothing changes.
It gives the share that each gate and rule held, and each KPI's past moves.

With --periods, or if main was loaded in bulk, it cuts main's rows into periods
by a table's watch or a KPI's period, and loads them one by one in a scratch lake.
With --faults it also spoils some of those loads, and gives the share caught.

It exits 0 whatever would have been stopped, and 2 if a change can't be audited.`,
		Example: `  wapgate policy backtest --last 30
  wapgate policy backtest --gate large_refunds --table sales.orders
  wapgate policy backtest --config stricter.yaml --snapshots
  wapgate policy backtest --periods --last 365 --faults 10`,
		Args: takes(),
	}
	var opts engine.BacktestOptions
	formatName := formatFlag(cmd)
	cmd.Flags().IntVar(&opts.Last, "last", 20, "audit the last `N` changes, or periods of each table")
	cmd.Flags().StringArrayVar(&opts.Tables, "table", nil, "take only changes to this `TABLE` (repeatable)")
	cmd.Flags().StringVar(&opts.Gate, "gate", "", "count only this `GATE`'s findings")
	cmd.Flags().BoolVar(&opts.Snapshots, "snapshots", false, "take main's commits, even if the ledger holds publishes")
	cmd.Flags().BoolVar(&opts.Periods, "periods", false, "replay main's rows, a period at a time")
	cmd.Flags().IntVar(&opts.Faults, "faults", 0, "inject each kind of fault into `N` of the replayed loads; implies --periods")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if opts.Last < 1 {
			return usageError(cmd, errors.New("--last must be 1 or more"))
		}
		return a.open(cmd.Context(), func(e *engine.Engine) error {
			result, err := e.Backtest(cmd.Context(), opts)
			if err != nil {
				return err
			}
			if err := a.print(*formatName, result, backtestLines(result)...); err != nil {
				return err
			}
			if result.Failed > 0 || result.Skipped == len(result.Steps) {
				return fmt.Errorf("%d of %d changes could not be audited", result.Failed+result.Skipped, len(result.Steps))
			}
			if s := result.FaultSummary; s != nil && s.Failed > 0 {
				return fmt.Errorf("%d of %d faulty loads could not be audited", s.Failed, s.Injected)
			}
			return nil
		})
	}
	return cmd
}

func backtestLines(r *engine.Backtest) (lines []string) {
	for _, step := range r.Steps {
		if step.Period != "" && step.Verdict == report.Pass {
			continue // There may be hundreds.
		}
		outcome := string(step.Verdict)
		if step.Skipped != "" {
			outcome = "skipped"
		}
		when, what := step.Period, strings.Join(step.Tables, ", ")
		if when == "" {
			when, what = step.Time.Format("2006-01-02 15:04"), step.Name+"  "+what
		}
		lines = append(lines, fmt.Sprintf("%s  %-14s  %s", when, cmp.Or(outcome, "error"), what))
		lines = append(lines, prefixed("    ", reasons(step))...)
	}
	if len(r.KPIs) > 0 {
		rows := [][]string{{"KPI", "moves", "median", "95th percentile", "largest", "limit"}}
		for _, k := range r.KPIs {
			rows = append(rows, []string{k.Name, fmt.Sprint(k.Moves), k.Median + "%", k.P95 + "%", k.Largest + "%", limitOf(k)})
		}
		lines = slices.Concat(lines, []string{""}, columns(rows))
	}
	lines = slices.Concat(lines, ruleLines(r), faultLines(r), []string{""}, r.Notes, totalLines(r))
	if lines[0] == "" {
		return lines[1:]
	}
	return lines
}

// shareOf writes "3 (1.5%)".
func shareOf(n, of int) string {
	if n == 0 {
		return "0"
	}
	return fmt.Sprintf("%d (%.1f%%)", n, 100*float64(n)/float64(of))
}

// ruleLines gives each rule's share. A gate with several rules has a line of its own above them.
func ruleLines(r *engine.Backtest) []string {
	if len(r.Gates) == 0 {
		return nil
	}
	rows := [][]string{{"gate", "rule", "held", "only warned"}}
	for _, gate := range r.Gates {
		shares := slices.DeleteFunc(slices.Clone(r.Rules), func(s backtest.Share) bool { return s.Gate != gate.Gate })
		if len(shares) > 1 {
			gate.Rule = "(any)"
			shares = slices.Insert(shares, 0, gate)
		}
		for _, s := range shares {
			rows = append(rows, []string{s.Gate, s.Rule, shareOf(s.Held, r.Audited), shareOf(s.Warned, r.Audited)})
		}
	}
	return append([]string{""}, columns(rows)...)
}

// faultLines gives the share caught by kind, with the misses, and by gate.
func faultLines(r *engine.Backtest) []string {
	s := r.FaultSummary
	if s == nil {
		return nil
	}
	kinds := [][]string{{"fault", "caught", "missed"}}
	for _, k := range s.Kinds {
		var missed []string
		for _, f := range r.Faults {
			if f.Kind == k.Kind && !f.Caught() {
				missed = append(missed, missName(f))
			}
		}
		kinds = append(kinds, []string{k.Kind, fmt.Sprintf("%d of %d", k.Caught, k.Injected), cmp.Or(format.List(missed, missesPerKind), "none")})
	}
	for _, kind := range s.NotApplicable {
		kinds = append(kinds, []string{kind, "n/a", "no column fits"})
	}
	lines := append([]string{""}, columns(kinds)...)
	if len(s.Gates) == 0 {
		return lines
	}
	gates := [][]string{{"gate", "faults caught", "only warned"}}
	for _, g := range s.Gates {
		gates = append(gates, []string{g.Gate, shareOf(g.Caught, s.Injected), shareOf(g.Warned, s.Injected)})
	}
	return slices.Concat(lines, []string{""}, columns(gates))
}

func missName(f backtest.Fault) string {
	if about := strings.TrimSpace(f.Column + " " + f.Detail); about != "" {
		return f.Period + " (" + about + ")"
	}
	return f.Period
}

func totalLines(r *engine.Backtest) (lines []string) {
	if r.Learning > 0 {
		lines = append(lines, fmt.Sprintf("A gate was still learning in %d of %d.", r.Learning, r.Audited))
	}
	if r.Source != "periods" {
		return append(lines, fmt.Sprintf("%d of %d would have been stopped.", r.Stopped, r.Audited))
	}
	lines = append(lines, fmt.Sprintf("Held %s of %d real loads.", shareOf(r.Stopped, r.Audited), r.Audited))
	s := r.FaultSummary
	if s == nil {
		return lines
	}
	lines = append(lines, fmt.Sprintf("Caught %s of %d faults.", shareOf(s.Caught, s.Injected), s.Injected))
	if s.RealHeld > 0 {
		lines = append(lines, fmt.Sprintf("Of those, %d were in loads that are held without a fault too.", s.RealHeld))
	}
	if at := slices.IndexFunc(r.Faults, func(f backtest.Fault) bool { return f.Error != "" }); at >= 0 {
		lines = append(lines, fmt.Sprintf("%d could not be audited, and count as missed. The first, %s on %s:", s.Failed, r.Faults[at].Kind, r.Faults[at].Period))
		lines = append(lines, linesOf(r.Faults[at].Error)...)
	}
	return lines
}

// limitOf writes the limit of a KPI's total: one for both directions, or else each direction's.
func limitOf(k backtest.Spread) string {
	write := func(limit *string) string {
		if limit = cmp.Or(limit, k.MaxChange); limit == nil {
			return "none"
		}
		return *limit + "%"
	}
	if k.MaxRise == nil && k.MaxFall == nil {
		return write(k.MaxChange)
	}
	return "rise " + write(k.MaxRise) + ", fall " + write(k.MaxFall)
}

func reasons(step backtest.Outcome) []string {
	if why := cmp.Or(step.Error, step.Skipped); why != "" {
		return strings.Split(why, "\n")
	}
	var stops, warnings []string
	for _, g := range step.Gates {
		for _, f := range g.Findings {
			if f.Kind == report.KindWarn {
				warnings = append(warnings, g.Name+" warns: "+f.Message)
			} else {
				stops = append(stops, g.Name+": "+f.Message)
			}
		}
	}
	lines := append(stops, warnings...)
	if more := len(lines) - findingsPerStep; more > 1 {
		lines = append(lines[:findingsPerStep], fmt.Sprintf("and %d more, which --format json lists", more))
	}
	return lines
}
