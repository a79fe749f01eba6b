package engine

import (
	"context"
	"slices"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/quorum"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/signing"
)

// countSignatures applies the branch's approvals and waivers to a report whose
// gates have run, and sets its verdict.
func (e *Engine) countSignatures(ctx context.Context, r *report.Report, change *lake.Change) error {
	return e.count(ctx, r, slices.ContainsFunc(change.Tables, func(t *lake.TableChange) bool {
		return t.Changed() && (len(t.Commits) == 0 || slices.ContainsFunc(t.Commits, func(c lake.Commit) bool { return c.Author == "" }))
	}))
}

// recount brings a counted report up to date with a record that was just stored.
// What the first count said about authors stays in it.
func (e *Engine) recount(ctx context.Context, r *report.Report) error { return e.count(ctx, r, false) }

func (e *Engine) count(ctx context.Context, r *report.Report, unattributed bool) error {
	records, err := e.records(ctx, approvalsFolder(r.Branch))
	if err != nil {
		return err
	}
	if report.Decide(r); len(records) == 0 && r.Verdict == report.Pass {
		return nil // Most audits end here, with no need of anybody's key.
	}
	rules, err := e.rules(ctx)
	if err != nil {
		return err
	}
	if err := e.markSpent(ctx, r, records...); err != nil {
		return err
	}
	rules.Unattributed = unattributed
	rules.Count(r, records)
	return nil
}

func (e *Engine) rules(ctx context.Context) (quorum.Rules, error) {
	roster, err := e.roster(ctx)
	return quorum.Rules{Roster: roster, Now: e.now(), RequireAuthor: e.cfg.RequireAuthor, Owner: func(name string) string {
		table, _ := e.cfg.Table(name)
		return table.Owner
	}}, err
}

// markSpent finds the records whose change has been published since they were
// signed. Without that, a rollback would bring them back to life.
func (e *Engine) markSpent(ctx context.Context, r *report.Report, records ...*quorum.Signed) error {
	var open []*quorum.Signed
	for _, s := range records {
		if s.Problem == nil && s.Bundle.Audit() != nil && s.Bundle.Audit().ChangeDigest == r.ChangeDigest {
			open = append(open, s)
		}
	}
	if len(open) == 0 {
		return nil
	}
	log, err := e.ledger(ctx)
	if err != nil {
		return err
	}
	for _, table := range r.Tables {
		if !table.Changed {
			continue
		}
		for block, err := range log.History(ctx, table.Name) {
			if err != nil {
				return err
			}
			since := func(s *quorum.Signed) bool { return block.Number > s.Bundle.Audit().Ledger }
			if !slices.ContainsFunc(open, since) {
				break
			}
			for _, s := range open {
				if since(s) && block.ChangeDigest == r.ChangeDigest {
					s.SpentBy = block.Number
				}
			}
		}
	}
	return nil
}

// signedAudit names a report for a signature.
func (e *Engine) signedAudit(ctx context.Context, r *report.Report) (signing.Audit, error) {
	log, err := e.ledger(ctx)
	if err != nil {
		return signing.Audit{}, err
	}
	size, err := log.Size(ctx)
	return signing.Audit{Branch: r.Branch, Digest: r.Digest, ChangeDigest: r.ChangeDigest, Ledger: size}, err
}
