package cli

import "github.com/spf13/cobra"

func (a *app) queryCommands() []*cobra.Command { return nil }
