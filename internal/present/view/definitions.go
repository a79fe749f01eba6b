package view

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
)

// ChangeList is some changes of definitions, in sentences. More counts those that are left out.
type ChangeList struct {
	Title string
	Lines []string
	More  int
}

// Comparison is today's config against another.
type Comparison struct {
	// Tables has the KPIs on main and, if it changes a table, on the branch.
	Tables  []ComparedKPIs
	Changes ChangeList
	Notes   []string
}

// ComparedKPIs are the KPIs under two configs, on the same rows.
type ComparedKPIs struct {
	Title string
	Rows  []ComparedRow
}

// ComparedRow is one KPI's figures in its units. Remark is empty unless the configs differ on it.
type ComparedRow struct{ Name, Other, Today, Difference, Remark string }

// addDefinitions comes after the gates. It lists no change that a finding or the comparison has.
func (v *Report) addDefinitions(depth Depth) {
	said := map[string]bool{}
	for _, g := range v.Gates {
		for _, f := range g.Findings {
			said[f.Message] = true
		}
	}
	if v.Against != nil {
		v.Comparison = v.comparison(depth)
		if v.Branch == "main" {
			v.Matrix = nil // Main against itself would show a redefined KPI as unmoved.
		}
		for _, c := range v.Against.Changes {
			said[c.Text] = true
		}
	}
	unsaid := slices.DeleteFunc(slices.Clone(v.DefinitionChanges), func(c report.DefinitionChange) bool { return said[c.Text] })
	title := "Definitions changed since "
	if len(unsaid) < len(v.DefinitionChanges) {
		title = "Other definitions changed since "
	}
	v.Definitions = changeList(title+lastCompared(unsaid), unsaid, depth)
}

// redefinitionNotes keeps a reader from taking a redefined KPI's variance for the effect of its redefinition.
func (v *Report) redefinitionNotes() []string {
	if v.Against != nil || !slices.ContainsFunc(v.Report.KPIs, func(k report.KPI) bool { return v.redefines(k.Name) }) {
		return nil
	}
	return []string{"Both figures of a redefined KPI follow its new definition, so its variance leaves out what the redefinition does."}
}

// redefines reports that a KPI's definition is new. Both of its figures are under that one, so their variance doesn't show it.
func (v *Report) redefines(kpi string) bool {
	is := func(c report.DefinitionChange) bool { return c.Redefines(kpi) }
	return slices.ContainsFunc(v.DefinitionChanges, is) || v.Against != nil && slices.ContainsFunc(v.Against.Changes, is)
}

func lastCompared(changes []report.DefinitionChange) string {
	if len(changes) == 0 || slices.ContainsFunc(changes, func(c report.DefinitionChange) bool { return c.Since != changes[0].Since }) {
		return "these tables were last published"
	}
	return fmt.Sprint("block ", changes[0].Since)
}

func changeList(title string, changes []report.DefinitionChange, depth Depth) ChangeList {
	list := ChangeList{Title: title}
	for _, c := range changes {
		if depth == Brief && len(list.Lines) == many {
			list.More++
		} else {
			list.Lines = append(list.Lines, c.Text)
		}
	}
	return list
}

func (v *Report) comparison(depth Depth) *Comparison {
	against := v.Against
	c := &Comparison{Changes: changeList("Definitions changed from "+against.Config, against.Changes, depth), Notes: against.Notes}
	if len(against.Changes) == 0 {
		c.Notes = append([]string{"No KPI, limit or gate differs from " + against.Config + "."}, c.Notes...)
	}
	onMain := ComparedKPIs{Title: "KPIs on main, as " + against.Config + " defines them and as today's config does"}
	onBranch := ComparedKPIs{Title: "The same on the branch"}
	for _, k := range against.KPIs {
		onMain.Rows, onBranch.Rows = append(onMain.Rows, comparedRow(k, k.OnMain)), append(onBranch.Rows, comparedRow(k, k.OnBranch))
	}
	if len(against.KPIs) > 0 {
		c.Tables = []ComparedKPIs{onMain}
		if len(v.Changed) > 0 {
			c.Tables = append(c.Tables, onBranch)
		}
	}
	return c
}

func comparedRow(k report.ComparedKPI, r report.Redefinition) ComparedRow {
	move := report.Move{Baseline: r.Other, Branch: r.Today, Delta: r.Delta, DeltaPct: r.DeltaPct, BaselineWithheld: r.OtherWithheld, BranchWithheld: r.TodayWithheld}
	figures := Row{Move: format.Masked(move), format: k.Format, currency: k.Currency}
	row := ComparedRow{Name: cmp.Or(k.Title, k.Name), Other: figures.Baseline(), Today: figures.Branch(), Difference: figures.Variance()}
	switch k.Status {
	case report.DefinitionAdded:
		row.Other, row.Difference, row.Remark = "-", "-", "added"
	case report.DefinitionRemoved:
		row.Today, row.Difference, row.Remark = "-", "-", "removed"
	case report.DefinitionRenamed:
		row.Remark = "was " + k.RenamedFrom
	case report.DefinitionChanged:
		row.Remark = "redefined"
	}
	return row
}

// definitionsGist tells the reader of a summary that the rules are not those of last time.
func (v *Report) definitionsGist() string {
	if len(v.Definitions.Lines) == 0 {
		return ""
	}
	return " The config has " + format.Plural(int64(len(v.DefinitionChanges)), "changed definition") + "."
}
