package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// BranchState is what has become of a branch: its State, and the blocks that it was PublishedAs and RolledBackBy.
// A branch that holds a commit which no block published is open, whatever was published before.
type BranchState = report.BranchState

// BranchStatus is the State of a [BranchState].
type BranchStatus = report.BranchStatus

// The states of a branch. It is unknown only in a [Branch], if the ledger can't be read.
const (
	BranchOpen       = report.BranchOpen
	BranchPublished  = report.BranchPublished
	BranchRolledBack = report.BranchRolledBack
	BranchUnknown    = report.BranchUnknown
)

// BranchState says what has become of a branch, even of one that was deleted after its publish. It reads no data.
func (e *Engine) BranchState(ctx context.Context, name string) (BranchState, error) {
	b, missing := e.lake.Branch(ctx, name)
	if errors.Is(missing, lake.ErrNoBranch) {
		state, err := publish.StateOfDeleted(ctx, e.state.Ledger, name)
		if err == nil && !state.Deleted {
			return BranchState{}, missing
		}
		return state, err
	} else if missing != nil {
		return BranchState{}, missing
	}
	fates, err := e.fatesOf(ctx, []lake.Branch{b})
	return fates[0].BranchState, err
}

// fatesOf gives each branch a state even after an error.
func (e *Engine) fatesOf(ctx context.Context, branches []lake.Branch) ([]publish.Fate, error) {
	fates, err := publish.States(ctx, e.state.Ledger, branches)
	if !slices.ContainsFunc(fates, func(s publish.Fate) bool { return s.PublishedAs > 0 }) {
		return fates, err
	}
	// No publish moves a table that the config doesn't govern.
	leftBehind := e.lake.UnlandedOnUngoverned(ctx)
	for i, b := range branches {
		if fates[i].PublishedAs > 0 && leftBehind(b.Name) {
			open := BranchState{State: BranchOpen}
			if fates[i].State == BranchPublished {
				open.PartlyPublishedAs = fates[i].PublishedAs
			}
			fates[i] = publish.Fate{BranchState: open}
		}
	}
	return fates, err
}

// noteFate tells the audit of a branch that changes nothing whether that is because it was published.
// It never changes the verdict.
func (e *Engine) noteFate(ctx context.Context, r *Report) {
	if changesATable(r) {
		return
	}
	state, err := e.BranchState(ctx, r.Branch)
	var block *Block
	if err == nil && state.PublishedAs > 0 {
		block, err = e.state.Ledger.Block(ctx, state.PublishedAs)
	}
	if err != nil {
		warnf(r, "Whether the branch was published could not be told: %v.", err)
	}
	if block == nil {
		return
	}
	r.BranchState = &state
	for i, approval := range r.Approvals {
		if slices.ContainsFunc(block.Signatures, func(s ledger.Signature) bool { return s.ID == approval.ID }) {
			r.Approvals[i].UsedBy, r.Approvals[i].Why = block.Number, fmt.Sprintf("it published this change, as block %d", block.Number)
		}
	}
}

// withFate adds to an audit's error that the branch was published, if it was. Once it is
// deleted, or expired snapshots have cut it off from main, it can't be audited.
func (e *Engine) withFate(ctx context.Context, branch string, cause error) error {
	if !IsConflict(cause) && !errors.Is(cause, lake.ErrNoBranch) {
		return cause
	}
	switch state, err := e.BranchState(ctx, branch); {
	case err != nil || state.PublishedAs == 0:
		return cause
	case state.Deleted:
		return fmt.Errorf("%w. The last of that name was %s", cause, state.Story())
	default:
		return fmt.Errorf("%w. But the branch was %s, and holds nothing more to publish", cause, state.Story())
	}
}
