package cli

import "github.com/spf13/cobra"

func (a *app) branchCommands() []*cobra.Command { return nil }
