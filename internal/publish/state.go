package publish

import (
	"context"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// clockSkew allows for clocks that differ: no block comes this long before the commit that it publishes.
const clockSkew = 24 * time.Hour

// oldRun is how many blocks in a row, all too old to matter, end a search. One alone may have been sealed late, or by a wrong clock.
const oldRun = 8

// Fate is what has become of a branch.
type Fate struct {
	report.BranchState
	// Block is the one that it was PublishedAs, or nil.
	Block *ledger.Block
}

// States says what has become of each branch. It goes through the ledger's index once for all of them.
// After an error, the states that needed the ledger are unknown.
//
// A branch is published if a block under its name put one of its present heads on main,
// and none of its heads holds a commit that was never there.
func States(ctx context.Context, l *ledger.Ledger, branches []lake.Branch) ([]Fate, error) {
	return fatesOf(ctx, l, lists.Map(branches, searchFor))
}

// StateOfDeleted is the state of the last publish under a name that no table has. If there was none, it is open.
func StateOfDeleted(ctx context.Context, l *ledger.Ledger, branch string) (report.BranchState, error) {
	fates, err := fatesOf(ctx, l, []*search{{branch: branch, deleted: true}})
	return fates[0].BranchState, err
}

// search looks for the blocks that published one branch.
type search struct {
	branch  string
	deleted bool
	// heads are those that a block may have published. Of these, unproven are the ones
	// that expired snapshots have cut off from main, so that only a block can speak for them.
	heads, unproven []lake.Head
	// owed names the tables on which main lacks a commit.
	owed []string
	// since is the time before which no block matters.
	since time.Time
	// found is the newest block that published a head.
	found *ledger.Block
}

func searchFor(b lake.Branch) *search {
	s := &search{branch: b.Name}
	var written, owedSince []time.Time
	for _, h := range b.Heads {
		switch {
		case h.Unwritten: // A new branch starts at the very head that the last one of its name published.
		case h.Landed():
			s.heads, written = append(s.heads, h), append(written, h.Time)
		case h.Untraced:
			s.heads, s.unproven, written = append(s.heads, h), append(s.unproven, h), append(written, h.Time)
		default:
			s.owed, owedSince = append(s.owed, h.Table), append(owedSince, h.UnlandedSince)
		}
	}
	if len(s.owed) > 0 {
		written = owedSince // Only a partial landing matters, and that left those commits behind.
	}
	if len(written) > 0 {
		s.since = slices.MinFunc(written, time.Time.Compare).Add(-clockSkew)
	}
	return s
}

func (s *search) done() bool {
	return s.found != nil && len(s.unproven) == 0 || !s.deleted && len(s.heads) == 0
}

// see takes the next older block of the branch's name.
func (s *search) see(block *ledger.Block) {
	published := func(h lake.Head) bool {
		// Only what main holds can have been published as a copy.
		return publishes(block.Table(h.Table), h.UUID, h.Snapshot, lake.IsStaged(s.branch) && h.Landed())
	}
	if s.found == nil && (s.deleted || slices.ContainsFunc(s.heads, published)) {
		s.found = block
	}
	s.unproven = slices.DeleteFunc(s.unproven, published)
}

// publishes reports that a table's part of a branch's block put this head on main.
// A staged snapshot has no ref that a rebase could move to its copy.
func publishes(t *ledger.SealedTable, uuid string, head int64, staged bool) bool {
	return t != nil && t.UUID == uuid && t.After != nil && (*t.After == head || staged)
}

func (s *search) fate(undoings []ledger.Undoing) Fate {
	state := report.BranchState{State: report.BranchOpen}
	undoneBy := ledger.Undone(undoings)
	if left := slices.Concat(s.owed, lists.Map(s.unproven, func(h lake.Head) string { return h.Table })); len(left) > 0 {
		if undoneBy == 0 && slices.ContainsFunc(s.found.Unlanded, func(name string) bool { return slices.Contains(left, name) }) {
			state.PartlyPublishedAs = s.found.Number
		}
		return Fate{BranchState: state}
	}
	state.State, state.PublishedAs, state.Deleted = report.BranchPublished, s.found.Number, s.deleted
	if undoneBy > 0 {
		state.State, state.RolledBackBy = report.BranchRolledBack, undoneBy
	} else if len(undoings) > 0 {
		state.RestoredBy = ledger.Undone(undoings[len(undoings)-1].UndoneBy)
	}
	return Fate{state, s.found}
}

// fatesOf makes the searches together, and says what each found.
func fatesOf(ctx context.Context, l *ledger.Ledger, searches []*search) ([]Fate, error) {
	going := map[string]*search{}
	for _, s := range searches {
		if !s.done() {
			going[s.branch] = s
		}
	}
	found, err := findBlocks(ctx, l, going)
	var undoings map[int64][]ledger.Undoing
	if err == nil && len(found) > 0 {
		undoings, err = l.UndoneByEach(ctx, found)
	}
	return lists.Map(searches, func(s *search) Fate {
		switch {
		case err != nil && (s.found != nil || !s.done()):
			return Fate{BranchState: report.BranchState{State: report.BranchUnknown, StateError: err.Error()}}
		case s.found == nil:
			return Fate{BranchState: report.BranchState{State: report.BranchOpen}}
		}
		return s.fate(undoings[s.found.Number])
	}), err
}

// findBlocks shows each search the blocks of its branch's name, and returns those that they found.
func findBlocks(ctx context.Context, l *ledger.Ledger, going map[string]*search) (found []*ledger.Block, _ error) {
	if len(going) == 0 {
		return nil, nil
	}
	horizon := earliest(going)
	wanted := func(b ledger.Summary) bool {
		s := going[b.Branch]
		return b.Time.Before(horizon) || s != nil && !b.Time.Before(s.since)
	}
	var old []int64
	for block, err := range l.Matching(ctx, wanted) {
		if err != nil {
			return found, err
		}
		if block.Time.Before(horizon) {
			if old = append(old, block.Number); len(old) >= oldRun && old[len(old)-oldRun] == block.Number+oldRun-1 {
				break
			}
			continue
		}
		s := going[block.Branch]
		if s == nil {
			continue
		}
		s.see(block)
		if s.found == block {
			found = append(found, block)
		}
		if s.done() {
			delete(going, s.branch)
		}
		if len(going) == 0 {
			break
		}
	}
	return found, nil
}

func earliest(searches map[string]*search) time.Time {
	var times []time.Time
	for _, s := range searches {
		times = append(times, s.since)
	}
	return slices.MinFunc(times, time.Time.Compare)
}
