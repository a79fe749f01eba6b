package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the catalog, storage, state and keys",
		Long: `Check the config, the catalog, each governed table's storage, the state and the
keys, and say what this catalog cannot do. No table is changed, unless you pass
--repair. One object is written to the state and deleted, unless you pass --read-only.

Exit codes: 0 no check failed, 2 one did.`,
		Example: `  wapgate doctor
  wapgate doctor --read-only --format json`,
		Args: takes(),
	}
	var opts engine.DoctorOptions
	cmd.Flags().BoolVar(&opts.ReadOnly, "read-only", false, "check only what eval needs, and write nothing")
	cmd.Flags().BoolVar(&opts.Repair, "repair", false, "commit mended metadata to each table that is found damaged")
	formatName := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		d := engine.Doctor(cmd.Context(), a.options, opts)
		var lines []string
		for _, p := range d.Probes {
			head := fmt.Sprintf("%-4s  %-7s  ", p.Status, p.Area)
			for line := range strings.SplitSeq(p.Message, "\n") {
				lines = append(lines, head+line)
				head = strings.Repeat(" ", len(head))
			}
		}
		if err := a.print(*formatName, d, lines...); err != nil || d.OK {
			return err
		}
		return exitError
	}
	return cmd
}
