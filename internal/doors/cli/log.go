package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/present/render"
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

const whenHelp = "WHEN is " + ledger.WhenHelp + ".\nA date is a whole day in UTC, and --until includes it."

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

func (a *app) showBlock(ctx context.Context, e *engine.Engine, formatName string, number int64, asReport bool) error {
	block, report, err := e.Block(ctx, number)
	if err != nil {
		return err
	}
	if asReport {
		return a.printSealedReport(ctx, e, formatName, block, report)
	}
	undoneBy, err := inside.Of(e).Ledger().UndoneBy(ctx, block)
	if err != nil {
		// A sound block is shown even if a later one is damaged.
		a.remark("wapgate: warning: whether block %d was rolled back could not be told: %v", number, err)
	}
	return a.print(formatName, struct {
		*engine.Block
		UndoneBy []engine.Undoing `json:"undone_by,omitempty"`
	}{block, undoneBy}, columns(blockFields(block, undoneBy))...)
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
		rows = append(rows, lists.Map(row, func(cell string) string { return cmp.Or(cell, "-") }))
	}
	return columns(rows)
}

func blockFields(b *engine.Block, undoneBy []engine.Undoing) (rows [][]string) {
	add := func(name string, values ...string) {
		if value := strings.Join(values, ", "); value != "" {
			rows = append(rows, []string{name, value})
		}
	}
	add("Block", fmt.Sprint(b.Number))
	add("Kind", string(b.Kind))
	if b.Undoes > 0 {
		add("Undoes", fmt.Sprint("block ", b.Undoes))
	}
	for _, mark := range view.MarksOf(b, undoneBy) {
		if mark.Block > 0 {
			add("Rollback", mark.Text)
		}
	}
	if b.Erasure {
		add("Erasure", "older tags were given up, and older reports cut to their kept records")
	}
	add("Time", utcTime(b.Time))
	add("Actor", b.Actor)
	add("Branch", b.Branch)
	add("Authors", b.Authors...)
	if h := b.HandOver; h != nil {
		add("Hand-over", view.BlockTitle(b))
		for _, note := range view.HandOverNotes(b) {
			add("", note)
		}
		add("Old key", h.From)
		add("New key", h.To)
		add("Reason", h.Reason)
	}
	add("Digest", b.Digest)
	add("Command", b.Command)
	add("Read", b.Read...)
	snapshot := func(id *int64) string {
		if id == nil {
			return "empty"
		}
		return fmt.Sprint(*id)
	}
	for _, t := range b.Tables {
		if b.Kind == ledger.Adopt || b.Erasure && snapshot(t.Before) == snapshot(t.After) {
			add("Table", t.Name+" at "+snapshot(t.After))
		} else {
			add("Table", t.Name+" "+snapshot(t.Before)+" → "+snapshot(t.After))
		}
	}
	add("Did not land", b.Unlanded...)
	for _, name := range slices.Sorted(maps.Keys(b.KPIs)) {
		add("KPI", name+" "+format.Relative(new(b.KPIs[name]), nil))
	}
	for _, change := range ledger.DefinitionChanges(b) {
		add("Definition", change.Text)
	}
	for _, signed := range view.SignedOf(b) {
		add("Signed", signed.Text)
		for _, s := range signed.Signatures {
			add("", strings.TrimSuffix(fmt.Sprintf("%s %s by %s: %s", s.Kind, s.ID, s.Signer, s.Reason), ": "))
		}
	}
	return rows
}

func (a *app) printSealedReport(ctx context.Context, e *engine.Engine, formatName string, block *engine.Block, r *engine.Report) error {
	switch {
	case block.Report == "":
		return fmt.Errorf("block %d (%s) has no report", block.Number, block.Kind)
	case r == nil:
		return fmt.Errorf("the report of block %d was erased, and nothing was kept of it", block.Number)
	}
	r, restricted, err := a.remask(ctx, e, block, r)
	switch {
	case err != nil:
		return err
	case r == nil:
		return fmt.Errorf("the report of block %d is not shown: it may hold values of %s, which became restricted after it was stored", block.Number, view.Series(restricted))
	case len(restricted) > 0 && !r.Erased:
		r.Notes = append(r.Notes, "The sample rows are left out, because "+view.Series(restricted)+" became restricted after the report was stored.")
	}
	return render.Write(a.stdout, formatName, r, render.Detect(a.stdout))
}

// remask asks the catalog, which alone has the tags in the columns' docs. If that fails, it goes by the config and the ledger.
func (a *app) remask(ctx context.Context, offline *engine.Engine, block *engine.Block, r *engine.Report) (masked *engine.Report, restricted []string, err error) {
	a.options.Offline = false
	err = a.open(ctx, func(e *engine.Engine) (err error) {
		masked, restricted, err = inside.Of(e).Remask(ctx, block, r)
		return err
	})
	if err == nil {
		return masked, restricted, nil
	}
	a.remark("wapgate: warning: a tag that only the catalog has is not heeded: %v", err)
	return inside.Of(offline).Remask(ctx, block, r)
}
