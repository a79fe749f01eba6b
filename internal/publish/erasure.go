package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// An erasure deletes whole reports, and leaves their kept records. Each step can be made
// again, and the erasure's intent stays until all are done, so any later run finishes them.
//
// A publish that races an erasure stores its report, is sealed, and then looks for erasures.
// An erasure is sealed, and then looks for reports. So one of the two finds the other.

// Eraser is the part of an erasure that lies outside the ledger.
type Eraser interface {
	// Keep makes a report's kept record, for a block that sealed none. Both are JSON.
	Keep(ctx context.Context, whole []byte) ([]byte, error)
	// Forget clears whatever else in the state may hold a cell. It follows the start of an era.
	Forget(context.Context) error
	// Warn hears of what changes no result.
	Warn(message string)
}

// erase does what erasures ask of a block that was just sealed. It reports whether the intent's own report is erased.
func (p *Publisher) erase(ctx context.Context, in *intent, block *ledger.Block) (bool, error) {
	if !block.Erasure {
		since := block.Number
		if in.Since != nil {
			since = min(since, *in.Since)
		}
		return p.eraseIfOvertaken(ctx, block, in.Report, since)
	}
	// The era comes first, so that nothing more is built on the erased rows while the reports are read.
	if err := p.Ledger.StartEra(ctx); err != nil {
		return true, err
	}
	if err := p.Eraser.Forget(ctx); err != nil {
		return true, err
	}
	return true, p.sweep(ctx, block)
}

// eraseIfOvertaken erases a block's report if an erasure that was sealed after the block `since` reaches it.
func (p *Publisher) eraseIfOvertaken(ctx context.Context, block *ledger.Block, whole []byte, since int64) (bool, error) {
	for later, err := range p.Ledger.Blocks(ctx) {
		if err != nil || later.Number <= since {
			return false, err
		}
		if reads(whole, ledger.Reach(later)) {
			return true, p.eraseReport(ctx, block, later)
		}
	}
	return false, nil
}

// sweep erases the reports up to an erasure's own. It goes back only until earlier erasures have swept all its reach.
func (p *Publisher) sweep(ctx context.Context, erasure *ledger.Block) error {
	unswept := ledger.Reach(erasure)
	for number := erasure.Number; number > 0 && len(unswept) > 0; number-- {
		block, err := p.Ledger.Block(ctx, number)
		if err != nil {
			return err
		}
		if err := p.eraseReport(ctx, block, erasure); err != nil {
			return err
		}
		swept, err := p.Ledger.Swept(ctx, block)
		if err != nil {
			return err
		}
		unswept = slices.DeleteFunc(unswept, func(table string) bool { return slices.Contains(swept, table) })
	}
	return p.Ledger.MarkSwept(ctx, erasure)
}

// eraseReport leaves only the kept record of a block's report, if an erasure reaches that.
func (p *Publisher) eraseReport(ctx context.Context, block, erasure *ledger.Block) error {
	if block.Report == "" {
		return nil
	}
	whole, err := p.Ledger.Report(ctx, block.Report)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil
	case errors.Is(err, ledger.ErrReportAltered):
		p.Eraser.Warn(fmt.Sprintf("Block %d: %v. It could hold anything, so the erasure deleted it, and vouched for none of it.", block.Number, err))
	case err != nil:
		return err
	case block.Number != erasure.Number && !reads(whole, ledger.Reach(erasure)):
		return nil
	default:
		if err := p.keepRecord(ctx, block, erasure, whole); err != nil {
			return err
		}
	}
	return p.Ledger.EraseReport(ctx, block.Report)
}

// keepRecord sees to it that a block has its kept record, while there is still a report to make one from.
func (p *Publisher) keepRecord(ctx context.Context, block, erasure *ledger.Block, whole []byte) error {
	keep := func(whole []byte) ([]byte, error) { return p.Eraser.Keep(ctx, whole) }
	if block.Kept == "" {
		return p.Ledger.Vouch(ctx, p.Signer, block, erasure, whole, keep)
	}
	sound, err := p.Ledger.MendKept(ctx, block, whole, keep)
	if err == nil && !sound {
		p.Eraser.Warn(fmt.Sprintf("The kept record of block %d is missing or altered, and today's config doesn't give the same one. Restore %s from a backup.",
			block.Number, ledger.KeptFolder))
	}
	return err
}

// Recheck is for a block that is published again. A run that sealed it a second
// time may have stored its report after an erasure, and been killed before it looked.
func (p *Publisher) Recheck(ctx context.Context, block *ledger.Block) error {
	whole, err := p.Ledger.Report(ctx, block.Report)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, ledger.ErrReportAltered) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = p.eraseIfOvertaken(ctx, block, whole, block.Number-1)
	return err
}

// holdsRowsOf reports that an intent's audit read a table within an erasure's reach, and began before that was sealed.
func (in *intent) holdsRowsOf(erasure *ledger.Block) bool {
	reach := ledger.Reach(erasure)
	if len(reach) == 0 || erasure.Number > 0 && in.Since != nil && *in.Since >= erasure.Number {
		return false
	}
	return slices.ContainsFunc(in.tables(), func(name string) bool { return slices.Contains(reach, name) }) || reads(in.Report, reach)
}

// reads reports that a report's audit changed or read one of some tables, which are given by name or UUID.
func reads(whole []byte, tables []string) bool {
	if len(tables) == 0 {
		return false
	}
	var r struct {
		Tables []report.Table
		KPIs   []struct{ Tables []string }
	}
	if json.Unmarshal(whole, &r) != nil {
		return true // It can't be shown to be harmless.
	}
	var named []string
	for _, t := range r.Tables {
		named = append(named, t.Name, t.UUID)
	}
	for _, k := range r.KPIs {
		named = append(named, k.Tables...)
	}
	return slices.ContainsFunc(named, func(table string) bool { return slices.Contains(tables, table) })
}
