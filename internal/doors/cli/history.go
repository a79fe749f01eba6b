package cli

import (
	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/present/render"
)

func (a *app) historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history KPI",
		Short: "Show a KPI's figure at each publish",
		Long: `Show a KPI's figure after each publish and rollback that changed its tables, oldest
first. The figures come from the ledger's reports, so this needs no catalog.

` + whenHelp,
		Example: `  wapgate history revenue
  wapgate history revenue --since 30d --format csv`,
		Args: takes("KPI"),
	}
	formatName := formatFlag(cmd, "text", "csv", "json")
	search := searchFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := search.check(); err != nil {
			return usageError(cmd, err)
		}
		a.options.Offline = true
		return a.open(cmd.Context(), func(e *engine.Engine) error {
			histories, err := e.History(cmd.Context(), args, search.filter, search.paging)
			if err != nil {
				return err
			}
			defer a.remarkOnRest(*formatName, histories[0].Rest)
			return render.History(a.stdout, *formatName, histories[0], render.Detect(a.stdout))
		})
	}
	return cmd
}
