package render

import (
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/report"
)

func smallDiff() *report.Diff {
	columns := []string{"id", "change", "note"}
	return &report.Diff{
		ChangedTables: []string{"a.t", "a.u"}, SchemaChanges: []report.ColumnChange{{Table: "a.u", Column: "old", Kind: "renamed", To: "new"}},
		Tables: []report.TableDiff{{
			Name: "a.t", Key: []string{"id"}, RowsRemoved: 1, RowsChanged: 38, Columns: map[string]int64{"note": 38},
			Ignored: []report.IgnoredColumn{{Column: "loaded_at"}},
			Removed: report.Sample{Columns: columns, Rows: [][]*string{{new("1"), new("=1+1"), nil}}}, Added: report.Sample{Columns: columns},
			ChangedRows: []report.ChangedRow{{
				Key: []*string{new("2")}, Columns: []string{"note"},
				Before: []*string{new("2"), new("x"), nil}, After: []*string{new("2"), new("x"), new("")},
			}},
		}},
	}
}

func TestADiffAsText(t *testing.T) {
	const want = `a.t: 1 row deleted, 38 changed, 0 added
  note differs in 38 rows
  Note: Differences in loaded_at are ignored.

Deleted rows
id  change  note
 1  =1+1    NULL
(1 row)

Changed rows
id  note
 2  NULL → ""
(row 1 of 38)

a.u:
  Note: The column old is renamed to new.
`
	var out strings.Builder
	if err := Diff(&out, smallDiff(), Options{}); err != nil || out.String() != want {
		t.Errorf("got %v:\n%s", err, &out)
	}
}

func TestADiffAsCSVThatIsAbandoned(t *testing.T) {
	const want = `_change,changed_columns,id,change,note
deleted,,1,'=1+1,
before,note,2,x,
after,note,2,x,""
error,This file is incomplete: not all of its rows could be read.
`
	var out strings.Builder
	csv := DiffCSV{To: &out}
	err := csv.Write(smallDiff())
	csv.Abandon()
	if err != nil || out.String() != want {
		t.Errorf("got %v:\n%s", err, &out)
	}
}
