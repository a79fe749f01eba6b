// Package job keeps the work of `wapgate run` from being lost or done twice,
// however often it is retried.
package job

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Job is one run of some work on a branch.
type Job struct {
	Config *config.Config
	Lake   *lake.Lake
	Ledger *ledger.Ledger
	// SameRows reports whether two sets of a table's files hold the same rows.
	SameRows func(ctx context.Context, c *lake.TableChange, a, b []lake.Unit) (bool, error)

	Actor, Branch string
	// MaskKey is the id of the mask key that the work inherits, or empty.
	MaskKey string
	// Command identifies the work. The rest are the fields of engine.RunOptions.
	Command       string
	Reset, Resume bool
	Expires       time.Duration
	Tables        []string
	ExpectTables  []string
	Notice        func(string)
}

// commandDigest is a digest, since a command line may hold a secret and the note is in the catalog.
func (j Job) commandDigest() string { return shortDigest(j.Command) }

func shortDigest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// find describes the branch, which has no heads if it does not exist.
func (j Job) find(ctx context.Context) (lake.Branch, error) {
	b, err := j.Lake.Branch(ctx, j.Branch)
	if errors.Is(err, lake.ErrNoBranch) {
		err = nil
	}
	return b, err
}

// Prepare readies the branch, and reports whether the job has been done on it already.
// A rerun that has just settled the job's publish needs no flag to finish.
func (j Job) Prepare(ctx context.Context, settled bool) (done bool, err error) {
	b, err := j.find(ctx)
	if err != nil {
		return false, err
	}
	exists, landed := len(b.Heads) > 0, slices.Contains(b.Landed, j.commandDigest())
	var undone bool
	if exists && landed {
		nth, stop := j.publishes(ctx)
		defer stop()
		newest, err := nth(0)
		if err != nil {
			return false, err
		}
		undone = newest != nil && newest.undone
	}
	switch flagged := j.Reset || j.Resume; {
	case undone && !j.Reset:
		return false, option.Errorf("this command's commits to %s were published and then rolled back; give %s to run it again", j.Branch, option.RunReset)
	case exists && landed && !undone && (flagged || settled):
		j.Notice(fmt.Sprintf("this command's commits to %s are on main already, so it was not run again", j.Branch))
		return true, nil
	case exists && !flagged:
		return false, option.Errorf("branch %q exists already; give %s to drop its commits and start over, or %s to keep them", j.Branch, option.RunReset, option.RunResume)
	case exists && j.Resume && slices.Contains(b.Jobs, j.commandDigest()):
		j.Notice(fmt.Sprintf("this command has succeeded on %s before, so it was not run again", j.Branch))
		return true, nil
	}
	err = j.Lake.CreateBranch(ctx, lake.NewBranch{
		Name: j.Branch, Author: j.Actor, Lifetime: j.Expires, Tables: j.Tables,
		Reset: exists && j.Reset, Alone: exists && j.Reset, Extend: exists && j.Resume,
	})
	if errors.Is(err, lake.ErrNoTables) {
		err = nil // the job may be the one that creates them
	}
	return false, err
}

// Do runs the job, and describes the commits that reached main meanwhile.
func (j Job) Do(ctx context.Context, work func(context.Context) error) ([]string, error) {
	before, err := j.find(ctx)
	if err != nil {
		return nil, err
	}
	mains, err := j.Lake.Mains(ctx)
	if err != nil {
		return nil, err
	}
	failure := work(ctx)
	// After an interrupt, too, the caller must hear where the job wrote.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
	defer cancel()
	strays, err := j.strays(ctx, mains)
	for _, stray := range strays {
		j.Notice(stray)
	}
	if failure != nil {
		// Not wrapped: a conflict of the job's own is no conflict of this branch.
		advice := option.Errorf("%s is kept for inspection, and a retry needs %s or %s", j.Branch, option.RunReset, option.RunResume)
		return nil, fmt.Errorf("%v, so nothing was published; %w", failure, advice)
	}
	if err == nil {
		err = j.checkNotDoubled(ctx, before)
	}
	if err == nil && j.Command != "" {
		err = j.Lake.NoteJob(ctx, before, j.Actor, j.commandDigest(), j.MaskKey)
	}
	return strays, err
}

// CleanUp deletes the branch, unless it has gained a commit since the audit.
func (j Job) CleanUp(ctx context.Context) error {
	b, err := j.find(ctx)
	if err != nil {
		return err
	}
	for _, h := range b.Heads {
		if h.Ahead > 0 {
			return fmt.Errorf("on %s it holds a commit that main lacks", h.Table)
		}
	}
	return j.Lake.DeleteBranch(ctx, b)
}
