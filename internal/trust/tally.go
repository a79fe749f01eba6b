package trust

import (
	"context"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/quorum"
	"github.com/wapgate/wapgate/signing"
)

// Tally is the signatures on one audit.
type Tally struct {
	Clerk
	// Report is the audit, whose gates have run. Counting changes it.
	Report *report.Report
	// Change identifies the change to other versions' signatures. Most audits never ask.
	Change func() (quorum.Change, error)
}

// Count applies the branch's approvals and waivers to the report, and sets its verdict.
func (t Tally) Count(ctx context.Context, change *lake.Change) error {
	return t.count(ctx, slices.ContainsFunc(change.Tables, lacksAuthor))
}

func lacksAuthor(t *lake.TableChange) bool {
	anonymous := func(c lake.Commit) bool { return c.Author == "" }
	return t.Changed() && (len(t.Commits) == 0 || slices.ContainsFunc(t.Commits, anonymous))
}

// Add stores an approval or a waiver, counts it, and returns where it lies.
func (t Tally) Add(ctx context.Context, signed *quorum.Signed) (string, error) {
	path, err := t.put(ctx, approvalsFolder(t.Report.Branch), signed)
	if err != nil {
		return "", err
	}
	// What the first count said about authors stays in the report.
	if err := t.count(ctx, false); err != nil {
		return "", fmt.Errorf("%s %s is stored, but counting it failed: %w", kindOf(signed.Bundle), signed.ID, err)
	}
	return path, nil
}

func (t Tally) count(ctx context.Context, unattributed bool) error {
	records, err := t.read(ctx, approvalsFolder(t.Report.Branch))
	if err != nil {
		return err
	}
	report.Decide(t.Report)
	if len(records) == 0 && t.Report.Verdict == report.Pass {
		return nil // Most audits end here, with no need of anybody's key.
	}
	rules, err := t.Rules(ctx, records...)
	if err != nil {
		return err
	}
	rules.Unattributed = unattributed
	rules.Count(t.Report, records)
	return nil
}

// Rules returns the rules to judge some records by, having marked those that are spent.
func (t Tally) Rules(ctx context.Context, records ...*quorum.Signed) (quorum.Rules, error) {
	roster, err := t.Roster(ctx)
	if err != nil {
		return quorum.Rules{}, err
	}
	change, err := t.Change()
	if err != nil {
		return quorum.Rules{}, err
	}
	rules := quorum.Rules{Roster: roster, Now: t.Now(), Change: change, RequireAuthor: t.Config.RequireAuthor, Owner: func(name string) string {
		table, _ := t.Config.Table(name)
		return table.Owner
	}}
	return rules, t.markSpent(ctx, rules, records)
}

// markSpent finds the records whose change has been published since they were
// signed. Without that, a rollback would bring them back to life.
func (t Tally) markSpent(ctx context.Context, rules quorum.Rules, records []*quorum.Signed) error {
	r := t.Report
	var open []*quorum.Signed
	for _, s := range records {
		if s.Problem == nil && s.Bundle.Audit() != nil && rules.Concerns(r, s) {
			open = append(open, s)
		}
	}
	if len(open) == 0 {
		return nil
	}
	for _, table := range r.Tables {
		if !table.Changed {
			continue
		}
		for block, err := range t.Ledger.History(ctx, table.Name) {
			if err != nil {
				return err
			}
			since := func(s *quorum.Signed) bool { return block.Number > s.Bundle.Audit().Ledger }
			if !slices.ContainsFunc(open, since) {
				break
			}
			for _, s := range open {
				if since(s) && (block.ChangeDigest == r.ChangeDigest || block.ChangeDigest == s.Bundle.Audit().ChangeDigest) {
					s.SpentBy = block.Number
				}
			}
		}
	}
	return nil
}

// Subject names the audit for a signature.
func (t Tally) Subject(ctx context.Context) (signing.Audit, error) {
	change, err := t.Change()
	if err != nil {
		return signing.Audit{}, err
	}
	size, err := t.Ledger.Size(ctx)
	return signing.Audit{
		Branch: t.Report.Branch, Digest: t.Report.Digest, ChangeDigest: t.Report.ChangeDigest, Ledger: size,
		Auditor: change.Auditor, DataDigest: change.DataDigest, CommitsDigest: change.CommitsDigest,
	}, err
}
