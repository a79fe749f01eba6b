package engine

import (
	"context"
	"slices"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/quarantine"
)

// Quarantined is what a quarantine did. Its JSON is what `wapgate quarantine --format json`
// prints, and docs/quarantine.md describes each field.
type Quarantined = quarantine.Result

// Quarantine moves the added rows that fail a blocking expectation to their tables' side
// tables, on the branch. One publish then lands both. If that would be past a table's `max`,
// or would harm other rows, it moves none, and the result's Refused says why.
//
// After an error, or a kill, making the same call again puts the branch right.
func (e *Engine) Quarantine(ctx context.Context, branch string) (*Quarantined, error) {
	return e.quarantine(ctx, branch, AuditOptions{})
}

func (e *Engine) quarantine(ctx context.Context, branch string, opts AuditOptions) (_ *Quarantined, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	defer e.trimCache(opts)
	job := e.quarantineJob(branch)
	if job.Gates, err = e.policies(); err != nil {
		return nil, err
	}
	cache := e.cache(ctx, auditRequest{AuditOptions: opts, era: e.era(ctx)})
	job.Open = func(ctx context.Context, change *lake.Change) (*reader.Reader, error) {
		return e.readers.OpenForAudit(ctx, change, cache, "duckdb")
	}
	return job.Run(ctx)
}

func (e *Engine) quarantineJob(branch string) quarantine.Job {
	return quarantine.Job{Config: e.cfg, Lake: e.lake, Branch: branch, Actor: e.actor, Now: e.now()}
}

// quarantineInRun tells a run's caller what moved. A refusal is no error: the audit that follows blocks.
func (e *Engine) quarantineInRun(ctx context.Context, branch string, opts RunOptions) error {
	if !opts.Quarantine {
		return nil
	}
	result, err := e.quarantine(ctx, branch, opts.AuditOptions)
	if err != nil {
		return err
	}
	for _, t := range result.Tables {
		opts.Notice(t.String())
	}
	if result.Refused != "" {
		opts.Notice("nothing was set aside: " + result.Refused)
	}
	return nil
}

// adviseQuarantine points to the command in the findings that it may mend.
func adviseQuarantine(cfg *config.Config, a *audit) {
	if a.input.Action == facts.ActionRollback || lake.IsStaged(a.change.Branch) {
		return
	}
	for _, gate := range a.report.Gates {
		for i, f := range gate.Findings {
			ofRows := slices.ContainsFunc(a.input.Expectations.Checks, func(c *facts.Check) bool { return c.Failing > 0 && f.Subject == c.Table+" "+c.Name })
			if gate.Name != "expectations" || f.Kind != KindDeny || !ofRows {
				continue
			}
			rules, _ := cfg.Table(f.Table)
			t := a.input.Tables[f.Table]
			if rules.Quarantine != nil && t.RowsAdded > 0 && (t.RowsRemoved == 0 || len(rules.Key) > 0) {
				gate.Findings[i].Next = "Fix the rows at their source and write the branch again, or set them aside; run `wapgate quarantine` for that."
			}
		}
	}
}
