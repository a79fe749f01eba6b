package engine

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/support/option"
)

// Branch is a branch across the governed tables.
type Branch struct {
	Name string `json:"name"`
	// Authors are its creator and the known authors of its commits. They are claims.
	Authors []string `json:"authors"`
	// Created is when wapgate created it, or else the time of its first commit.
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	// Expires is nil for a branch that is kept until it is deleted.
	Expires *time.Time `json:"expires"`
	Expired bool       `json:"expired"`
	// Ahead and Behind are sums over Tables.
	Ahead  int          `json:"ahead"`
	Behind int          `json:"behind"`
	Tables []BranchHead `json:"tables"`
	BranchState
}

// BranchHead is a branch on one table.
type BranchHead struct {
	Name         string `json:"name"`
	HeadSnapshot string `json:"head_snapshot"`
	// Ahead counts the commits that main lacks, and Behind those that the branch lacks.
	Ahead  int `json:"ahead"`
	Behind int `json:"behind"`
}

// BranchOptions say how to create a branch.
type BranchOptions struct {
	// From is a branch, a tag or a snapshot id. The default is main, and so is
	// the start on a table that lacks From.
	From string
	// Expires, if not zero, is how long the branch is kept.
	Expires time.Duration
	// Reset moves a branch that exists, dropping its commits.
	Reset bool
}

// CreateBranch creates a branch on every governed table that exists, with the
// actor as its author. It copies no data.
func (e *Engine) CreateBranch(ctx context.Context, name string, opts BranchOptions) (Branch, error) {
	err := e.lake.CreateBranch(ctx, lake.NewBranch{Name: name, Author: e.actor, From: opts.From, Lifetime: opts.Expires, Reset: opts.Reset})
	if errors.Is(err, lake.ErrBranchExists) {
		err = option.Errorf("%w; choose another name, or drop its commits with %s", err, option.BranchReset)
	}
	if err != nil {
		return Branch{}, err
	}
	b, err := e.lake.Branch(ctx, name)
	return e.describeBranches(ctx, b)[0], err
}

// Branches lists the branches other than main, sorted by name.
func (e *Engine) Branches(ctx context.Context) ([]Branch, error) {
	found, err := e.lake.Branches(ctx)
	return e.describeBranches(ctx, found...), err
}

// DeleteBranch deletes a branch from every governed table, and returns what it
// was. If it gains a commit meanwhile it is kept, and the error is a conflict.
func (e *Engine) DeleteBranch(ctx context.Context, name string) (Branch, error) {
	b, err := e.lake.Branch(ctx, name)
	if err != nil {
		return Branch{}, err
	}
	was := e.describeBranches(ctx, b)[0]
	return was, e.lake.DeleteBranch(ctx, b)
}

func (e *Engine) describeBranches(ctx context.Context, found ...lake.Branch) []Branch {
	// Branches are managed on machines that can't read the ledger too. Each state holds the error.
	states, _ := e.statesOf(ctx, found)
	branches := make([]Branch, len(found))
	for i, b := range found {
		branches[i] = describeBranch(b, e.now())
		branches[i].BranchState = states[i]
	}
	return branches
}

func describeBranch(b lake.Branch, now time.Time) Branch {
	out := Branch{Name: b.Name, Authors: append([]string{}, b.Authors...), Created: b.Created, Updated: b.Updated, Tables: []BranchHead{}}
	if !b.Expires.IsZero() {
		out.Expires, out.Expired = &b.Expires, now.After(b.Expires)
	}
	for _, h := range b.Heads {
		out.Tables = append(out.Tables, BranchHead{h.Table, strconv.FormatInt(h.Snapshot, 10), h.Ahead, h.Behind})
		out.Ahead, out.Behind = out.Ahead+h.Ahead, out.Behind+h.Behind
	}
	return out
}

// RebaseResult says what a rebase did to a Branch, on the Tables that have it.
type RebaseResult = lake.RebaseResult

// RebasedTable is the branch of the table with that Name: at OldSnapshot before a rebase,
// and at HeadSnapshot after. Moved is false if it was on today's main already. Commits
// counts the branch's own commits, which main lacks.
type RebasedTable = lake.RebasedTable

// Rebase replays a branch's commits on today's main, reusing their data files.
// It moves only the branch, and never over a commit that the branch gains
// meanwhile. IsConflict tells the error of a change that cannot be replayed.
func (e *Engine) Rebase(ctx context.Context, branch string) (_ *RebaseResult, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	return e.lake.Rebase(ctx, branch)
}
