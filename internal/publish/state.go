package publish

import (
	"context"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// clockSkew allows for clocks that differ: no block comes this long before the commit that it publishes.
const clockSkew = 24 * time.Hour

// States says what has become of each branch. It reads the ledger once for all of them,
// from the newest block back to the oldest that can matter.
//
// A branch is published if a block under its name put one of its present heads on main,
// and none of its heads holds a commit that was never there.
func (o *Outlines) States(ctx context.Context, branches []lake.Branch) ([]report.BranchState, error) {
	searches := make([]*search, len(branches))
	for i, b := range branches {
		searches[i] = searchFor(b)
	}
	return o.run(ctx, searches)
}

// StateOfDeleted is the state of the last publish under a name that no table has. If there was none, it is open.
func (o *Outlines) StateOfDeleted(ctx context.Context, branch string) (report.BranchState, error) {
	states, err := o.run(ctx, []*search{{branch: branch, deleted: true}})
	return states[0], err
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

func (s *search) state(undone undoings) report.BranchState {
	state := report.BranchState{State: report.BranchOpen}
	if s.found == nil {
		return state
	}
	if left := slices.Concat(s.owed, tablesOf(s.unproven)); len(left) > 0 {
		if slices.ContainsFunc(s.found.Unlanded, func(name string) bool { return slices.Contains(left, name) }) && undone.by[s.found.Number] == 0 {
			state.PartlyPublishedAs = s.found.Number
		}
		return state
	}
	state.State, state.PublishedAs, state.Deleted = report.BranchPublished, s.found.Number, s.deleted
	if state.RolledBackBy = undone.by[s.found.Number]; state.RolledBackBy > 0 {
		state.State = report.BranchRolledBack
	} else {
		state.RestoredBy = undone.restoredBy[s.found.Number]
	}
	return state
}

func tablesOf(heads []lake.Head) (names []string) {
	for _, h := range heads {
		names = append(names, h.Table)
	}
	return names
}

// run ends every search. After an error, the states of those that it had not ended are unknown.
func (o *Outlines) run(ctx context.Context, searches []*search) ([]report.BranchState, error) {
	going := map[string]*search{}
	for _, s := range searches {
		if !s.done() {
			going[s.branch] = s
		}
	}
	undone := newUndoings()
	err := o.walk(ctx, going, undone)
	states := make([]report.BranchState, len(searches))
	for i, s := range searches {
		states[i] = s.state(undone)
		if err != nil && going[s.branch] != nil {
			states[i] = report.BranchState{State: report.BranchUnknown, StateError: err.Error()}
		}
	}
	return states, err
}

// walk removes from going each search that it ends.
func (o *Outlines) walk(ctx context.Context, going map[string]*search, undone undoings) error {
	if len(going) == 0 {
		return nil
	}
	horizon := earliest(going)
	for block, err := range o.newestFirst(ctx) {
		if err != nil || block.Time.Before(horizon) {
			return err
		}
		undone.see(block)
		s := going[block.Branch]
		if s == nil || block.Kind != ledger.Publish && block.Kind != ledger.Rollback {
			continue
		}
		s.see(block)
		if s.done() {
			delete(going, s.branch)
			if len(going) == 0 {
				break
			}
			horizon = earliest(going)
		}
	}
	return nil
}

func earliest(searches map[string]*search) time.Time {
	var times []time.Time
	for _, s := range searches {
		times = append(times, s.since)
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// undoings learns, from blocks seen newest first, which of the older ones stand undone.
type undoings struct {
	// by gives the rollback that undid a block and has not been undone itself.
	by map[int64]int64
	// restoredBy gives the block that undid a block's last rollback.
	restoredBy map[int64]int64
}

func newUndoings() undoings { return undoings{map[int64]int64{}, map[int64]int64{}} }

func (u undoings) see(block *ledger.Block) {
	switch undoer := u.by[block.Number]; {
	case block.Undoes == 0:
	case undoer == 0 && u.by[block.Undoes] == 0:
		u.by[block.Undoes] = block.Number
	case undoer > 0 && u.restoredBy[block.Undoes] == 0:
		u.restoredBy[block.Undoes] = undoer
	}
}
