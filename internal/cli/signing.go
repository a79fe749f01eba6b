package cli

import "github.com/spf13/cobra"

func (a *app) signingCommands() []*cobra.Command { return nil }
