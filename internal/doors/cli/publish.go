package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/report/format"
)

const publishExits = `Exit codes: 0 published, 1 blocked, 2 could not evaluate, 3 needs approval,
4 conflict with main, 5 outcome unknown or partial: run the command again.
Only 0 and 5 can have moved a table.`

// addPublishFlags adds the flags that publish, rollback and run share.
func addPublishFlags(cmd *cobra.Command, opts *engine.PublishOptions) *auditFlags {
	flags := cmd.Flags()
	flags.BoolVar(&opts.NonAtomic, "non-atomic", false, "on a catalog without transactions, let tables land one by one")
	flags.BoolVar(&opts.Erasure, "erasure", false, "give up the tags that could restore the deleted rows, and all that could quote them")
	flags.StringVar(&opts.Digest, "digest", "", "publish only if the audit has this `DIGEST`")
	flags.DurationVar(&opts.Timeout, "timeout", 5*time.Minute, "how long to keep retrying after the first audit")
	return addAuditFlags(cmd, &opts.AuditOptions)
}

func addRebaseFlag(cmd *cobra.Command, opts *engine.PublishOptions) {
	cmd.Flags().BoolVar(&opts.Rebase, "rebase", false, "if main has moved, replay the branch on it and audit that")
}

func (a *app) publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish BRANCH",
		Short: "Audit a branch and, if it passes, move main to it on all tables at once",
		Long: `Audit a branch, verify its approvals, move main to the audited snapshots in one
transaction, and seal a ledger block. No data is copied, and the branch is kept.
Publishing twice is harmless, and gives the same block.

` + publishExits,
		Example: `  wapgate publish etl/2026-03-01
  wapgate publish etl/2026-03-01 --rebase --format json
  wapgate publish forget/customer-17 --erasure`,
	}
	var opts engine.PublishOptions
	flags, branch := addPublishFlags(cmd, &opts), branchArgument(cmd)
	addRebaseFlag(cmd, &opts)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.runAudit(cmd.Context(), flags, func(e *engine.Engine) (*engine.Report, error) {
			return e.Publish(cmd.Context(), branch(args), opts)
		})
	}
	return cmd
}

func (a *app) rollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback BLOCK",
		Short: "Undo a publish on all its tables, as a new gated publish",
		Long: `Prepare the branch rollback/BLOCK, which undoes that publish and keeps later
commits, and publish it once the gates allow. It needs the tables' owners, so as
a rule the first run exits 3: approve the branch, and run the command again.

` + publishExits,
		Example: `  wapgate log
  wapgate rollback 42
  wapgate approve rollback/42 --key cfo.key
  wapgate rollback 42`,
		Args: takes("BLOCK"),
	}
	var opts engine.PublishOptions
	flags := addPublishFlags(cmd, &opts)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		block, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil || block < 1 {
			return usageError(cmd, fmt.Errorf("%q is not a block's number; `wapgate log` lists them", args[0]))
		}
		return a.runAudit(cmd.Context(), flags, func(e *engine.Engine) (*engine.Report, error) {
			return e.Rollback(cmd.Context(), block, opts)
		})
	}
	return cmd
}

func (a *app) rebaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebase BRANCH",
		Short: "Replay a branch on today's main",
		Long: `Replay a branch's commits on today's main, reusing their data files. Main is not
touched. Approvals become void, unless they were signed with --allow-rebase.

Exit codes: 0 done, 2 error, 4 the branch conflicts with main, 5 outcome unknown.`,
		Example: `  wapgate rebase etl/2026-03-01`,
		Args:    takes("BRANCH"),
	}
	formatName := formatFlag(cmd)
	cmd.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		result, err := e.Rebase(ctx, args[0])
		if err != nil {
			return err
		}
		var lines []string
		for _, t := range result.Tables {
			switch {
			case !t.Moved:
				lines = append(lines, t.Name+": already on today's main")
			case t.Commits == 0:
				lines = append(lines, t.Name+": moved up to today's main")
			default:
				lines = append(lines, fmt.Sprintf("%s: replayed %s; the head is now %s", t.Name, format.Plural(int64(t.Commits), "commit"), t.HeadSnapshot))
			}
		}
		return a.print(*formatName, result, lines...)
	})
	return cmd
}
