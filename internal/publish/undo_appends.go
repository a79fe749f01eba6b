package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// An erasure may rewrite the files of an earlier append, and it gives up the snapshots that say which they were.
// So it notes in its block where each recent append's rows now are, as places in the snapshot that it leaves.
// Its own tag keeps that snapshot, which holds no erased row.

// follower finds the rows of earlier appends on one table, through the erasures since.
type follower struct {
	History
	table *lake.TableChange
	// rewrites holds the change of each erasure that has been asked for, by its number.
	rewrites map[int64]*rewrite
	listings map[int64][]lake.Unit
}

// rewrite is an erasure's change to a table. Its rows are read once at most.
type rewrite struct {
	*lake.TableChange
	copies func() ([]lake.Copy, error)
}

func (h History) follow(tc *lake.TableChange) *follower {
	return &follower{History: h, table: tc, rewrites: map[int64]*rewrite{}, listings: map[int64][]lake.Unit{}}
}

func (h History) rewriteOf(ctx context.Context, tc *lake.TableChange) *rewrite {
	return &rewrite{tc, sync.OnceValues(func() ([]lake.Copy, error) { return h.Rows.Copies(ctx, tc) })}
}

// undoOn returns the undo of a block on one of its tables, as that is at a change's base.
func (h History) undoOn(ctx context.Context, block *ledger.Block, tc *lake.TableChange, author string) (lake.Undo, error) {
	undo := undoOf(*block.Table(tc.Name), author)
	erasures, err := h.erasuresAfter(ctx, block.Number, tc.Name)
	if err != nil || len(erasures) == 0 || undo.UUID != tc.UUID {
		return undo, err
	}
	undo.Remains, err = h.follow(tc).remains(ctx, block, erasures)
	return undo, err
}

// remains follows an append as far as it can: to the last erasure, or to another commit that changed its files.
// It returns nil for a block that is no append, or whose trail has expired.
func (f *follower) remains(ctx context.Context, block *ledger.Block, erasures []*ledger.Block) (*lake.Remains, error) {
	remains, erasures, err := f.start(ctx, block, erasures)
	if remains == nil || err != nil {
		return nil, err
	}
	for _, erasure := range erasures {
		if whole, err := f.table.BaseHolds(ctx, remains); whole || err != nil {
			return remains, err
		}
		erased, err := f.rewrite(ctx, erasure)
		if err != nil {
			return nil, err
		} else if erased == nil {
			continue
		}
		if held, err := erased.BaseHolds(ctx, remains); !held || err != nil {
			return remains, err
		}
		if remains, err = remains.Through(erased.TableChange, erased.copies); err != nil {
			return nil, err
		} else if remains == nil {
			return nil, &lake.ConflictError{Table: f.table.Name, Other: erased.Head.Snapshot.SnapshotID, Reason: fmt.Sprintf(
				"the files of block %d have since been rewritten, and its rows can no longer be told from others by their files. "+
					"A rollback only removes whole files; delete those rows on a new branch", block.Number)}
		}
	}
	return remains, nil
}

// start returns an append's rows as the newest erasure noted them, or else as it wrote them, and the erasures since.
func (f *follower) start(ctx context.Context, block *ledger.Block, erasures []*ledger.Block) (*lake.Remains, []*ledger.Block, error) {
	at, noted := newestNote(f.table.Table, f.table.Name, block, erasures)
	if noted == nil {
		remains, err := f.table.Appended(ctx, undoOf(*block.Table(f.table.Name), ""))
		if errors.Is(err, lake.ErrUndoExpired) {
			return nil, nil, nil
		}
		return remains, erasures, err
	}
	after := f.table.Table.SnapshotByID(*erasures[at].Table(f.table.Name).After)
	if f.listings[after.SnapshotID] == nil {
		listing, err := f.table.Listing(ctx, after)
		if err != nil {
			return nil, nil, err
		}
		f.listings[after.SnapshotID] = listing
	}
	units, ok := unitsAt(f.listings[after.SnapshotID], noted.Files)
	if !ok || lake.Rows(units) != noted.Rows {
		return nil, nil, fmt.Errorf("snapshot %d of %s does not have the files that block %d noted for block %d", after.SnapshotID, f.table.Name, erasures[at].Number, block.Number)
	}
	return &lake.Remains{Snapshot: after, Units: units}, erasures[at+1:], nil
}

// newestNote finds the last of the erasures that noted a block's rows, in a snapshot that the table still has.
func newestNote(tbl *table.Table, name string, block *ledger.Block, erasures []*ledger.Block) (int, *ledger.Append) {
	for i, erasure := range slices.Backward(erasures) {
		sealed := erasure.Table(name)
		at := slices.IndexFunc(sealed.Appends, func(a ledger.Append) bool { return a.Block == block.Number })
		if at >= 0 && tbl.SnapshotByID(*sealed.After) != nil {
			return i, &sealed.Appends[at]
		}
	}
	return 0, nil
}

// rewrite returns nil where ChangeOf does.
func (f *follower) rewrite(ctx context.Context, erasure *ledger.Block) (*rewrite, error) {
	if known, asked := f.rewrites[erasure.Number]; asked {
		return known, nil
	}
	change, err := ChangeOf(ctx, erasure, f.table)
	if change == nil || err != nil {
		return nil, err
	}
	f.rewrites[erasure.Number] = f.rewriteOf(ctx, change)
	return f.rewrites[erasure.Number], nil
}

// NoteAppends says where an erasure that is about to land leaves the rows of the appends whose tags it
// removes: those among the table's newest publishes that are no older than since.
func (h History) NoteAppends(ctx context.Context, erasure *lake.TableChange, since time.Time, publishes int) (notes []ledger.Append, _ error) {
	f, erased := h.follow(erasure), h.rewriteOf(ctx, erasure)
	listing := sync.OnceValues(func() ([]lake.Unit, error) { return erasure.Listing(ctx, erasure.Head.Snapshot) })
	var later []*ledger.Block
	for block, err := range h.Ledger.History(ctx, erasure.Name) {
		if err != nil {
			return nil, err
		}
		if publishes--; publishes <= 0 || block.Time.Before(since) || block.Table(erasure.Name).UUID != erasure.UUID {
			break
		}
		if block.Erasure {
			later = slices.Insert(later, 0, block)
			continue
		}
		remains, err := f.remainsAfter(ctx, block, later, erased)
		if err != nil {
			return nil, err
		} else if remains == nil {
			continue
		}
		all, err := listing()
		if err != nil {
			return nil, err
		}
		notes = append(notes, ledger.Append{Block: block.Number, Files: placesOf(all, remains.Units), Rows: lake.Rows(remains.Units)})
	}
	return notes, nil
}

// remainsAfter follows a block through one more erasure. It returns nil unless removing the result would undo the block.
func (f *follower) remainsAfter(ctx context.Context, block *ledger.Block, erasures []*ledger.Block, erased *rewrite) (*lake.Remains, error) {
	if !slices.Contains(ledger.Names(ledger.Moved(block)), f.table.Name) {
		return nil, nil
	}
	remains, err := f.remains(ctx, block, erasures)
	if lake.IsConflict(err) {
		return nil, nil
	}
	if remains == nil || err != nil || remains.Reshapes {
		return nil, err
	}
	if held, err := erased.BaseHolds(ctx, remains); !held || err != nil {
		return nil, err
	}
	return remains.Through(erased.TableChange, erased.copies)
}

// placesOf returns where some units stand in a listing, as runs from a first place up to, but without, a last.
func placesOf(listing, units []lake.Unit) [][2]int {
	wanted := map[string]int{}
	for _, u := range units {
		wanted[u.Key]++
	}
	runs := [][2]int{}
	for i, u := range listing {
		if wanted[u.Key] == 0 {
			continue
		}
		wanted[u.Key]--
		if last := len(runs) - 1; last >= 0 && runs[last][1] == i {
			runs[last][1]++
		} else {
			runs = append(runs, [2]int{i, i + 1})
		}
	}
	return runs
}

// unitsAt is the reverse of placesOf. It reports false if a run doesn't fit the listing.
func unitsAt(listing []lake.Unit, runs [][2]int) (units []lake.Unit, ok bool) {
	for _, run := range runs {
		if run[0] < 0 || run[0] > run[1] || run[1] > len(listing) {
			return nil, false
		}
		units = append(units, listing[run[0]:run[1]]...)
	}
	return units, true
}
