package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/report/format"
)

func (a *app) quarantineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "quarantine BRANCH",
		Short: "Move a branch's failing rows to their side tables",
		Long: `Move the added rows that fail a blocking check on rows, unique or references to
the side table that the table's quarantine key names. Main is not touched: one
publish then lands both tables. If it is interrupted, run it again.

Exit codes: 0 done, 1 refused, as past max, 2 error, 4 the branch conflicts with
main, 5 outcome unknown.`,
		Example: `  wapgate quarantine etl/2026-03-01 && wapgate publish etl/2026-03-01`,
		Args:    takes("BRANCH"),
	}
	formatName := formatFlag(cmd)
	cmd.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		result, err := e.Quarantine(ctx, args[0])
		if err != nil {
			return err
		}
		if err := a.print(*formatName, result, quarantineLines(result)...); err != nil || result.Refused == "" {
			return err
		}
		return exitBlocked
	})
	return cmd
}

func quarantineLines(result *engine.Quarantined) (lines []string) {
	switch {
	case result.Refused != "":
		return []string{"Nothing was set aside: " + result.Refused + "."}
	case len(result.Tables) == 0:
		lines = append(lines, "There is nothing to set aside.")
	}
	for _, t := range result.Tables {
		var reasons [][]string
		for _, reason := range t.Reasons {
			reasons = append(reasons, []string{"  " + format.Count(reason.Rows), reason.Check})
		}
		lines = append(lines, t.String())
		lines = append(lines, columns(reasons)...)
	}
	lines = append(lines, prefixed("Still blocking: ", result.StillBlocking)...)
	return append(lines, "Next: wapgate eval "+result.Branch)
}
