package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish/job"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust/refusal"
)

// RunOptions say how to run a job on a branch, and how to publish it.
type RunOptions struct {
	PublishOptions
	// Reset drops the commits of a branch that exists, and Resume keeps them.
	// Without either, such a branch is an error.
	Reset, Resume bool
	// Tables, if there are any, are the only ones that the branch is created on. The job may create them.
	Tables []string
	// Once skips the job if the ledger shows that it has published a branch of this name.
	Once bool
	// Quarantine sets the failing rows aside before the audit, as Engine.Quarantine does.
	Quarantine bool
	// Expires, if not zero, is how long the branch is kept if the run fails.
	Expires time.Duration
	// Job identifies the work, as a command line does. A retry of a job that had
	// succeeded does not do it again where that would double its rows.
	Job string
	// Notice, if set, hears at once what the caller should know even if Run fails.
	Notice func(string)
}

// Run creates a branch, calls work to write it, publishes it and deletes it.
// Unless the report's verdict is a pass, the branch stays for inspection.
func (e *Engine) Run(ctx context.Context, branch string, opts RunOptions, work func(context.Context) error) (_ *Report, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	if opts.Notice == nil {
		opts.Notice = func(string) {}
	}
	// Mistakes are found before hours of work, not after.
	if opts.Reset && opts.Resume {
		return nil, option.Errorf("%s drops the branch's commits and %s keeps them; give only one", option.RunReset, option.RunResume)
	}
	if err := lake.CheckBranchName(branch); err != nil {
		return nil, err
	}
	if err := e.lake.CheckGoverned(ctx, opts.Tables); err != nil {
		return nil, err
	}
	if _, err := e.policies(); err != nil {
		return nil, err
	}
	if opts.Quarantine {
		if err := e.quarantineJob(branch).Check(); err != nil {
			return nil, err
		}
	}
	// What an earlier attempt left in flight may yet land, and must not be written again.
	p, err := e.startPublishing(ctx, branch, opts.PublishOptions)
	if err == nil {
		err = p.settle(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, note := range slices.Concat(p.notes, p.eraser.warnings) {
		opts.Notice(note)
	}

	j := job.Job{
		Config: e.cfg, Lake: e.lake, Ledger: e.state.Ledger, SameRows: e.readers.SameRows, Actor: e.actor, Branch: branch, Tables: opts.Tables,
		Command: opts.Job, Reset: opts.Reset, Resume: opts.Resume, Expires: opts.Expires, ExpectTables: opts.ExpectTables, Notice: opts.Notice,
	}
	if j.MaskKey, err = jobMaskKey(); err != nil {
		return nil, err
	}
	if opts.Once {
		if report, err := j.Earlier(ctx); report != nil || err != nil {
			return report, err
		}
	}
	done, err := j.Prepare(ctx, len(p.notes) > 0)
	if err != nil {
		return nil, err
	}
	var strays []string
	if !done {
		if strays, err = j.Do(ctx, work); err != nil {
			return nil, err
		}
	}

	opts.run, opts.Door = j.Identity(), cmp.Or(opts.Door, refusal.DoorRun)
	var report *Report
	if err = e.quarantineInRun(ctx, branch, opts); err == nil {
		report, err = e.Publish(ctx, branch, opts.PublishOptions)
	}
	switch {
	case IsConflict(err):
		return nil, errors.Join(err, option.Errorf("%s is kept; run again with %s %s to replay it on today's main, or with %s to start over",
			branch, option.RunResume, option.Rebase, option.RunReset))
	case err != nil:
		return nil, errors.Join(err, option.Errorf("%s is kept; add %s to go on from here without running the command again", branch, option.RunResume))
	}
	report.Warnings = append(report.Warnings, strays...)
	if report.Verdict != Pass {
		opts.Notice(fmt.Sprintf("nothing was published, and %s is kept; run again with --resume once it is approved or mended, or with --reset to start over", branch))
	} else if err := j.CleanUp(context.WithoutCancel(ctx)); err != nil {
		warnf(report, "The branch was published but not deleted: %v.", err)
	}
	return report, nil
}
