package cli

import "github.com/spf13/cobra"

func (a *app) ledgerCommands() []*cobra.Command { return nil }
