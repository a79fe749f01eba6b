package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Branch is a branch across the governed tables.
type Branch struct {
	Name string `json:"name"`
	// Authors are its creator and the known authors of its commits. They are claims.
	Authors []string `json:"authors"`
	// AllAuthors adds, once it is published, the authors that its block names.
	AllAuthors []string `json:"all_authors"`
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
	// ChangedTables names those on which it has a commit that main lacks or, once it is published, those of its block.
	ChangedTables []string `json:"changed_tables"`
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
	return e.CreateBranchOn(ctx, name, nil, opts)
}

// CreateBranchOn is CreateBranch for some of the governed tables, or for all if it names none. If other
// tables have the branch, these join it, and Reset drops no commit of the others.
func (e *Engine) CreateBranchOn(ctx context.Context, name string, tables []string, opts BranchOptions) (Branch, error) {
	if err := e.lake.CheckGoverned(ctx, tables); err != nil {
		return Branch{}, err
	}
	for _, t := range tables {
		if _, err := e.lake.LoadOn(ctx, t, cmp.Or(opts.From, table.MainBranch)); err != nil {
			return Branch{}, err
		}
	}
	err := e.lake.CreateBranch(ctx, lake.NewBranch{Name: name, Author: e.actor, Tables: tables, From: opts.From, Lifetime: opts.Expires, Reset: opts.Reset})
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

func (e *Engine) describeBranches(ctx context.Context, found ...lake.Branch) []Branch {
	// Branches are managed on machines that can't read the ledger too. Each state holds the error.
	fates, _ := e.fatesOf(ctx, found)
	branches := make([]Branch, len(found))
	for i, b := range found {
		branches[i] = describeBranch(b, fates[i], e.now())
	}
	return branches
}

func describeBranch(b lake.Branch, fate publish.Fate, now time.Time) Branch {
	out := Branch{
		Name: b.Name, Authors: append([]string{}, b.Authors...), Created: b.Created, Updated: b.Updated, Expired: b.Expired(now),
		AllAuthors: append([]string{}, b.Authors...), Tables: []BranchHead{}, ChangedTables: []string{}, BranchState: fate.BranchState,
	}
	if !b.Expires.IsZero() {
		out.Expires = &b.Expires
	}
	for _, h := range b.Heads {
		out.Tables = append(out.Tables, BranchHead{h.Table, strconv.FormatInt(h.Snapshot, 10), h.Ahead, h.Behind})
		out.Ahead, out.Behind = out.Ahead+h.Ahead, out.Behind+h.Behind
		if h.Ahead > 0 && !h.Unwritten {
			out.ChangedTables = append(out.ChangedTables, h.Table)
		}
	}
	// Once the commits are main's, only the block knows which of them were the branch's.
	if fate.Block != nil {
		out.ChangedTables = slices.Sorted(slices.Values(ledger.Names(fate.Block.Tables)))
		out.AllAuthors = append(out.AllAuthors, fate.Block.Authors...)
		slices.Sort(out.AllAuthors)
		out.AllAuthors = slices.Compact(out.AllAuthors)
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
