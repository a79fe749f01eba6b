// Package backtest turns a lake's past into changes that can be audited again,
// and sums up what the audits found.
package backtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/support/suggest"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// errGone is wrapped by the error for a step whose snapshots the lake no longer has.
var errGone = errors.New("its snapshots are gone")

// Step is one past change of main.
type Step struct {
	// Name is "block 12" or "snapshot 4711".
	Name   string
	Time   time.Time
	Branch string
	Tables []ledger.SealedTable
}

// History is the governed tables as they are now, with the snapshots that they still keep.
type History struct {
	lake   *lake.Lake
	tables map[string]*table.Table
}

// openHistory loads the governed tables.
func openHistory(ctx context.Context, l *lake.Lake) (*History, error) {
	names, err := l.Names(ctx)
	if err != nil {
		return nil, err
	}
	h := &History{lake: l, tables: map[string]*table.Table{}}
	for _, name := range names {
		switch tbl, err := l.Load(ctx, name); {
		case err == nil:
			h.tables[name] = tbl
		case !l.Excuses(name, err):
			return nil, err
		}
	}
	return h, nil
}

// Tables lists the governed tables.
func (h *History) Tables() []string { return slices.Sorted(maps.Keys(h.tables)) }

// choose returns the tables that were asked for, or all if none was.
func (h *History) choose(asked []string) ([]string, error) {
	for _, name := range asked {
		if h.tables[name] == nil {
			return nil, fmt.Errorf("the config governs no table %q; did you mean %q?", name, suggest.Nearest(name, h.Tables()))
		}
	}
	if len(asked) == 0 {
		return h.Tables(), nil
	}
	return slices.Compact(slices.Sorted(slices.Values(asked))), nil
}

// hasPast reports whether main keeps a commit of a table that follows one with rows.
func (h *History) hasPast(name string) bool {
	snapshots := lineage(h.tables[name])
	hasRows := func(s table.Snapshot) bool { return s.Summary == nil || s.Summary.Properties["total-records"] != "0" }
	return len(snapshots) > 1 && slices.ContainsFunc(snapshots[:len(snapshots)-1], hasRows)
}

// lastPublishes returns the last n publishes that changed one of the tables, oldest first.
func lastPublishes(ctx context.Context, book *ledger.Ledger, tables []string, n int) ([]Step, error) {
	var steps []Step
	for b, err := range book.Blocks(ctx) {
		if err != nil {
			return nil, err
		}
		if b.Kind == ledger.Publish && slices.ContainsFunc(tables, func(name string) bool { return b.Table(name) != nil }) {
			steps = append(steps, Step{Name: fmt.Sprint("block ", b.Number), Time: b.Time.UTC(), Branch: b.Branch, Tables: b.Tables})
		}
		if len(steps) == n {
			break
		}
	}
	slices.Reverse(steps)
	return steps, nil
}

// Snapshots returns the last n commits on main of the tables, oldest first.
func (h *History) Snapshots(tables []string, n int) []Step {
	var steps []Step
	for _, name := range tables {
		tbl := h.tables[name]
		for _, s := range lineage(tbl) {
			steps = append(steps, Step{
				Name: "snapshot " + strconv.FormatInt(s.SnapshotID, 10), Time: time.UnixMilli(s.TimestampMs).UTC(), Branch: table.MainBranch,
				Tables: []ledger.SealedTable{{Name: name, UUID: tbl.Metadata().TableUUID().String(), Before: s.ParentSnapshotID, After: &s.SnapshotID}},
			})
		}
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return cmp.Compare(a.Time.UnixMilli(), b.Time.UnixMilli()) })
	return steps[max(len(steps)-n, 0):]
}

// lineage returns what is left of main's ancestry, oldest first.
func lineage(tbl *table.Table) []table.Snapshot {
	if tbl.CurrentSnapshot() == nil {
		return nil
	}
	snapshots, _ := lake.History(tbl, nil, tbl.CurrentSnapshot().SnapshotID)
	return snapshots
}

// Change returns a step as a change, with every other table as main had it
// then. missing names the other tables whose snapshots of that time have
// expired: the audit counts only if it reads none of them.
func (h *History) Change(ctx context.Context, step Step) (change *lake.Change, missing []string, err error) {
	change = &lake.Change{Branch: step.Branch}
	for _, name := range h.Tables() {
		tbl := h.tables[name]
		base, known := asOf(tbl, step.Time)
		head := base
		at := slices.IndexFunc(step.Tables, func(t ledger.SealedTable) bool { return t.Name == name })
		if at >= 0 {
			moved := step.Tables[at]
			base, head = moved.Before, moved.After
			if moved.UUID != tbl.Metadata().TableUUID().String() || expired(tbl, base) || expired(tbl, head) {
				return nil, nil, fmt.Errorf("%w from %s", errGone, name)
			}
		} else if !known {
			missing = append(missing, name)
		}
		tc, err := h.lake.Between(ctx, name, base, head)
		if err != nil {
			return nil, nil, err
		}
		tc.HasBranch = at >= 0
		change.Tables = append(change.Tables, tc)
	}
	return change, missing, nil
}

func expired(tbl *table.Table, id *int64) bool { return id != nil && tbl.SnapshotByID(*id) == nil }

// asOf finds the last commit of main's ancestry that was written by a time.
func asOf(tbl *table.Table, at time.Time) (id *int64, known bool) {
	snapshots := lineage(tbl)
	for _, s := range slices.Backward(snapshots) {
		if s.TimestampMs <= at.UnixMilli() {
			return &s.SnapshotID, true
		}
	}
	// Some engines drop the link to an expired parent, but its sequence number tells.
	return nil, len(snapshots) == 0 || snapshots[0].ParentSnapshotID == nil && snapshots[0].SequenceNumber <= 1
}
