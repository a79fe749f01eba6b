package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

func changed(change *lake.Change) []*lake.TableChange {
	return slices.DeleteFunc(slices.Clone(change.Tables), func(tc *lake.TableChange) bool { return !tc.Changed() })
}

// checkTables refuses, before the cost of an audit, what no verdict could allow.
func (p *publishing) checkTables(ctx context.Context, change *lake.Change) error {
	for _, tc := range change.Tables {
		if was, ok := p.uuids[tc.Name]; ok && was != tc.UUID {
			return &lake.ConflictError{Table: tc.Name, Reason: fmt.Sprintf(
				"the table was dropped and created again during the publish: its UUID was %s, and is %s. Nothing was published", was, tc.UUID)}
		}
		if tc.Changed() {
			p.uuids[tc.Name] = tc.UUID
		}
	}
	var names []string
	for _, tc := range changed(change) {
		names = append(names, tc.Name)
		if err := p.history.CheckTable(ctx, tc); err != nil {
			return err
		}
		if tc.NeedsRebase() && !p.opts.Rebase {
			// The rest of a partial landing is rebased unasked: half a publish is the greater harm.
			_, owed, err := p.history.PartialLanding(ctx, change)
			if err != nil {
				return err
			}
			p.opts.Rebase = slices.Contains(owed, tc.Name)
			if !p.opts.Rebase {
				_, conflict := tc.PublishCommit()
				return conflict
			}
		}
	}
	return publish.CheckAtomic(p.lake.Catalog(), names, p.opts.NonAtomic)
}

// expecting returns the audit's options, less the expected tables that have landed already.
func (p *publishing) expecting(landed []string) AuditOptions {
	opts := p.opts.AuditOptions
	opts.ExpectTables = slices.DeleteFunc(slices.Clone(opts.ExpectTables), func(expected string) bool {
		return slices.ContainsFunc(landed, func(name string) bool { return strings.EqualFold(name, expected) })
	})
	return opts
}

// repeat answers for a change that changes nothing: with the block and report
// of its earlier publish, if there was one.
func (p *publishing) repeat(ctx context.Context, change *lake.Change, era ledger.Era) (*Report, error) {
	// Another run may have landed this branch just now, and not sealed it yet.
	if err := p.settle(ctx); err != nil {
		return nil, err
	}
	block, landed, err := p.history.LastPublish(ctx, change)
	if err != nil {
		return nil, err
	}
	if block != nil {
		if err := p.publisher.Recheck(ctx, block); err != nil {
			return nil, err
		}
	}
	opts := p.expecting(landed)
	r := p.history.StoredReport(ctx, block)
	if r == nil || len(opts.ExpectTables) > 0 {
		a, err := p.auditChange(ctx, change, auditRequest{AuditOptions: opts, era: era, publishing: true})
		if err != nil {
			p.trail.measuring = true
			return nil, err
		}
		r = a.report
	}
	p.trail.report = r
	conditions := p.opts
	if block != nil && block.Digest == conditions.Digest {
		conditions.Digest = "" // The block proves it, even if its report has been erased.
	}
	if block != nil && conditions.seen != nil && block.ChangeDigest == conditions.seen.ChangeDigest {
		conditions.Digest, conditions.seen = "", nil
	}
	if err := conditions.admit(r); err != nil {
		return nil, err
	}
	if block != nil && r.Verdict == Pass {
		r.Block, r.Undoes = &block.Number, block.Undoes
		r.Notes = append(r.Notes, fmt.Sprintf("The branch was already published, as block %d. Nothing moved this time.", block.Number))
		if undo, err := p.history.RollbackOf(ctx, block, block.Tables[0].Name); err != nil {
			return nil, err
		} else if undo != nil {
			r.Warnings = append(r.Warnings, fmt.Sprintf("Block %d rolled that publish back. To restore it, run `wapgate rollback %[1]d`.", undo.Number))
		}
		if p.opts.Erasure && !block.Erasure {
			return nil, option.Errorf("%s was already published, as block %d, without %s, so nothing was erased. "+
				"Publish any further change to its tables with %[3]s to give up their older tags, and what their reports quote", p.history.Branch, block.Number, option.Erasure)
		}
		if p.opts.Erasure {
			// The run that landed it may have died before it got to this.
			p.noteErasedRows(ctx, r, block)
			if err := p.warnLeftAside(ctx, r, change, block); err != nil {
				return nil, err
			}
		}
	} else if p.opts.Erasure && r.Verdict == Pass {
		r.Warnings = append(r.Warnings, "Nothing was erased, since the branch changes nothing. If an earlier publish deleted the rows, "+
			"a rollback can still restore them: publish any further change to their tables with --erasure.")
	}
	return r, nil
}
