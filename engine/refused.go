package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/trust/refusal"
)

// Refusal is the record of a publish that was stopped. docs/formats.md describes its fields.
type Refusal = refusal.Record

// RefusedOptions narrow a listing of refusals. They embed a [LogFilter] as Filter. Limit
// is the most to return, and Before is the Next of an earlier listing.
type RefusedOptions = refusal.Query

// Refusals is a listing: its Records, newest first, and the files that were Unreadable.
type Refusals = refusal.Page

// Refused lists the publishes that were stopped, each checked against the gate's key. It leaves
// out the totals of a KPI that may read a restricted column, or whose tags can't be told.
func (e *Engine) Refused(ctx context.Context, opts RefusedOptions) (*Refusals, error) {
	page, err := e.state.Refusals.List(ctx, opts)
	if err != nil {
		return nil, err
	}
	masks := e.readers.Masks.ForFigures()
	for i, rec := range page.Records {
		page.Records[i].KPIs = slices.DeleteFunc(rec.KPIs, func(k refusal.KPI) bool {
			restricted, err := masks.ReadsRestricted(ctx, rec.Tables, k.Name)
			return restricted || err != nil
		})
	}
	return page, nil
}

func (e forDoors) KeepHookRefusal(ctx context.Context, branch string, r *Report, failure error) {
	e.keepRefusal(ctx, trail{door: refusal.DoorHook, branch: branch, measuring: true, report: r}, failure)
}

// trail is how far a publish came.
type trail struct {
	door, branch string
	// tables are those that the caller named, if it names any.
	tables []string
	// measuring reports that the last step was to resolve or audit the change.
	measuring bool
	// report is nil until the audit has a verdict.
	report *Report
}

// keepRefusal records a publish that a verdict or an error stopped. A failure to do so only warns.
func (e *Engine) keepRefusal(ctx context.Context, t trail, failure error) {
	if !t.refused(ctx, failure) {
		return
	}
	// A publish that ran out of time is kept too, but a state that hangs must not hold up the answer for long.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	rec := refusal.Record{Time: e.now(), Actor: e.actor, Door: t.door, Branch: t.branch, Tables: t.tables}
	if t.report != nil {
		known, _ := e.vocabulary(ctx) // After an error it knows less, and less is kept.
		rec.Describe(t.report, known)
	} else if t.branch != "" && !e.fillInBranch(ctx, &rec) {
		return
	}
	switch {
	case failure == nil, errors.Is(failure, ErrApprovalRequired):
	case errors.Is(failure, ErrAuditChanged):
		rec.Cause = refusal.AuditChanged
	case IsConflict(failure):
		rec.Cause = refusal.Conflict
	case t.measuring:
		rec.Cause = refusal.NotMeasured
	default:
		rec.Cause = refusal.Failed
	}
	if err := e.state.Refusals.Add(ctx, rec); err != nil {
		e.opts.Warn(fmt.Sprintf("the refusal of %s was not recorded: %v", cmp.Or(rec.Branch, strings.Join(rec.Tables, ", ")), err))
	}
}

// refused reports whether there was something to publish, and it was stopped.
func (t trail) refused(ctx context.Context, failure error) bool {
	switch {
	case failure == nil:
		return t.report != nil && t.report.Verdict != Pass
	case errors.Is(failure, ErrUnsettled), errors.Is(ctx.Err(), context.Canceled):
		return false
	case t.branch == table.MainBranch, errors.Is(failure, lake.ErrNoBranch):
		return false
	}
	// An engine that commits to an outdated table loads it again and retries, as it would with any catalog.
	return t.door != refusal.DoorGuard || !errors.Is(failure, table.ErrCommitFailed)
}

// fillInBranch adds to a record what the catalog knows of a branch that got no report. It
// reports false if there is no such branch, whose name is then only what somebody typed.
func (e *Engine) fillInBranch(ctx context.Context, rec *refusal.Record) bool {
	if len(rec.Tables) > 0 {
		return true
	}
	b, err := e.lake.Branch(ctx, rec.Branch)
	ahead := slices.DeleteFunc(b.Heads, func(h lake.Head) bool { return h.Ahead == 0 })
	rec.Authors, rec.Tables = b.Authors, lists.Map(ahead, func(h lake.Head) string { return h.Table })
	return !errors.Is(err, lake.ErrNoBranch)
}
