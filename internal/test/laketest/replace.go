package laketest

import (
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

// Replace does CREATE OR REPLACE as Java does: a column keeps the id of its name,
// whatever its new type, and the rows are a snapshot with no parent.
func (t *Table) Replace(columns string, rows ...any) {
	l := t.lake
	l.t.Helper()
	tbl := t.Load()
	fields, err := parseColumns(columns, new(tbl.Metadata().LastColumnID()))
	l.check(err)
	for i, field := range fields {
		if old, found := tbl.Schema().FindFieldByName(field.Name); found {
			fields[i].ID = old.ID
		}
	}
	updates := []table.Update{
		table.NewRemoveSnapshotRefUpdate(table.MainBranch),
		table.NewAddSchemaUpdate(iceberg.NewSchema(0, fields...)), table.NewSetCurrentSchemaUpdate(tablemeta.LastAdded),
	}
	if len(rows) > 0 {
		meta, err := tablemeta.Try(tbl.Metadata(), updates, "")
		l.check(err)
		emptied := table.New(tbl.Identifier(), meta, tbl.MetadataLocation(), tbl.FS, nil)
		w, err := lake.Open(l.t.Context(), t.Name, emptied, table.MainBranch)
		l.check(err)
		s := &session{Lake: l, Workspace: w, ref: t.Main(), stored: emptied, seen: emptied}
		load, err := w.Commit(l.t.Context(), lake.Write{Add: s.dataFiles(s.rows(rows))})
		l.check(err)
		updates = slices.Concat(updates, load.Updates)
	}
	t.Apply(updates...)
}
