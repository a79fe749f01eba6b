package quarantine

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/ingest/datafile"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// take writes each file that holds a row of a batch again, without those rows.
func (l *load) take(ctx context.Context, db *scan.DB, b batch) error {
	number := 0
	for _, f := range l.files {
		var rest []lake.Unit
		for _, u := range f.rest {
			kept := []lake.Unit{u}
			if b.units[number] {
				files, err := l.rewrite(ctx, db, u, fmt.Sprintf("FROM %s WHERE %s = %d", b.table, scan.UnitColumn, number))
				if err != nil {
					return fmt.Errorf("the rows that stay in %s: %w", l.Name, err)
				}
				kept = lists.Map(files, func(file iceberg.DataFile) lake.Unit { return lake.Unit{Key: file.FilePath(), Data: file} })
				f.rewritten, l.written = true, append(l.written, files...)
			}
			rest = append(rest, kept...)
			number++
		}
		f.rest = rest
	}
	l.moved, l.movedRows = append(l.moved, b), l.movedRows+b.rows
	return nil
}

// rewrite copies a unit's live rows, but for those at the positions that a query gives.
func (l *load) rewrite(ctx context.Context, db *scan.DB, u lake.Unit, going string) ([]iceberg.DataFile, error) {
	rows, err := db.Located(ctx, l.Source(), []lake.Unit{u}, l.Head.Schema.Fields())
	if err != nil {
		return nil, err
	}
	w, err := datafile.NewSuccessor(ctx, l.Table.Table, l.Head.Schema, u.Data)
	if err != nil {
		return nil, err
	}
	return writeRows(ctx, db, w, l.statement("SELECT %s FROM (%s) ANTI JOIN (%s) USING (%s) ORDER BY %[4]s", l.columnList(), rows, going, scan.PositionColumn))
}

// writeRows stores a query's rows. On a failure it leaves no file behind.
func writeRows(ctx context.Context, db *scan.DB, w *datafile.Writer, rows scan.Statement) (files []iceberg.DataFile, err error) {
	err = db.Arrow(ctx, rows, scan.Limit{}, func(batches array.RecordReader) error { return w.WriteAll(ctx, batches) })
	if err == nil {
		files, err = w.Close(ctx)
	}
	if err != nil {
		w.Discard()
	}
	return files, err
}

// successors holds the files that take the place of each rewritten one, by its path.
func (l *load) successors() map[string][]iceberg.DataFile {
	files := map[string][]iceberg.DataFile{}
	for _, f := range l.files {
		if f.rewritten {
			files[f.original.Data.FilePath()] = scan.DataFiles(f.rest)
		}
	}
	return files
}

// amended returns the commits that add a rewritten file, oldest first.
func (l *load) amended() (commits []lake.Commit) {
	files := l.successors()
	for _, commit := range l.Commits {
		if slices.ContainsFunc(commit.NewPaths(), func(path string) bool { return files[path] != nil }) {
			commits = append(commits, commit)
		}
	}
	return commits
}

func (l *load) amendment() lake.Amendment {
	return lake.Amendment{From: l.amended()[0].Snapshot, Files: l.successors()}
}

// removeUnused removes the files that the rounds wrote, but for the last round's if a commit may name them.
func (l *load) removeUnused(sent bool) {
	named := map[string]bool{}
	for _, u := range l.units() {
		named[u.Data.FilePath()] = sent
	}
	for _, file := range l.written {
		if !named[file.FilePath()] {
			_ = l.IO.Remove(file.FilePath()) // One that stays is an orphan, which the table's upkeep removes.
		}
	}
}
