package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/support/address"
)

// Survey lists the branches for a caller that keeps verdicts, and must know when to drop one. While an
// Engine's Basis and a branch's Stamp stay the same, only these can change the branch's verdict: the clock,
// a table that the config doesn't govern, and whatever a check or Cube answers.
type Survey struct {
	// Branches are sorted by name.
	Branches []SurveyedBranch
	// Basis changes with main on any governed table, and with the ledger.
	Basis string
	// Personal reports that this actor's verdicts may differ from those of others.
	Personal bool
}

// SurveyedBranch is a branch in a [Survey].
type SurveyedBranch struct {
	Branch
	// Stamp changes with the branch's commits, authors and signatures, with the leases, and at an erasure.
	Stamp string
	// Damaged reports that a table's metadata of the branch can't be read. An audit says why.
	Damaged bool
}

// Survey reads no manifest and no data, and writes nothing.
func (e *Engine) Survey(ctx context.Context) (*Survey, error) {
	era, err := e.state.Ledger.Era(ctx)
	if err != nil {
		return nil, err
	}
	signatures, err := e.clerk().ListSignatures(ctx)
	if err != nil {
		return nil, err
	}
	overview, err := e.lake.Overview(ctx)
	if err != nil {
		return nil, err
	}
	// What fails here fails the audits that rest on it, which then give the cause.
	leases, leaseFault := e.clerk().LeaseFacts(ctx)
	blocks, ledgerFault := e.state.Ledger.Size(ctx)

	s := &Survey{Personal: e.actorMatters(leases)}
	if s.Basis, err = digestOf(overview.Mains, blocks, ledgerFault != nil); err != nil {
		return nil, err
	}
	shared, err := digestOf(era, leases, leaseFault != nil)
	if err != nil {
		return nil, err
	}
	for _, b := range e.describeBranches(ctx, overview.Branches...) {
		damaged := overview.Faults[b.Name] != nil
		var heads []string
		for _, head := range b.Tables {
			heads = append(heads, fmt.Sprint(head.Name, " ", head.HeadSnapshot, " ", head.Ahead))
		}
		stamp, err := digestOf(shared, heads, b.Authors, b.Expired, b.PartlyPublishedAs, damaged, signatures.Of(b.Name))
		if err != nil {
			return nil, err
		}
		s.Branches = append(s.Branches, SurveyedBranch{b, stamp, damaged})
	}
	return s, ctx.Err()
}

// actorMatters errs towards yes, which only costs audits. The built-in gates ask only for the actor's leases.
func (e *Engine) actorMatters(leases []facts.Lease) bool {
	if slices.ContainsFunc(leases, func(l facts.Lease) bool { return address.Same(l.To, e.actor) }) {
		return true
	}
	gates, err := e.policies()
	return err == nil && gates.MentionsActor() || len(e.opts.Checks) > 0
}
