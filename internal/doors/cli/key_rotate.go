package cli

import "github.com/spf13/cobra"

func (a *app) keyRotateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rotate", Short: "Replace a key, and seal the hand-over in the ledger", Example: "  wapgate key rotate gate"}
	cmd.AddCommand(a.rotateGateCommand(), a.rotateMaskCommand())
	return cmd
}
