package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/policy"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/workbench/scaffold"
)

func (a *app) policyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Write, check, test and backtest your own gates",
		Example: `  wapgate policy new large_refunds
  wapgate policy test
  wapgate policy backtest --last 30`,
	}
	cmd.AddCommand(a.policyNewCommand(), a.policyCheckCommand(), a.policyTestCommand(), a.policyInputCommand(), a.policyBacktestCommand())
	return cmd
}

func (a *app) policyNewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Write a gate, with a Rego test and a scenario that pass",
		Long: `Write a gate, with a Rego test and a scenario that pass. If the config has no
policies key yet, one is added, so that audits run the gate.`,
		Example: "  wapgate policy new large_refunds\n  wapgate policy new freeze --dir rules/finance",
		Args:    takes("NAME"),
	}
	formatName := formatFlag(cmd)
	dir := cmd.Flags().String("dir", "", "the `FOLDER` to write to (default: the config's first policy folder, else policies)")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		cfg, err := a.rulesIfAny()
		if err != nil {
			return err
		}
		if err := policy.CheckNewName(cfg, args[0]); err != nil {
			return err
		}
		folder, err := filepath.Abs(cmp.Or(*dir, scaffold.Folder(cfg)))
		if err != nil {
			return err
		}
		files, err := scaffold.Gate(folder, args[0])
		if err != nil {
			return err
		}
		var lines []string
		for i := range files {
			files[i] = fromHere(files[i])
			lines = append(lines, "Wrote "+files[i])
		}
		listed := scaffold.Listed(cfg, folder)
		if !listed && cfg.Path != "" {
			// The gate is written by now, so a config that can't be edited only gets the advice below.
			if added, err := scaffold.Register(cfg, folder); added && err == nil {
				listed = true
				lines = append(lines, fmt.Sprintf("Added %s to `policies` in %s", fromHere(folder), fromHere(cfg.Path)))
			}
		}
		if !listed {
			lines = append(lines, fmt.Sprintf("Audits won't run it until wapgate.yaml lists %s under `policies`.", fromHere(folder)))
		}
		lines = append(lines, "Next: edit the rule, then run `wapgate policy test`.")
		return a.print(*formatName, map[string]any{"gate": args[0], "files": files, "listed": listed}, lines...)
	}
	return cmd
}

// rulesIfAny reads the config's rules. With no config they are those of an empty project here.
func (a *app) rulesIfAny() (*config.Config, error) {
	path, err := config.Locate(a.options.Config)
	switch {
	case errors.Is(err, config.ErrNotFound):
		return config.Bare(".")
	case err != nil:
		return nil, err
	}
	return config.LoadRules(path)
}

func (a *app) policyCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [PATH...]",
		Short: "Compile your gates strictly, and check their names, types and SQL",
		Long: `Compile your gates strictly, check each name and type against the input's schema
and the config, and parse their SQL. This needs no lake. A fault exits 2.`,
		Example: "  wapgate policy check\n  wapgate policy check drafts/",
	}
	formatName := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		gates, err := engine.CheckPolicies(cmd.Context(), engine.PolicyOptions{Options: a.options, Paths: args})
		if err != nil {
			return err
		}
		verb := "are"
		switch len(gates) {
		case 0:
			return errors.New("the config has no `policies`, `bundles` or `checks`; name a folder, or start with `wapgate policy new NAME`")
		case 1:
			verb = "is"
		}
		text := fmt.Sprintf("%s %s sound: %s.", format.Plural(int64(len(gates)), "gate"), verb, strings.Join(gates, ", "))
		return a.print(*formatName, map[string]any{"gates": gates}, text)
	}
	return cmd
}

func (a *app) policyInputCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "input BRANCH",
		Short: "Print the exact input that the gates get for a branch",
		Example: `  wapgate policy input etl/2026-03-01 --gate large_refunds > input.json
  opa eval --data policies --input input.json data.wapgate.gates.large_refunds`,
	}
	formatFlag(cmd, "json")
	branch := branchArgument(cmd)
	gate := cmd.Flags().String("gate", "", "give only this `GATE`'s queries and parameters")
	cmd.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		input, err := e.PolicyInput(ctx, branch(args), *gate)
		if err != nil {
			return err
		}
		a.progress.Stop()
		_, err = fmt.Fprintf(a.stdout, "%s\n", input)
		return err
	})
	return cmd
}
