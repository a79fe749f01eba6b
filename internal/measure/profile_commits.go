package measure

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/profile"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// CommitProfiles profiles the files that each of some commits added, by its snapshot: those
// of main, whose parents must not have expired, and then the branch's own.
func (s *Session) CommitProfiles(ctx context.Context, req ProfileRequest, main []int64) (profile.Periods, error) {
	p, err := s.profiler(ctx, req)
	if err != nil {
		return nil, err
	}
	t := p.table
	commits, err := p.ofMainCommits(ctx, main)
	if err != nil {
		return nil, fmt.Errorf("the profile of %s: %w", req.Table, err)
	}
	for _, c := range t.Commits {
		if commits[profile.Period(c.Snapshot)], err = p.ofNewFiles(ctx, c.Added, c.Removed); err != nil {
			return nil, fmt.Errorf("the profile of %s: %w", req.Table, err)
		}
	}
	p.ix.use(sideKey(t.Head), true)
	p.store(sideKey(t.Head), commits)
	return commits, nil
}

func (p *profiler) ofMainCommits(ctx context.Context, main []int64) (profile.Periods, error) {
	t := p.table
	known, _, _ := p.nearest(ctx)
	isOld := func(id int64) bool { return p.Erasure != nil && lake.IsAncestor(t.Table.Metadata(), id, *p.Erasure) }
	// The commits from before an erasure share their stand-ins, so they are profiled all together or not at all.
	oldAreKnown := !slices.ContainsFunc(main, func(id int64) bool { return known[profile.Period(id)] == nil && isOld(id) })
	commits, fresh := profile.Periods{}, false
	var old []*profile.Profile
	for _, id := range main {
		if cached := known[profile.Period(id)]; cached != nil && (oldAreKnown || !isOld(id)) {
			commits[profile.Period(id)] = cached
			continue
		}
		snapshot := t.Table.SnapshotByID(id)
		change, err := t.Between(ctx, t.ParentOf(snapshot), snapshot)
		if err != nil {
			return nil, err
		}
		added, err := p.ofNewFiles(ctx, change.Added, change.Removed)
		if err != nil {
			return nil, err
		}
		commits[profile.Period(id)], fresh = added, true
		if isOld(id) {
			old = append(old, added)
		}
	}
	erased, err := p.goneAfterErasure(ctx, profile.ListedIn(old))
	if err != nil {
		return nil, err
	}
	profile.Erase(old, erased)
	if fresh {
		p.store(sideKey(t.Base), maps.Clone(commits))
	}
	return commits, nil
}

// ofNewFiles leaves out the files that only got new deletes.
func (p *profiler) ofNewFiles(ctx context.Context, added, removed []lake.Unit) (*profile.Profile, error) {
	src := profileSource{profiler: p, units: lake.OnlyIn(added, removed)}
	all, err := src.slices(ctx)
	if err != nil {
		return nil, err
	}
	periods, err := src.profile(ctx, all, profile.Older, false)
	return profile.Sum(periods[0]), err
}

// goneAfterErasure returns those of some values that their columns no longer had once the erasure had landed.
// Nothing records whom it was for, and an earlier commit may have deleted some of their rows, so any of these may be theirs.
func (p *profiler) goneAfterErasure(ctx context.Context, values []profile.Listed) ([]profile.Listed, error) {
	if len(values) == 0 {
		return nil, nil
	}
	after, err := p.table.Between(ctx, nil, p.table.Table.SnapshotByID(*p.Erasure))
	if err != nil {
		return nil, err
	}
	src := profileSource{profiler: p, units: after.Added}
	for _, batch := range src.batches() {
		found := map[profile.Listed]bool{}
		selected, around := p.searchSQL(values)
		err := src.query(ctx, batch, p.fields(), selected, around, func(row scan.Row) error {
			found[values[row.Int(0)]] = true
			return nil
		})
		if err != nil {
			return nil, err
		}
		if values = slices.DeleteFunc(values, func(v profile.Listed) bool { return found[v] }); len(values) == 0 {
			break
		}
	}
	return values, nil
}

// searchSQL is as sampleSQL, for the places of those of some values that a row has. Hashes let one pass compare columns of all types.
func (p *profiler) searchSQL(values []profile.Listed) (selected, around string) {
	columns := slices.Compact(lists.Map(values, func(v profile.Listed) int { return v.Column }))
	cells := lists.Map(columns, func(i int) string {
		c := p.Columns[i]
		return fmt.Sprintf("{'col': %d, 'h': hash(%s)}", i, listedAs(c.Kind, p.cell(c)))
	})
	wanted := make([]string, len(values))
	for i, v := range values {
		wanted[i] = fmt.Sprintf("(%d, %d, hash(%s))", i, v.Column, listedAs(p.Columns[v.Column].Kind, sql.Literal(v.Value)))
	}
	return "unnest([" + strings.Join(cells, ", ") + "]) AS cell",
		"SELECT DISTINCT CAST(place AS BIGINT) FROM r JOIN (VALUES " + strings.Join(wanted, ", ") + ") AS w(place, col, h) ON r.cell.col = w.col AND r.cell.h = w.h"
}
