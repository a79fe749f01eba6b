package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

const whenHelp = "WHEN is " + ledger.WhenHelp + ".\nA date is a whole day in UTC, and --until includes it."

// ledgerSearch is what the flags of log and history ask for. Its filter is whole once it is checked.
type ledgerSearch struct {
	filter       engine.LogFilter
	paging       engine.LogPaging
	since, until string
}

func searchFlags(cmd *cobra.Command) *ledgerSearch {
	s := new(ledgerSearch)
	cmd.Flags().StringVar(&s.since, "since", "", "list only the blocks from `WHEN` on")
	cmd.Flags().StringVar(&s.until, "until", "", "list only the blocks up to and including `WHEN`")
	cmd.Flags().Int64Var(&s.paging.Before, "before", 0, "list only the blocks before block `N`")
	cmd.Flags().IntVarP(&s.paging.Limit, "limit", "n", 0, "list at most `N` blocks (default: all)")
	return s
}

func (s *ledgerSearch) check() (err error) {
	switch {
	case s.paging.Limit < 0:
		return errors.New("--limit can't be negative")
	case s.paging.Before < 0:
		return errors.New("--before can't be negative")
	}
	s.filter, err = s.filter.During(s.since, s.until, time.Now())
	return err
}

// remarkOnRest says that a listing is not the whole. JSON says so itself.
func (a *app) remarkOnRest(formatName string, rest ledger.Rest) {
	if rest.Next > 0 && formatName != "json" {
		a.remark("This stops at --limit. For older blocks, add --before %d.", rest.Next)
	}
}
