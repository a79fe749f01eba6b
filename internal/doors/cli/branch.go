package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/report/format"
)

func (a *app) branchCommand() *cobra.Command {
	branch := &cobra.Command{
		Use:   "branch",
		Short: "Create, list and delete branches across the governed tables",
		Example: `  wapgate branch create etl/2026-03-01
  wapgate branch list
  wapgate branch delete etl/2026-03-01`,
	}
	branch.AddCommand(a.branchCreateCommand(), a.branchListCommand(), a.branchDeleteCommand())
	return branch
}

func (a *app) branchCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a branch on the governed tables, copying no data",
		Example: `  wapgate branch create etl/2026-03-01 --as etl
  wapgate branch create etl/2026-03-01 --table sales.orders    # commits to no other table
  wapgate branch create what-if --from etl/2026-03-01 --expires 7d`,
		Args: takes("NAME"),
	}
	var opts engine.BranchOptions
	formatName := formatFlag(cmd)
	cmd.Flags().StringVar(&opts.From, "from", "main", "the `SNAPSHOT|REF` to start at; a table that lacks it starts at main")
	tables := cmd.Flags().StringArray("table", nil, "create it only on this `TABLE`, or add that to a branch that exists (repeatable)")
	cmd.Flags().BoolVar(&opts.Reset, "reset", false, "if the branch exists, drop its commits")
	durationFlag(cmd, &opts.Expires, "expires", "let the branch expire after this `DURATION`, such as 12h or 7d")
	cmd.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		b, err := e.CreateBranchOn(ctx, args[0], *tables, opts)
		if err != nil {
			return err
		}
		done := fmt.Sprintf("Created %s on %s.", b.Name, format.Plural(int64(len(b.Tables)), "table"))
		if named := slices.Compact(slices.Sorted(slices.Values(*tables))); len(named) > 0 && len(named) < len(b.Tables) {
			done = fmt.Sprintf("Created %s on %s. Other tables had it already, so it is now on %d.", b.Name, format.List(named, 3), len(b.Tables))
		}
		return a.print(*formatName, b, done)
	})
	return cmd
}

func (a *app) branchListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show each branch's state, authors, age and changed tables",
		Example: `  wapgate branch list
  wapgate branch list --format json`,
		Args: takes(),
	}
	formatName := formatFlag(cmd)
	cmd.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, _ []string) error {
		branches, err := e.Branches(ctx)
		if err != nil {
			return err
		}
		if at := slices.IndexFunc(branches, func(b engine.Branch) bool { return b.StateError != "" }); at >= 0 {
			a.remark("wapgate: the state of some branches is unknown: %s", branches[at].StateError)
		}
		return a.print(*formatName, map[string]any{"branches": branches}, branchLines(branches, time.Now())...)
	})
	return cmd
}

func branchLines(branches []engine.Branch, now time.Time) []string {
	if len(branches) == 0 {
		return []string{"There is no branch but main."}
	}
	rows := [][]string{{"BRANCH", "STATE", "AUTHORS", "UPDATED", "EXPIRES", "AHEAD", "BEHIND", "CHANGES"}}
	for _, b := range branches {
		expires := "never"
		if b.Expired {
			expires = "expired"
		} else if b.Expires != nil {
			expires = "in " + roughSpan(b.Expires.Sub(now))
		}
		ahead, behind := fmt.Sprint(b.Ahead), fmt.Sprint(b.Behind)
		if b.PublishedAs > 0 {
			ahead, behind = "-", "-"
		}
		rows = append(rows, []string{
			b.Name, strings.ToLower(b.Label()), cmp.Or(format.List(b.AllAuthors, 3), "unknown"), roughSpan(now.Sub(b.Updated)) + " ago",
			expires, ahead, behind, cmp.Or(format.List(b.ChangedTables, 3), "nothing"),
		})
	}
	return columns(rows)
}

// roughSpan spells a duration in the largest unit of which it has two.
func roughSpan(d time.Duration) string {
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= 2*unit.size {
			return fmt.Sprint(int64(d.Round(unit.size)/unit.size), unit.name)
		}
	}
	return fmt.Sprint(int64(max(d, 0)/time.Second), "s")
}
