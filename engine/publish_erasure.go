package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// sidePair is a table with its side table. An erasure of either is one of both.
type sidePair struct{ table, side *lake.TableChange }

// sidePairs returns the pairs of which both exist, and one at least is erased.
func (p *publishing) sidePairs(change *lake.Change, erased func(*lake.TableChange) bool) (pairs []sidePair) {
	for _, side := range change.Tables {
		rules, _ := p.cfg.Table(side.Name)
		if source := change.Table(rules.SideOf); source != nil && (erased(source) || erased(side)) {
			pairs = append(pairs, sidePair{source, side})
		}
	}
	return pairs
}

// watchErasures keeps a rollback that restores rows from missing an erasure. One that landed before the change was
// resolved is sealed here, so that the ledger shows it. A later one moves a table that the commit asserts to be unmoved.
func (p *publishing) watchErasures(ctx context.Context, change *lake.Change) (err error) {
	if p.erasable, err = p.history.TablesAtStake(ctx, change); len(p.erasable) == 0 || err != nil {
		return err
	}
	atStake := slices.Clone(p.erasable)
	for _, pair := range p.sidePairs(change, func(tc *lake.TableChange) bool { return slices.Contains(atStake, tc.Name) }) {
		p.erasable = append(p.erasable, pair.table.Name, pair.side.Name)
	}
	return p.settle(ctx, p.erasable...)
}

// checkLeftAside refuses an erasure that leaves its people's rows in a side table, and warns where it can't tell.
func (p *publishing) checkLeftAside(ctx context.Context, change *lake.Change) (warnings []string, _ error) {
	if !p.opts.Erasure {
		return nil, nil
	}
	var refusals []error
	for _, pair := range p.sidePairs(change, (*lake.TableChange).Changed) {
		found, doubt, err := p.leftAside(ctx, pair)
		switch {
		case err != nil:
			return nil, err
		case found != "":
			refusals = append(refusals, option.Errorf("%s. Nothing was published. Delete those rows on the branch too, and publish it again with %s. "+
				"If they are someone else's, mend and load them first", found, option.Erasure))
		case doubt != "":
			warnings = append(warnings, doubt)
		}
	}
	return warnings, errors.Join(refusals...)
}

// warnLeftAside is checkLeftAside for an erasure that has landed. The run that landed it may have died before it could warn.
func (p *publishing) warnLeftAside(ctx context.Context, r *Report, change *lake.Change, block *ledger.Block) error {
	for _, pair := range p.sidePairs(change, func(tc *lake.TableChange) bool { return block.Table(tc.Name) != nil }) {
		table, errTable := publish.ChangeOf(ctx, block, pair.table)
		side, errSide := publish.ChangeOf(ctx, block, pair.side)
		if err := cmp.Or(errTable, errSide); err != nil {
			return err
		}
		found, doubt, err := p.leftAside(ctx, sidePair{cmp.Or(table, pair.table), cmp.Or(side, pair.side)})
		if err != nil {
			return err
		}
		if found != "" {
			warnf(r, "%s. Delete those rows in another erasure.", found)
		} else if doubt != "" && !slices.Contains(r.Warnings, doubt) {
			r.Warnings = append(r.Warnings, doubt)
		}
	}
	return nil
}

// leftAside words what was found in a side table, or else the doubt about it. Both are empty if all is well.
func (p *publishing) leftAside(ctx context.Context, pair sidePair) (found, doubt string, _ error) {
	left, err := p.readers.LeftAside(ctx, pair.table, pair.side)
	if left.Rows > 0 {
		found = fmt.Sprintf("%s still has %s with the %s of a row that is erased, which no row of %s has any more",
			pair.side.Name, format.Plural(left.Rows, "row"), left.Columns, pair.table.Name)
	}
	if left.Unchecked > 0 {
		doubt = fmt.Sprintf("The side table %s has %s, and this erasure deletes none. Check that none is an erased person's: "+
			"wapgate can tell only by a column of %s that is tagged pii.", pair.side.Name, format.Plural(left.Unchecked, "row"), pair.table.Name)
	}
	if err == nil && found == "" && doubt == "" {
		doubt, err = p.staleTokensAside(ctx, pair)
	}
	return found, doubt, err
}

// staleTokensAside words the doubt about a side table's tokens from before a rotation, which match no erased row's.
func (p *publishing) staleTokensAside(ctx context.Context, pair sidePair) (doubt string, _ error) {
	keys, err := p.maskKeys(ctx)
	if err != nil || pair.side.Head.Rows() == 0 {
		return "", err
	}
	columns, err := keys.OfTable(ctx, pair.side, p.readers.Masks)
	if err != nil {
		return "", err
	}
	if behind := keys.Behind(columns); len(behind) > 0 {
		doubt = fmt.Sprintf("Some tokens of %s were made under a retired mask key, so they can't be compared with today's. "+
			"Check that this erasure also deletes its people's rows from before the rotation.", strings.Join(behind, " and "))
	}
	return doubt, nil
}

// addPartners adds to an erasure's request each table that it leaves as it is, but whose side table
// or source it changes. They come first, so that no erasure lands in part without them.
func (p *publishing) addPartners(ctx context.Context, r *publish.Request, change *lake.Change) error {
	for _, pair := range p.sidePairs(change, (*lake.TableChange).Changed) {
		for _, tc := range []*lake.TableChange{pair.table, pair.side} {
			if tc.Changed() || tc.Base.Snapshot == nil {
				continue
			}
			tc = tc.AtBase()
			if err := p.history.CheckTable(ctx, tc); err != nil {
				return err
			}
			sealed, err := p.clerk().Unmoved(ctx, tc)
			if err != nil {
				return err
			}
			assertions, err := tc.PublishCommit()
			if err != nil {
				return err
			}
			r.Block.Tables = append(r.Block.Tables, sealed)
			r.Changes = append(r.Changes, publish.Change{Table: tc.Table, Commit: assertions})
			p.noteAppends(ctx, &r.Block, tc)
		}
	}
	slices.SortFunc(r.Block.Tables, func(a, b ledger.SealedTable) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

// noteAppends keeps a table's recent appends undoable past an erasure. The erasure matters more, so it goes on if that fails.
func (p *publishing) noteAppends(ctx context.Context, block *ledger.Block, tc *lake.TableChange) {
	if !block.Erasure || tc.Head.Snapshot == nil {
		return
	}
	appends, err := p.history.NoteAppends(ctx, tc, p.now().Add(-time.Duration(p.cfg.RollbackWindow)), p.cfg.TaggedPublishes)
	if err != nil {
		p.readers.Masks.HideInError(ctx, &err)
		p.note(fmt.Sprintf("Earlier appends to %s can be rolled back only until their snapshots expire, since their rows could not be traced: %v.", tc.Name, err))
	}
	block.Table(tc.Name).Appends = appends
}

// noteErasedRows says where an erasure's rows may still be.
func (p *publishing) noteErasedRows(ctx context.Context, r *Report, block *ledger.Block) {
	for _, t := range block.Tables {
		if loaded, err := p.lake.Load(ctx, t.Name); err != nil {
			warnf(r, "The refs of %s that may still hold the erased rows could not be listed: %v.", t.Name, err)
		} else if refs := publish.RefsBefore(loaded.Metadata(), t.After); len(refs) > 0 {
			warnf(r, "These refs of %s may still hold the erased rows: %s. Delete them.", t.Name, strings.Join(refs, ", "))
		}
	}
	p.note("The erased rows stay in the data files until the older snapshots are expired, and any delete files compacted away.")
}

// forgetAgain ends a publish that is an erasure, or that one overtook: what it has stored since may be from before.
// An erasure starts its era before it clears anything. So either it has cleared those files, or that shows here.
func (p *publishing) forgetAgain(ctx context.Context, r *Report) {
	erasure := p.opts.Erasure && r.Block != nil
	if !erasure && !p.erasedSince(ctx, p.lastEra) {
		return
	}
	err := p.eraser.Forget(ctx)
	if erasure {
		err = errors.Join(err, p.voidOvertaken(ctx, *r.Block))
	}
	if err != nil {
		warnf(r, "The state may still hold values of erased rows: %v. Publish the erasure's branch again with --erasure.", err)
	}
}

// voidOvertaken ends the intents that were stored while an erasure landed.
func (p *publishing) voidOvertaken(ctx context.Context, number int64) error {
	erasure, err := p.state.Ledger.Block(ctx, number)
	if err == nil {
		_, err = p.publisher.Settle(ctx, publish.Scope{Erasure: erasure})
	}
	return err
}
