package cli

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/present/render"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

func (a *app) queryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query SQL",
		Short: "Run read-only SQL on main, a branch or the past, with restricted cells masked",
		Long: `Run one SELECT, in DuckDB's SQL, on main or on a branch.

With --branch, sales.orders is the branch's head, and base.sales.orders,
added.sales.orders and removed.sales.orders are main and the real rows added and
removed. Restricted cells read as ***, unless you hold a lease for them.

With --block or --at, the tables are read as they were then. A table that has had
an erasure since, or whose snapshot has expired, is refused.`,
		Example: `  wapgate query "SELECT country, count(*) FROM sales.orders GROUP BY 1"
  wapgate query --branch nightly "FROM added.sales.orders LIMIT 10"
  wapgate query --block 42 "SELECT sum(revenue) FROM sales.orders"
  wapgate query --at 2026-03-31 "SELECT sum(revenue) FROM sales.orders"
  wapgate query --format csv "FROM sales.products" > products.csv`,
		Args: takes("SQL"),
	}
	formatName := formatFlag(cmd, "text", "csv", "json")
	branch := cmd.Flags().String("branch", "", "the `BRANCH` to read (default: main)")
	block := cmd.Flags().Int64("block", 0, "read the tables as block `N` of the ledger left them")
	at := cmd.Flags().String("at", "", "read the tables as they were at the end of `WHEN`: "+ledger.WhenHelp)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		given := slices.DeleteFunc([]string{"branch", "block", "at"}, func(name string) bool { return !cmd.Flags().Changed(name) })
		if len(given) > 1 {
			return usageError(cmd, fmt.Errorf("--%s and --%s each say which rows to read; give only one", given[0], given[1]))
		}
		ctx, sql := cmd.Context(), args[0]
		query := func(e *engine.Engine) (*engine.QueryResult, error) { return e.Query(ctx, sql, *branch) }
		switch {
		case slices.Contains(given, "block") && *block < 1:
			return usageError(cmd, fmt.Errorf("--block is a block's number, from 1, not %d", *block))
		case slices.Contains(given, "block"):
			query = func(e *engine.Engine) (*engine.QueryResult, error) { return e.QueryBlock(ctx, sql, *block) }
		case slices.Contains(given, "at"):
			instant, err := lastInstantOf(*at, time.Now())
			if err != nil {
				return usageError(cmd, fmt.Errorf("--at: %w", err))
			}
			query = func(e *engine.Engine) (*engine.QueryResult, error) { return e.QueryAt(ctx, sql, instant) }
		}
		return a.open(ctx, func(e *engine.Engine) error {
			result, err := query(e)
			if err != nil {
				return err
			}
			a.sayUnmasked(result.Leases)
			return render.Sample(a.stdout, *formatName, &result.Rows, render.Detect(a.stdout))
		})
	}
	return cmd
}

// lastInstantOf returns the end of a day, minute or second, as `log --until` reads it, or now if that isn't over.
func lastInstantOf(text string, now time.Time) (time.Time, error) {
	when, err := ledger.ParseWhen(text, now)
	switch {
	case err != nil:
		return time.Time{}, err
	case when.Start.After(now):
		return when.Start, nil
	case when.End.After(now):
		return now, nil
	}
	return when.End.Add(-time.Nanosecond), nil
}
