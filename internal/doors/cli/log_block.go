package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/present/render"
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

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
		a.warn("whether block %d was rolled back could not be told: %v", number, err)
	}
	return a.print(formatName, struct {
		*engine.Block
		UndoneBy []engine.Undoing `json:"undone_by,omitempty"`
	}{block, undoneBy}, columns(blockFields(block, undoneBy))...)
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
	a.warn("a tag that only the catalog has is not heeded: %v", err)
	return inside.Of(offline).Remask(ctx, block, r)
}
