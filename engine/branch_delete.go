package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/publish/job"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// DeleteOptions choose branches to delete: those with the Names, or else those that meet
// all of Expired, Published and OlderThan that are set.
type DeleteOptions struct {
	Names []string
	// Expired chooses the branches that have outlived their BranchOptions.Expires, whatever they hold.
	Expired bool
	// Published chooses those whose state is BranchPublished.
	Published bool
	// OlderThan chooses those that were last created, written or published longer ago than this. It keeps
	// a branch that wapgate never touched and, without Force, one that holds an unpublished commit.
	OlderThan time.Duration
	Force     bool
	// DryRun deletes nothing, and gives the same result.
	DryRun bool
}

// DeletedBranches is what DeleteBranches did.
type DeletedBranches struct {
	// Deleted has the branches as they were.
	Deleted []Branch `json:"deleted"`
	// Kept gives, for the name of each branch that was chosen and had to stay, the reason.
	Kept   map[string]string `json:"kept"`
	DryRun bool              `json:"dry_run"`
}

func (o DeleteOptions) check() error {
	switch filtered := o.Expired || o.tidies(); {
	case o.OlderThan < 0:
		return option.Errorf("%s must be above 0", option.DeleteOlderThan)
	case filtered == (len(o.Names) > 0):
		return option.Errorf("either name the branches to delete, or choose them with %s, %s or %s", option.DeletePublished, option.DeleteOlderThan, option.DeleteExpired)
	case o.Force && (o.OlderThan == 0 || o.Published):
		return option.Errorf("%s lets %s delete unpublished commits, so it needs that, and can't go with %s", option.DeleteForce, option.DeleteOlderThan, option.DeletePublished)
	}
	return nil
}

// tidies reports that the branches are chosen by a rule which their writers never agreed to.
func (o DeleteOptions) tidies() bool { return o.Published || o.OlderThan != 0 }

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

// DeleteBranches deletes many branches, with one commit to each table that has any of them. A branch that can't
// be deleted doesn't stop the others, so the result may come with an error. One that gains a commit meanwhile is kept.
func (e *Engine) DeleteBranches(ctx context.Context, opts DeleteOptions) (*DeletedBranches, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	all, err := e.lake.Overview(ctx)
	if err != nil {
		return nil, err
	}
	d := &deletion{Engine: e, opts: opts, fates: map[string]publish.Fate{}}
	d.result = DeletedBranches{Deleted: []Branch{}, Kept: map[string]string{}, DryRun: opts.DryRun}
	if err := d.delete(ctx, d.choose(ctx, d.find(ctx, all))); err != nil {
		return nil, errors.Join(append(d.failures, err)...)
	}
	return &d.result, errors.Join(d.failures...)
}

// deletion is one call of DeleteBranches.
type deletion struct {
	*Engine
	opts   DeleteOptions
	fates  map[string]publish.Fate
	result DeletedBranches
	// failures each concern one branch.
	failures []error
}

// find returns the named branches, or else all, less those that are damaged.
func (d *deletion) find(ctx context.Context, all lake.Overview) (found []lake.Branch) {
	listed := map[string]lake.Branch{}
	for _, b := range all.Branches {
		listed[b.Name] = b
	}
	names := d.opts.Names
	if len(names) == 0 {
		names = lists.Map(all.Branches, func(b lake.Branch) string { return b.Name })
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			continue
		}
		b, isListed := listed[name]
		err := all.Faults[name]
		if !isListed {
			b, err = d.lake.Branch(ctx, name)
		}
		if err != nil {
			d.failures = append(d.failures, err)
			continue
		}
		found = append(found, b)
	}
	return found
}

func (d *deletion) choose(ctx context.Context, found []lake.Branch) (chosen []lake.Branch) {
	fates, _ := d.fatesOf(ctx, found) // Each state holds the error.
	ungoverned := sync.OnceValue(func() func(string) bool { return d.lake.UnlandedOnUngoverned(ctx) })
	for i, b := range found {
		d.fates[b.Name] = fates[i]
		if !d.matches(b, fates[i]) {
			continue
		}
		if d.opts.tidies() && fates[i].State == BranchUnknown {
			d.failures = append(d.failures, fmt.Errorf("%s was kept, since the ledger must tell whether it was published: %s", b.Name, fates[i].StateError))
			continue
		}
		unpublished := func() bool { return fates[i].PublishedAs == 0 && (!b.AllLanded() || ungoverned()(b.Name)) }
		if reason := d.whyKept(b, fates[i], unpublished); reason != "" {
			d.result.Kept[b.Name] = reason
			continue
		}
		chosen = append(chosen, b)
	}
	return chosen
}

func (d *deletion) matches(b lake.Branch, fate publish.Fate) bool {
	last := b.Updated
	if fate.Block != nil && fate.Block.Time.After(last) {
		last = fate.Block.Time
	}
	switch {
	case d.opts.Expired && !b.Expired(d.now()):
		return false
	case d.opts.Published && fate.State == BranchOpen:
		return false
	}
	return d.opts.OlderThan == 0 || d.now().Sub(last) > d.opts.OlderThan
}

// whyKept says why a branch that matches must stay, or returns "".
func (d *deletion) whyKept(b lake.Branch, fate publish.Fate, unpublished func() bool) string {
	switch {
	case !d.opts.tidies():
		return ""
	case job.Running(d.cfg.Path, b.Name):
		return "a run on this machine holds it"
	case d.opts.Published && fate.State == BranchRolledBack:
		return fmt.Sprint("it was rolled back by block ", fate.RolledBackBy)
	case d.opts.OlderThan == 0 && fate.Block.Run != ledger.Run{}:
		return "the run that published it did not finish, and a retry needs it so as not to load twice"
	case fate.Block == nil && !b.Ours:
		return "another tool made it, and wapgate never published it"
	case !d.opts.Force && unpublished():
		return "it holds unpublished commits"
	}
	return ""
}

func (d *deletion) delete(ctx context.Context, chosen []lake.Branch) (err error) {
	var moved map[string]*lake.ConflictError
	deletes := !d.opts.DryRun && len(chosen) > 0
	if deletes {
		if moved, err = d.lake.DeleteBranches(ctx, chosen); err != nil {
			return err
		}
	}
	var names []string
	for _, b := range chosen {
		switch conflict := moved[b.Name]; {
		case conflict == nil:
			names = append(names, b.Name)
			d.result.Deleted = append(d.result.Deleted, describeBranch(b, d.fates[b.Name], d.now()))
		case d.opts.tidies() && !d.opts.Force:
			d.result.Kept[b.Name] = "it has just changed on " + conflict.Table
		default:
			d.failures = append(d.failures, conflict)
		}
	}
	// A table that a branch has created beside the governed ones is unpublished work, even one created a moment ago.
	if deletes && (!d.opts.tidies() || d.opts.Force) {
		d.failures = append(d.failures, d.lake.DropUngoverned(ctx, names))
	}
	return nil
}
