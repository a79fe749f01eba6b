package view

import (
	"fmt"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// RowCounts are the rows that a change deletes, changes and adds.
type RowCounts struct {
	Deleted, Changed, Added int64
	// Paired reports that a key told changed rows from the others. If not, each is among both the deleted and the added.
	Paired bool
}

// RowsOf counts the rows of some of a report's tables.
func RowsOf(tables ...report.Table) RowCounts {
	c := RowCounts{Paired: true}
	for _, t := range tables {
		var changed int64
		if t.RowsChanged != nil {
			changed = *t.RowsChanged
		} else if t.RowsAdded > 0 && t.RowsRemoved > 0 {
			c.Paired = false
		}
		c.Deleted, c.Changed, c.Added = c.Deleted+t.RowsRemoved-changed, c.Changed+changed, c.Added+t.RowsAdded-changed
	}
	return c
}

// Rows counts the rows of all the changed tables.
func (v *Report) Rows() RowCounts { return RowsOf(v.Changed...) }

// TellsChanged reports whether the count of changed rows says anything.
func (c RowCounts) TellsChanged() bool { return c.Paired || c.Changed > 0 }

func (c RowCounts) String() string {
	if !c.TellsChanged() {
		return fmt.Sprintf("%s deleted, %s added", format.Plural(c.Deleted, "row"), format.Count(c.Added))
	}
	return fmt.Sprintf("%s deleted, %s changed, %s added", format.Plural(c.Deleted, "row"), format.Count(c.Changed), format.Count(c.Added))
}

// Caveat is what must be said beside the counts, if anything.
func (c RowCounts) Caveat() string {
	if c.Paired {
		return ""
	}
	return "An updated row is counted here as one deleted and one added."
}

// RowsRemovedRule is that of the finding whose sample could be taken for deleted rows when they are only changed.
const RowsRemovedRule = "rows_removed"

// SampleCaption says what a finding's sample rows are.
func (f Finding) SampleCaption() string {
	if f.Sample == nil {
		return ""
	}
	shown := int64(len(f.Sample.Rows))
	switch {
	case f.SampleOf == report.Deleted:
		return "Sample: " + format.Plural(shown, "deleted row")
	case f.SampleOf == report.Changed:
		return "Sample: " + format.Plural(shown, "changed row") + ", before the change"
	case f.Rule == RowsRemovedRule:
		return "Sample: " + format.Plural(shown, "deleted or changed row") + ", before the change"
	}
	return "Sample: " + format.Plural(shown, "row") + " behind this finding"
}
