package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/publish"
)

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
