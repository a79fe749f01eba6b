package view

import (
	"cmp"
	"fmt"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// SetAside is the rows that the branch keeps out of one table.
type SetAside struct {
	Sentence string
	Reasons  []Figure
}

// Figure is a name with a figure, as text.
type Figure struct{ Name, Text string }

func (v *Report) addSetAside() {
	for _, t := range v.Report.SetAside {
		aside := SetAside{Sentence: fmt.Sprintf("%s of %s for %s set aside in %s", format.Count(t.Rows), format.Plural(t.Brought, "row"), t.Table, t.SideTable)}
		for _, r := range t.Reasons {
			aside.Reasons = append(aside.Reasons, Figure{cmp.Or(r.Check, "no check named"), format.Count(r.Rows)})
		}
		v.SetAside, v.RowsSetAside = append(v.SetAside, aside), v.RowsSetAside+t.Rows
	}
	for _, k := range v.Report.KPIs {
		if k.SetAside != nil {
			v.Forgone = append(v.Forgone, Figure{cmp.Or(k.Title, k.Name), forgoneText(k, *k.SetAside)})
		}
	}
}

func forgoneText(k report.KPI, f report.Forgone) string {
	switch {
	case f.Withheld:
		return format.Withheld
	case Cell(f.Delta) == "0":
		return "nothing"
	case f.DeltaPct == nil:
		return format.Absolute(k.Format, k.Currency, f.Delta)
	}
	return format.Absolute(k.Format, k.Currency, f.Delta) + " (" + format.Relative(f.DeltaPct, nil) + ")"
}

// setAsideSentence follows a verdict that would otherwise read as if the whole load had passed.
func (v *Report) setAsideSentence() string {
	switch v.RowsSetAside {
	case 0:
		return ""
	case 1:
		return " 1 row is set aside."
	}
	return " " + format.Plural(v.RowsSetAside, "row") + " are set aside."
}
