package evaluators

import (
	"context"
	"slices"

	"github.com/wapgate/wapgate/internal/policy/facts"
)

func init() { registry["definitions"] = gatherDefinitions }

// gatherDefinitions measures nothing. It tells the ledger's side which governed tables each KPI reads.
func gatherDefinitions(ctx context.Context, s *subject, in *facts.Input) (err error) {
	reads := map[string][]string{}
	for _, d := range s.kpis {
		reads[d.Name] = slices.DeleteFunc(slices.Clone(d.Reads.Tables), func(table string) bool {
			_, governed := s.Config.Table(table)
			return !governed
		})
	}
	in.Definitions, err = s.Definitions(ctx, reads)
	return err
}
