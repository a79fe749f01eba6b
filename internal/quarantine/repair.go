package quarantine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/scan"
)

// repair readies the branch's side tables. It changes none that is in order.
func (j Job) repair(ctx context.Context) error {
	for _, name := range j.Config.SideTables() {
		tbl, err := j.Lake.LoadOn(ctx, name, j.Branch)
		if errors.Is(err, catalog.ErrNoSuchTable) {
			continue
		} else if err != nil {
			return err
		}
		own, err := lake.OwnCommits(tbl.Metadata(), j.Branch)
		if err != nil {
			return err
		}
		moves, err := lake.MovesOf(own)
		if err != nil {
			return err
		}
		for _, m := range moves {
			if err := j.undoIfHalfDone(ctx, m); err != nil {
				return err
			}
		}
		if len(own) > 0 {
			if err := j.Lake.MoveBranches(ctx, func() ([]table.TableCommit, error) { return j.rebuildIfOutdated(ctx, name) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// undoIfHalfDone takes a move's rows out of the side table again, if they never left their source.
//
// Whoever began the move may still be at work, or its last request still on its way. So the source's
// commits are first replaced by copies, after which the move can no longer land there.
func (j Job) undoIfHalfDone(ctx context.Context, m lake.RowMove) error {
	// replaced is the commit from which the fence copies. Once the branch starts with another, some fence has landed.
	var replaced *int64
	var pending bool
	fence := func() ([]table.TableCommit, error) {
		tbl, err := j.Lake.LoadOn(ctx, m.From, j.Branch)
		if err != nil {
			return nil, err
		}
		pending = m.Pending(tbl.Metadata(), j.Branch)
		own, err := lake.OwnCommits(tbl.Metadata(), j.Branch)
		if err != nil || !pending || len(own) == 0 {
			return nil, err
		}
		if replaced != nil && *replaced != own[0].Snapshot {
			return nil, nil
		}
		replaced = &own[0].Snapshot
		return j.amend(ctx, m.From, tbl, lake.Amendment{From: *replaced})
	}
	if err := j.Lake.MoveBranches(ctx, fence); err != nil || !pending {
		return err
	}
	return j.Lake.MoveBranches(ctx, func() ([]table.TableCommit, error) { return j.retract(ctx, m) })
}

// retract empties a move's commit to the side table. The commit stays, since it may stage columns.
func (j Job) retract(ctx context.Context, m lake.RowMove) ([]table.TableCommit, error) {
	tbl, err := j.Lake.LoadOn(ctx, m.To, j.Branch)
	if err != nil {
		return nil, err
	}
	own, err := lake.OwnChange(ctx, m.To, tbl, j.Branch)
	if err != nil {
		return nil, err
	}
	for _, commit := range own.Commits {
		if moves, _ := commit.Moves(); !slices.Equal(moves, []lake.RowMove{m}) {
			continue
		}
		a := lake.Amendment{From: commit.Snapshot, Files: map[string][]iceberg.DataFile{}}
		for _, u := range commit.Added {
			a.Files[u.Data.FilePath()] = nil
		}
		a.Summary = func(original lake.Commit, summary iceberg.Properties) error {
			if original.Snapshot != commit.Snapshot {
				return nil
			}
			return lake.SetMoves(summary)
		}
		return j.amend(ctx, m.To, tbl, a)
	}
	return nil, nil
}

// rebuildIfOutdated writes the branch's rows of a side table again on today's main, if another
// branch has meanwhile created the table or its columns. Their field ids are then not this branch's.
func (j Job) rebuildIfOutdated(ctx context.Context, name string) ([]table.TableCommit, error) {
	tbl, err := j.Lake.LoadOn(ctx, name, j.Branch)
	if err != nil {
		return nil, err
	}
	if _, err := j.Lake.ResolveTable(ctx, name, tbl, j.Branch); !lake.IsConflict(err) {
		return nil, err
	}
	own, err := lake.OwnChange(ctx, name, tbl, j.Branch)
	if err != nil || !lake.HoldsOnlyMoves(name, own.Commits) {
		return nil, err
	}
	moves, err := lake.MovesOf(own.Commits)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(moves, func(m lake.RowMove) bool { return m.PartsOn(tbl.Metadata(), table.MainBranch) > 0 }) {
		return nil, nil // Main has those rows already.
	}
	r, err := j.Open(ctx, &lake.Change{Branch: j.Branch, Tables: []*lake.TableChange{own}})
	if err != nil {
		return nil, err
	}
	defer r.Close() //nolint:errcheck // Only a scratch folder is at stake.
	columns := own.Head.Schema.Fields()
	rows, err := r.DB.Relation(ctx, scan.Source{IO: own.IO, Metadata: tbl.Metadata()}, own.Added, columns)
	if err != nil {
		return nil, err
	}
	onMain, err := lake.OpenOnMain(ctx, name, tbl, j.Branch)
	if err != nil {
		return nil, err
	}
	write, err := side{onMain, name, tbl}.store(ctx, r.DB, scan.Statement{SQL: rows, Secret: true}, columns)
	if err != nil {
		return nil, err
	}
	write.Author, write.Summary = cmp.Or(j.Actor, own.Commits[0].Author), map[string]string{}
	if err := lake.SetMoves(write.Summary, moves...); err != nil {
		return nil, err
	}
	commit, err := onMain.Commit(ctx, write)
	return []table.TableCommit{commit}, err
}
