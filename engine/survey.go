package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/support/address"
)

func (e forDoors) Survey(ctx context.Context) (*inside.Survey, error) {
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

	s := &inside.Survey{Personal: e.actorMatters(leases)}
	if s.Basis, err = digestOf(overview.Mains, blocks, ledgerFault != nil); err != nil {
		return nil, err
	}
	shared, err := digestOf(era, leases, leaseFault != nil)
	if err != nil {
		return nil, err
	}
	for _, b := range e.describeBranches(ctx, overview.Branches...) {
		branch := inside.Branch{Name: b.Name, Authors: b.AllAuthors, Updated: b.Updated, Tables: b.ChangedTables, BranchState: b.BranchState, Damaged: overview.Faults[b.Name] != nil}
		var heads []string
		for _, head := range b.Tables {
			heads = append(heads, fmt.Sprint(head.Name, " ", head.HeadSnapshot, " ", head.Ahead))
		}
		if branch.Stamp, err = digestOf(shared, heads, b.Authors, b.Expired, b.PartlyPublishedAs, branch.Damaged, signatures.Of(b.Name)); err != nil {
			return nil, err
		}
		s.Branches = append(s.Branches, branch)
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
