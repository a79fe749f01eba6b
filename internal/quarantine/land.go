package quarantine

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

// A move reaches the side table first, and its source only after that. So at every moment some
// table's branch holds each row. In between both do: an audit refuses that, and repair undoes it.

// landing is a move whose files are written.
type landing struct {
	*load
	move lake.RowMove
	// write is the side table's commit, whose files were stored for side.
	write lake.Write
	side  side
}

// planner returns a move's commit to one of its tables, or none if that has landed.
type planner func(context.Context, landing) ([]table.TableCommit, error)

// land commits the moves.
func (s *sorting) land(ctx context.Context) error {
	var landings []landing
	defer func() {
		if s.sent {
			return
		}
		for _, m := range landings {
			m.side.discard(ctx, m.write)
		}
	}()
	for _, l := range s.losing() {
		m, err := s.prepare(ctx, l)
		if err != nil {
			return err
		}
		landings = append(landings, m)
	}
	steps := [][]planner{{s.toSide}, {s.fromSource}}
	// A REST server may apply only a part of a transaction.
	if _, ok := catalogs.Transactional(s.Lake.Catalog()); ok && s.Lake.Catalog().CatalogType() != catalog.REST {
		steps = [][]planner{{s.toSide, s.fromSource}}
	}
	for _, planners := range steps {
		if err := s.Lake.MoveBranches(ctx, func() ([]table.TableCommit, error) { return s.plan(ctx, landings, planners) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *sorting) plan(ctx context.Context, landings []landing, planners []planner) (all []table.TableCommit, _ error) {
	for _, plan := range planners {
		for _, m := range landings {
			commits, err := plan(ctx, m)
			if err != nil {
				return nil, err
			}
			all = append(all, commits...)
		}
	}
	s.sent = true
	return all, nil
}

// prepare stores a load's moved rows in its side table, which it reserves if need be.
func (s *sorting) prepare(ctx context.Context, l *load) (m landing, _ error) {
	name := l.rules.Quarantine.Table
	m = landing{load: l, move: l.NewMove(name, l.movedRows, l.amended())}
	const oldestFormat = 2
	tbl, err := s.Lake.LoadOrReserve(ctx, name, s.Branch, max(l.Table.Table.Metadata().Version(), oldestFormat))
	if err != nil {
		return m, err
	}
	if m.side, err = openSide(ctx, name, tbl, s.Branch); err != nil {
		return m, overtakenIfConflict(err)
	}
	now, err := scan.Constant(iceberg.Timestamp(s.Now.UnixMicro()), iceberg.PrimitiveTypes.TimestampTz)
	if err != nil {
		return m, err
	}
	rows := l.statement("SELECT %s, %s AS %s, %s AS %s, %s AS %s FROM (%s)", l.columnList(),
		reasonsColumn, lake.ColumnReasons, sql.Literal(s.Branch), lake.ColumnBranch, now, lake.ColumnTime, l.movedQuery())
	if m.write, err = m.side.store(ctx, s.reader.DB, rows, slices.Concat(l.Head.Schema.Fields(), ownColumns)); err != nil {
		return m, err
	}
	m.write.Author, m.write.Summary = cmp.Or(s.Actor, l.Commits[len(l.Commits)-1].Author), map[string]string{}
	return m, lake.SetMoves(m.write.Summary, m.move)
}

// overtakenIfConflict is for a table that resolved a moment ago. Repair may mend what has happened to it since.
func overtakenIfConflict(err error) error {
	if lake.IsConflict(err) {
		return errOvertaken
	}
	return err
}

func (s *sorting) toSide(ctx context.Context, m landing) ([]table.TableCommit, error) {
	tbl, err := s.Lake.LoadOrReserve(ctx, m.move.To, s.Branch, m.side.table.Metadata().Version())
	if err != nil || m.move.PartsOn(tbl.Metadata(), s.Branch) > 0 {
		return nil, err
	}
	now, err := openSide(ctx, m.move.To, tbl, s.Branch)
	if err != nil {
		return nil, overtakenIfConflict(err)
	}
	if !now.takes(m.write, m.side) {
		return nil, errOvertaken
	}
	commit, err := now.Commit(ctx, m.write)
	return []table.TableCommit{commit}, err
}

// fromSource amends the branch as it is now. It may have gained commits, as long as they left the rewritten files alone.
func (s *sorting) fromSource(ctx context.Context, m landing) ([]table.TableCommit, error) {
	tbl, err := s.Lake.LoadOn(ctx, m.Name, s.Branch)
	if err != nil || m.move.PartsOn(tbl.Metadata(), s.Branch) > 0 {
		return nil, err
	}
	now, err := s.Lake.ResolveTable(ctx, m.Name, tbl, s.Branch)
	if err != nil {
		return nil, err
	}
	if !m.standsIn(now) {
		return nil, errOvertaken
	}
	amendment, marked := m.amendment(), m.amended()
	amendment.Summary = func(original lake.Commit, summary iceberg.Properties) error {
		moves, err := original.Moves()
		if err != nil || !slices.ContainsFunc(marked, func(c lake.Commit) bool { return c.Snapshot == original.Snapshot }) {
			return err
		}
		return lake.SetMoves(summary, append(moves, m.move)...)
	}
	return s.amend(ctx, m.Name, tbl, amendment)
}

// standsIn reports that a later reading of the branch has the commits that were sorted, and the rewritten files as they were.
func (l *load) standsIn(now *lake.TableChange) bool {
	sameCommit := func(a, b lake.Commit) bool { return a.Snapshot == b.Snapshot }
	if now.UUID != l.UUID || len(now.Commits) < len(l.Commits) || !slices.EqualFunc(now.Commits[:len(l.Commits)], l.Commits, sameCommit) {
		return false
	}
	var rewritten []lake.Unit
	for _, f := range l.files {
		if f.rewritten {
			rewritten = append(rewritten, f.original)
		}
	}
	return len(lake.Without(rewritten, now.Added)) == 0
}

func (j Job) amend(ctx context.Context, name string, tbl *table.Table, a lake.Amendment) ([]table.TableCommit, error) {
	amended, err := lake.Amend(ctx, name, tbl, j.Branch, a)
	if err != nil {
		return nil, err
	}
	commit, err := amended.Commit(ctx)
	return []table.TableCommit{commit}, err
}

// discard removes the files of a write that was never sent, as far as it can.
func (s side) discard(ctx context.Context, write lake.Write) {
	if fs, err := s.table.FS(ctx); err == nil {
		for _, file := range write.Add {
			_ = fs.Remove(file.FilePath()) // One that stays is an orphan, which the table's upkeep removes.
		}
	}
}
