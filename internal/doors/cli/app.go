// Package cli holds wapgate's commands: flags in, exit code out.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/present/render"
)

// app is one run of the command line.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// options holds the global flags.
	options  engine.Options
	progress *render.Progress
}

// Run runs one command and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (code int) {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, progress: render.NewProgress(stderr)}
	a.options.Progress = a.progress.Update
	a.options.Warn = func(message string) { a.warn("%s", message) }
	defer func() {
		if fault := recover(); fault != nil {
			code = a.exitCode(fmt.Errorf("internal error, so nothing was decided: %v", fault))
		}
	}()
	root := a.root()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return a.exitCode(root.ExecuteContext(ctx))
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "wapgate",
		Short: "Branch protection for Apache Iceberg",
		Long: `wapgate is branch protection for Apache Iceberg. It measures what a branch would
do to your KPIs, lets Rego gates decide, collects signed approvals, and
fast-forwards main on all tables at once.

Exit codes: 0 passed or done, 1 blocked, 2 could not evaluate, 3 needs approval,
4 conflict with main, 5 outcome unknown or partial (run the command again).`,
		Example: `  wapgate demo                    # build a lake and see it all work
  wapgate init                    # write a first wapgate.yaml
  wapgate eval etl/2026-03-01     # audit a branch
  wapgate publish etl/2026-03-01  # audit it again, and move main`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.options.Config, "config", "", "the config `FILE` (default: $WAPGATE_CONFIG, else the nearest wapgate.yaml)")
	flags.StringVar(&a.options.Actor, "as", "", "the `NAME` of who acts (default: $WAPGATE_USER)")
	flags.StringVar(&a.options.MemoryLimit, "memory-limit", "", "the `SIZE` past which scans spill to disk (default 512MB)")
	root.SetFlagErrorFunc(usageError)
	root.SetHelpFunc(a.plainSwitches(root.HelpFunc()))
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Start", []*cobra.Command{a.demoCommand(), a.initCommand()}},
		{"Write", []*cobra.Command{a.branchCommand(), a.runCommand(), a.importCommand(), a.quarantineCommand()}},
		{"Audit", []*cobra.Command{a.evalCommand(), a.queryCommand(), a.diffCommand(), a.policyCommand()}},
		{"Approve", []*cobra.Command{a.keyCommand(), a.approveCommand(), a.waiveCommand(), a.leaseCommand()}},
		{"Publish", []*cobra.Command{
			a.publishCommand(), a.rebaseCommand(), a.rollbackCommand(), a.doctorCommand(), a.logCommand(), a.historyCommand(),
			a.verifyCommand(), a.adoptCommand(),
		}},
		{"Serve", []*cobra.Command{a.serveCommand(), a.mcpCommand(), a.notifyCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	requireSubcommands(root)
	return root
}

// plainSwitches takes the `[=true|false]` off every switch in the help.
func (a *app) plainSwitches(help func(*cobra.Command, []string)) func(*cobra.Command, []string) {
	const noise = "[=true|false]"
	return func(cmd *cobra.Command, args []string) {
		var text strings.Builder
		cmd.SetOut(&text)
		help(cmd, args)
		_, _ = io.WriteString(a.stdout, strings.ReplaceAll(text.String(), noise, strings.Repeat(" ", len(noise))))
	}
}

// requireSubcommands makes `wapgate policy tset` an error. Cobra would print the
// help and exit 0, which CI takes for a pass.
func requireSubcommands(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.HasSubCommands() && !cmd.Runnable() {
			cmd.RunE = func(cmd *cobra.Command, _ []string) error {
				var names []string
				for _, sub := range cmd.Commands() {
					names = append(names, sub.Name())
				}
				return usageError(cmd, errors.New("expected one of "+strings.Join(names, ", ")))
			}
		}
		requireSubcommands(cmd)
	}
}

// open opens the engine that the global flags describe, runs use, and closes it.
func (a *app) open(ctx context.Context, use func(*engine.Engine) error) error {
	e, err := engine.Open(ctx, a.options)
	if err != nil {
		return err
	}
	// What was done is done: failing to hang up must not change the exit code.
	defer e.Close() //nolint:errcheck
	return use(e)
}

// withEngine is the RunE of a command that has nothing to do before it opens the engine.
func (a *app) withEngine(run func(ctx context.Context, e *engine.Engine, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return a.open(cmd.Context(), func(e *engine.Engine) error { return run(cmd.Context(), e, args) })
	}
}

// actor is who acts, for the servers that this process starts.
func (a *app) actor() string { return cmp.Or(a.options.Actor, os.Getenv("WAPGATE_USER")) }

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
