package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/support/lists"
)

func (a *app) logCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "log [BLOCK]",
		Short: "Show the ledger: who published what, with whose signatures",
		Long:  "List the ledger's blocks, newest first, or show one in full. This needs no catalog.\n\n" + whenHelp,
		Example: `  wapgate log --limit 10
  wapgate log --table sales.orders --format json
  wapgate log --person cfo --since 2025-09-01 --until 2025-09-30
  wapgate log --refused --since 7d
  wapgate log 42
  wapgate log 42 --report`,
		Args: mayTake,
	}
	formatName := formatFlag(cmd)
	search := searchFlags(cmd)
	cmd.Flags().StringVar(&search.filter.Table, "table", "", "list only the blocks that changed or adopted this `TABLE`")
	cmd.Flags().StringVar(&search.filter.Branch, "branch", "", "list only the blocks of this `BRANCH`")
	cmd.Flags().StringVar(&search.filter.Person, "person", "", "list only the blocks with this `NAME` as the actor, an author or a signer")
	asReport := cmd.Flags().Bool("report", false, "show the report on which BLOCK was published")
	refused := cmd.Flags().Bool("refused", false, "list the publishes that were stopped, in place of the blocks")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := search.check(); err != nil {
			return usageError(cmd, err)
		}
		a.options.Offline = true
		if *refused {
			if len(args) > 0 || *asReport || search.paging.Before > 0 {
				return usageError(cmd, errors.New("--refused lists no blocks, so it takes no BLOCK, --before or --report"))
			}
			return a.open(cmd.Context(), func(e *engine.Engine) error { return a.listRefused(cmd.Context(), e, *formatName, search) })
		}
		if len(args) == 0 {
			if *asReport {
				return usageError(cmd, errors.New("--report needs a BLOCK"))
			}
			return a.open(cmd.Context(), func(e *engine.Engine) error { return a.listBlocks(cmd.Context(), e, *formatName, search) })
		}
		number, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil || number < 1 {
			return usageError(cmd, fmt.Errorf("BLOCK is a number from 1, not %q", args[0]))
		}
		if slices.ContainsFunc([]string{"since", "until", "before", "branch", "person"}, cmd.Flags().Changed) {
			return usageError(cmd, errors.New("give a BLOCK or a filter, not both"))
		}
		return a.open(cmd.Context(), func(e *engine.Engine) error { return a.showBlock(cmd.Context(), e, *formatName, number, *asReport) })
	}
	return cmd
}

func (a *app) listBlocks(ctx context.Context, e *engine.Engine, formatName string, search *ledgerSearch) error {
	page, err := e.SearchLog(ctx, search.filter, search.paging)
	if err != nil {
		return err
	}
	defer a.remarkOnRest(formatName, page.Rest)
	switch {
	case len(page.Blocks) > 0:
		return a.print(formatName, page, blockLines(page)...)
	case search.paging.Before > 0 || search.filter != engine.LogFilter{Table: search.filter.Table}:
		return a.print(formatName, page, "No block matches.")
	case search.filter.Table != "":
		return a.print(formatName, page, "No block names "+search.filter.Table+".")
	}
	return a.print(formatName, page, "The ledger is empty.")
}

func blockLines(page *engine.LogPage) []string {
	rows := [][]string{{"BLOCK", "TIME", "KIND", "BRANCH", "ACTOR", "TABLES", "NOTES"}}
	for _, b := range page.Blocks {
		tables := view.TablesOf(*b)
		if len(tables) > 3 {
			tables = append(tables[:2], fmt.Sprintf("%d more", len(tables)-2))
		}
		notes := slices.Concat(
			lists.Map(view.SignedOf(b), func(s view.Signed) string { return s.Text }),
			lists.Map(view.MarksOf(b, page.UndoneBy[b.Number]), func(m view.Mark) string { return m.Text }),
		)
		if b.HandOver != nil {
			notes = slices.Insert(notes, 0, view.BlockTitle(b))
		}
		row := []string{fmt.Sprint(b.Number), utcTime(b.Time), string(b.Kind), b.Branch, b.Actor, strings.Join(tables, ", "), strings.Join(notes, ". ")}
		rows = append(rows, dashEmpty(row))
	}
	return columns(rows)
}
