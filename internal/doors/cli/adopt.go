package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/signing"
)

func (a *app) adoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt --key K",
		Short: "Seal main as it is: a starting point, or an owner's word for ungated commits",
		Long: `Seal main as it is. Anyone under people may give a table its starting point.
Accepting commits that passed no gate takes the table's owner, and verify then no
longer reports them.`,
		Example: `  wapgate adopt --key keys/cfo.key
  wapgate adopt --key keys/cfo.key --table sales.orders --reason "hotfix during the outage"`,
		Args: takes(),
	}
	var opts engine.AdoptOptions
	formatName := formatFlag(cmd)
	cmd.Flags().StringArrayVar(&opts.Tables, "table", nil, "adopt only this `TABLE` (repeatable)")
	cmd.Flags().StringVar(&opts.Reason, "reason", "", "the `TEXT` that says why")
	cmd.RunE = a.withKey(cmd, func(ctx context.Context, e *engine.Engine, signer *signing.Signer, _ []string) error {
		adoption, err := e.Adopt(ctx, signer, opts)
		if err != nil {
			return err
		}
		var lines []string
		for _, fault := range adoption.Acknowledged {
			lines = append(lines, "Acknowledged: "+fault.Message)
		}
		lines = append(lines, prefixed("Warning: ", adoption.Warnings)...)
		lines = append(lines, fmt.Sprintf("Adopted %s as block %d.", format.Plural(int64(len(adoption.Tables)), "table"), adoption.Block))
		return a.print(*formatName, adoption, lines...)
	})
	return cmd
}
