package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/internal/config"
)

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nusage: %s\nSee `%s --help`", err, cmd.UseLine(), cmd.CommandPath())
}

// takes checks a command's arguments against their names.
func takes(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return usageError(cmd, errors.New("missing "+names[len(args)]))
		case len(args) > len(names):
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[len(names)]))
		}
		return nil
	}
}

// mayTake checks the arguments of a command that takes one or none.
func mayTake(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return takes()(cmd, args[1:])
}

// choice is a flag that takes one of a few words. The first is its default.
type choice struct {
	value   string
	allowed []string
}

// formatFlag adds `--format text|json`, or the given formats.
func formatFlag(cmd *cobra.Command, formats ...string) *string {
	if len(formats) == 0 {
		formats = []string{"text", "json"}
	}
	c := &choice{formats[0], formats}
	cmd.Flags().Var(c, "format", "how to print the result")
	return &c.value
}

func (c *choice) String() string { return c.value }

func (c *choice) Type() string { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return errors.New("expected one of " + strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

// durationFlag adds a flag for a duration above 0, written as in the config.
func durationFlag(cmd *cobra.Command, into *time.Duration, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		if *into, err = config.ParseDuration(text); err == nil && *into <= 0 {
			err = errors.New("it must be above 0")
		}
		return err
	})
}
