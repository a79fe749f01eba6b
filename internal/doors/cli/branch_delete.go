package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/report/format"
)

func (a *app) branchDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete NAME...",
		Short: "Delete branches from every governed table",
		Long: `Delete branches, with one commit to each governed table that has any of them. No
file is removed: those that only a deleted branch held go when its snapshots expire.

In place of names, --published, --older-than and --expired choose the branches that
meet all of those given. The first two keep a branch that holds unpublished commits,
that a run holds, or that only other tools have used, and say so.`,
		Example: `  wapgate branch delete etl/2026-03-01
  wapgate branch delete --published --dry-run
  wapgate branch delete --older-than 30d
  wapgate branch delete --expired`,
	}
	var opts engine.DeleteOptions
	formatName, flags := formatFlag(cmd), cmd.Flags()
	flags.BoolVar(&opts.Expired, "expired", false, "in place of names: every branch that has expired")
	flags.BoolVar(&opts.Published, "published", false, "in place of names: every branch that is published, and not rolled back")
	durationFlag(cmd, &opts.OlderThan, "older-than", "in place of names: every branch not created, written or published within this `DURATION`, such as 30d")
	flags.BoolVar(&opts.Force, "force", false, "let --older-than delete unpublished commits")
	flags.BoolVar(&opts.DryRun, "dry-run", false, "say what would be deleted, and delete nothing")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if opts.Expired || opts.Published || opts.OlderThan > 0 {
			return takes()(cmd, args)
		}
		return takes("NAME")(cmd, args[:min(len(args), 1)])
	}
	cmd.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, names []string) error {
		opts.Names = names
		result, err := e.DeleteBranches(ctx, opts)
		if err != nil && (result == nil || len(result.Deleted)+len(result.Kept) == 0) {
			return err
		}
		err = errors.Join(err, a.print(*formatName, result, deletedLines(result, opts)...))
		a.warnOfUnpublished(result)
		return err
	})
	return cmd
}

// deletedLines gives the heads that were not on main, from which a branch can be created again.
func deletedLines(result *engine.DeletedBranches, opts engine.DeleteOptions) (lines []string) {
	deleted, kept, had := "Deleted", "Kept", "had"
	if result.DryRun {
		deleted, kept, had = "Would delete", "Would keep", "has"
	}
	for _, b := range result.Deleted {
		lines = append(lines, fmt.Sprintf("%s %s.", deleted, b.Name))
		for _, t := range unpublishedHeads(b) {
			lines = append(lines, fmt.Sprintf("  %s %s %s that main lacks, up to snapshot %s.", t.Name, had, format.Plural(int64(t.Ahead), "commit"), t.HeadSnapshot))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(result.Kept)) {
		lines = append(lines, fmt.Sprintf("%s %s: %s.", kept, name, result.Kept[name]))
	}
	switch {
	case len(lines) > 0:
		return lines
	case opts.Published || opts.OlderThan > 0:
		return []string{"There is no such branch to delete."}
	}
	return []string{"No branch has expired."}
}

func unpublishedHeads(b engine.Branch) []engine.BranchHead {
	return slices.DeleteFunc(slices.Clone(b.Tables), func(t engine.BranchHead) bool {
		return b.PublishedAs > 0 || !slices.Contains(b.ChangedTables, t.Name)
	})
}

func (a *app) warnOfUnpublished(result *engine.DeletedBranches) {
	var names []string
	for _, b := range result.Deleted {
		if len(unpublishedHeads(b)) > 0 {
			names = append(names, b.Name)
		}
	}
	if len(names) > 0 && !result.DryRun {
		a.warn("unpublished commits were dropped with %s. Until they expire, `wapgate branch create NAME --table TABLE --from SNAPSHOT` brings them back.", format.List(names, 5))
	}
}
