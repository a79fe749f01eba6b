package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/publish/job"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run --branch BRANCH [flags] -- COMMAND...",
		Short: "Create a branch, run a command that writes it, audit, publish and clean up",
		Long: `Create a branch, run a command with WAPGATE_BRANCH set, audit what it wrote,
publish that and delete the branch. The command's output goes to stderr.

With --serve-catalog, the command also gets an Iceberg REST catalog in which the
branch is main, so that any engine can write it. WAPGATE_CATALOG_URI,
WAPGATE_CATALOG_TOKEN and WAPGATE_CATALOG_WAREHOUSE say how to reach it.

If the command fails or a gate does not pass, nothing is published and the branch
stays. Running again then needs --reset or --resume.

Name the tables that the command writes with --table. Without it, each run adds two
metadata files to every governed table.

` + publishExits + ` A command that fails gives 2.`,
		Example: `  wapgate run --branch etl/2026-03-01 --table sales.orders -- python load.py
  wapgate run --branch etl/2026-03-01 --reset --once -- dbt build    # safe for a scheduler to retry
  wapgate run --branch etl/2026-03-01 --resume -- python load.py     # after an approval
  wapgate run --branch etl/2026-03-01 --serve-catalog -- dbt run     # for any engine`,
	}
	var opts engine.RunOptions
	audit, flags := addPublishFlags(cmd, &opts.PublishOptions), cmd.Flags()
	branch := flags.String("branch", "", "the `BRANCH` to write and publish")
	flags.StringArrayVar(&opts.Tables, "table", nil, "create the branch only on this `TABLE` (repeatable)")
	flags.BoolVar(&opts.Reset, "reset", false, "if the branch exists, drop its commits and start over")
	flags.BoolVar(&opts.Resume, "resume", false, "if the branch exists, keep its commits; a command that had succeeded is not run again")
	flags.BoolVar(&opts.Once, "once", false, "do nothing if the ledger shows that this job has published a branch of this name")
	addRebaseFlag(cmd, &opts.PublishOptions)
	flags.BoolVar(&opts.Quarantine, "quarantine", false, "before the audit, move the failing rows to their side tables")
	serve := flags.Bool("serve-catalog", false, "while the command runs, serve it a catalog in which the branch is main")
	listen := flags.String("listen", "", "the loopback `ADDR` of that catalog (default: a free port)")
	durationFlag(cmd, &opts.Expires, "expires", "let a branch that stays expire after this `DURATION`, such as 7d")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case *branch == "":
			return usageError(cmd, errors.New("missing --branch"))
		case *listen != "" && !*serve:
			return usageError(cmd, errors.New("--listen needs --serve-catalog"))
		case len(args) == 0:
			return usageError(cmd, errors.New("missing COMMAND"))
		case cmd.ArgsLenAtDash() != 0:
			return usageError(cmd, fmt.Errorf("put -- before the command %q, so that its flags are not taken for wapgate's", args[0]))
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := audit.prepare(); err != nil {
			return err
		}
		if _, err := exec.LookPath(args[0]); err != nil {
			return fmt.Errorf("the command cannot be run: %w", err)
		}
		address, err := loopback(*listen)
		if err != nil {
			return err
		}
		opts.Job = fmt.Sprintf("%q", args)
		opts.Notice = func(text string) { a.remark("wapgate: %s", text) }
		return a.open(cmd.Context(), func(e *engine.Engine) error {
			config, err := filepath.Abs(e.ConfigPath())
			if err != nil {
				return err
			}
			lock, err := job.TakeLock(config, *branch)
			if err != nil {
				return err
			}
			defer func() { lock.Release(cmd.Context().Err() != nil) }()
			r, err := e.Run(cmd.Context(), *branch, opts, func(ctx context.Context) error {
				work := func(env ...string) error {
					return a.runJob(ctx, args, lock, append(env, "WAPGATE_BRANCH="+*branch, "WAPGATE_CONFIG="+config)...)
				}
				if *serve {
					return a.whileServing(ctx, e, *branch, address, work)
				}
				return work()
			})
			if err != nil {
				return err
			}
			return a.printReport(e, audit, r)
		})
	}
	return cmd
}

// runJob runs the user's command in wapgate's own process group, so that a
// terminal or a scheduler that signals the group reaches both.
func (a *app) runJob(ctx context.Context, args []string, lock job.Lock, env ...string) error {
	if a.options.Actor != "" {
		env = append(env, "WAPGATE_USER="+a.options.Actor)
	}
	process := exec.CommandContext(ctx, args[0], args[1:]...)
	process.Env, process.ExtraFiles = append(os.Environ(), env...), lock.Files()
	process.Stdin, process.Stdout, process.Stderr = a.stdin, a.stderr, a.stderr
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGTERM) }
	process.WaitDelay = 30 * time.Second
	switch err := process.Run(); {
	case ctx.Err() != nil:
		// A command may exit 0 on a signal, with half of its work done.
		return errors.New("the run was interrupted")
	case err != nil:
		return fmt.Errorf("the command failed (%w)", err)
	}
	return nil
}
