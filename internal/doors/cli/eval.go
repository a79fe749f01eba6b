package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/doors/inside"
)

func (a *app) evalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval BRANCH",
		Short: "Audit a branch: its KPI impact, and whether the gates allow it",
		Long: `Audit a branch. This changes nothing, and needs no private key.

With --against, each KPI is also measured as another config defines it, and the
limits and gates that differ are listed. BRANCH may then be main, or be left out.

Exit codes: 0 passed, 1 blocked, 2 could not evaluate, 3 needs approval,
4 the branch conflicts with main.`,
		Example: `  wapgate eval etl/2026-03-01
  wapgate eval etl/2026-03-01 --format json
  wapgate eval nightly --expect-table sales.orders --expect-table sales.refunds
  wapgate eval nightly --output junit=audit.xml --output markdown=summary.md
  git show main:wapgate.yaml | wapgate eval --against -`,
	}
	opts := engine.AuditOptions{Trace: cleanLines{a.stderr}}
	flags, branch := addAuditFlags(cmd, &opts), branchArgument(cmd)
	cmd.Flags().StringVar(&opts.Explain, "explain", "", "print the trace and the print() output of one `GATE` to stderr")
	cmd.Flags().BoolVar(&opts.Unmask, "unmask", false, "show restricted cells in sample rows as far as your leases allow; the ledger records it")
	notify := cmd.Flags().Bool("notify", false, "send a card if the branch is blocked or needs approval; this writes to the state")
	cmd.MarkFlagsMutuallyExclusive("notify", "unmask")
	against := cmd.Flags().String("against", "", "also show each KPI as this `CONFIG` defines it; - reads it from stdin")
	cmd.MarkFlagsMutuallyExclusive("against", "notify")
	cmd.MarkFlagsMutuallyExclusive("against", "unmask")
	onMain := func(args []string) bool {
		return cmd.Flags().Changed("against") && len(args) == 0 && !cmd.Flags().Changed("wap-id")
	}
	takesBranch := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if onMain(args) {
			return nil
		}
		return takesBranch(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if onMain(args) {
			args = []string{"main"}
		}
		return a.runAudit(cmd.Context(), flags, func(e *engine.Engine) (*engine.Report, error) {
			if cmd.Flags().Changed("against") {
				other, err := a.readOtherConfig(*against)
				if err != nil {
					return nil, fmt.Errorf("--against: %w", err)
				}
				return inside.Of(e).AuditAgainst(cmd.Context(), branch(args), other, opts)
			}
			r, err := e.Audit(cmd.Context(), branch(args), opts)
			if err == nil && *notify {
				e.Notify(cmd.Context(), r)
			}
			return r, err
		})
	}
	return cmd
}

// readOtherConfig reads a file, a folder's wapgate.yaml, or stdin.
func (a *app) readOtherConfig(path string) (other inside.OtherConfig, err error) {
	switch path {
	case "":
		return other, errors.New("name a config file, or - for stdin")
	case "-":
		other = inside.OtherConfig{Name: "the config on stdin", Path: path}
		other.Text, err = io.ReadAll(a.stdin)
		return other, err
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, config.FileName)
	}
	other = inside.OtherConfig{Name: path, Path: path}
	other.Text, err = os.ReadFile(path)
	return other, err
}
