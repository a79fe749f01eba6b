package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/present/render"
)

func (a *app) diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff BRANCH",
		Short: "Show the rows that a branch deletes, changes and adds",
		Long: `Show the real rows by which a branch differs from main. If a table has a key in
the config, a changed row is shown with its cells before and after. Restricted cells
read as ***, unless you hold a lease for them.

With --format csv it writes one table's rows, and all of them unless you give --limit.`,
		Example: `  wapgate diff nightly
  wapgate diff nightly --table sales.orders --kind changed --offset 20
  wapgate diff nightly --table sales.orders --limit 100 --format json
  wapgate diff nightly --table sales.orders --format csv > changes.csv`,
	}
	var opts engine.DiffOptions
	formatName, branch := formatFlag(cmd, "text", "json", "csv"), branchArgument(cmd)
	cmd.Flags().StringVar(&opts.Table, "table", "", "show only this `TABLE`")
	cmd.Flags().StringVar(&opts.Kind, "kind", "", "show only this `KIND` of row: deleted, changed or added")
	cmd.Flags().IntVar(&opts.Limit, "limit", 20, "how many `ROWS` of each kind to show")
	cmd.Flags().Int64Var(&opts.Offset, "offset", 0, "how many `ROWS` of each kind to pass over first")
	cmd.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		if *formatName == "csv" {
			if !cmd.Flags().Changed("limit") {
				opts.Limit = inside.NoLimit
			}
			return a.writeDiffCSV(ctx, e, branch(args), opts)
		}
		diff, err := e.Diff(ctx, branch(args), opts)
		if err != nil {
			return err
		}
		a.sayUnmasked(diff.Leases)
		if *formatName == "json" {
			return render.JSON(a.stdout, diff)
		}
		return render.Diff(a.stdout, diff, render.Detect(a.stdout))
	})
	return cmd
}

func (a *app) writeDiffCSV(ctx context.Context, e *engine.Engine, branch string, opts engine.DiffOptions) error {
	csv := &render.DiffCSV{To: a.stdout, Options: render.Detect(a.stdout)}
	rows := inside.DiffRows{Table: opts.Table, Kind: opts.Kind, Offset: opts.Offset, Limit: opts.Limit}
	err := inside.Of(e).StreamDiff(ctx, branch, rows, func(batch *engine.Diff) error {
		if !csv.Begun() {
			a.sayUnmasked(batch.Leases)
		}
		return csv.Write(batch)
	})
	if errors.Is(err, inside.ErrSeveralTables) {
		return fmt.Errorf("%w with --table", err)
	}
	if err != nil {
		csv.Abandon()
	}
	return err
}
