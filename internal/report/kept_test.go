package report

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestEveryFieldIsKeptOrRemoved(t *testing.T) {
	met := map[string]bool{}
	var check func(reflect.Type)
	check = func(part reflect.Type) {
		switch kind := part.Kind(); {
		case kind == reflect.Pointer, kind == reflect.Slice:
			check(part.Elem())
		case kind == reflect.Map, kind == reflect.Interface:
			t.Errorf("%s is kept, and nothing lists what it may hold", part)
		case isPart(part):
			for field := range part.Fields() {
				name, kept := part.Name()+"."+field.Name, isKept(part, field.Name)
				if _, removed := removedFields[name]; kept == removed {
					t.Errorf("%s must be in one list of kept_fields.go: removedFields if it could ever hold a cell, and else keptFields", name)
				}
				met[name] = true
				if kept {
					check(field.Type)
				}
			}
		}
	}
	check(reflect.TypeFor[Report]())

	for part, fields := range keptFields {
		for field := range strings.FieldsSeq(fields) {
			if !met[part+"."+field] {
				t.Errorf("keptFields has %s.%s, which no kept record does", part, field)
			}
		}
	}
	for name := range removedFields {
		if !met[name] {
			t.Errorf("removedFields has %s, which is no field of a kept part", name)
		}
	}
}

func TestAKeptRecordHoldsNoCellAndLeavesItsReportAlone(t *testing.T) {
	const cell = "marked"
	rows := &Sample{Columns: []string{"name"}, Rows: [][]*string{{new(cell)}}}
	ofCells := Move{Baseline: new(cell), Branch: new(cell), Delta: new(cell), DeltaPct: new("-12.5")}
	total := Move{Baseline: new("100"), Branch: new("90"), Delta: new("-10"), DeltaPct: new("-10"), Standing: Past}
	segments := []Segment{{By: "name", Value: new(cell), Move: ofCells}}
	r := &Report{
		Version: Version, Verdict: Pass, Tables: []Table{{Name: "crm.people", RowsRemoved: 1}},
		KPIs: []KPI{
			{Name: "spend", Move: total, Segments: segments, Periods: []Period{{Start: cell}}, Drivers: &Drivers{Rows: rows}},
			{Name: "top", Move: ofCells, SetAside: &Forgone{Delta: new(cell)}},
		},
		Gates: []Gate{
			{Name: "own", Findings: []Finding{
				{ID: "1", Rule: "max_change", KPI: "spend", Subject: "spend", Message: "spend moves from 100 to 90.", Sample: rows},
				{ID: cell, Rule: "max_change", KPI: "top", Subject: "top", Message: cell},
				{ID: "3", Rule: "new_segment", KPI: "spend", Subject: cell, Message: cell, Magnitude: new("7"), Role: "finance", SignedBy: []string{"cfo"}},
			}},
			{Name: "users", Findings: []Finding{{
				ID: cell, Kind: KindWarn, Rule: cell, Subject: cell, Table: cell, KPI: cell, Message: cell, Next: cell, Magnitude: new(cell), Role: cell,
				Place: &Place{File: cell}, Sample: rows, DeletedSample: rows, Chart: &Chart{Title: cell},
			}}},
		},
		Approvals: []Approval{{Signer: "cfo", Reason: "a request", Counts: true}, {Signer: "coo", Reason: cell, Why: cell}},
		Warnings:  []string{cell}, Notes: []string{cell}, Scan: Scan{FullScans: []FullScan{{Reason: cell}}},
	}
	wording := map[string]Wording{"max_change": CellFree, "new_segment": BuiltIn}
	before, _ := json.Marshal(r)
	kept := Kept(r, Vocabulary{Wording: func(_ string, f *Finding) Wording { return wording[f.Rule] }, Roles: []string{"finance"}, Blended: []string{"spend"}})

	if text, _ := json.Marshal(kept); strings.Contains(string(text), cell) {
		t.Errorf("a cell is kept: %s", text)
	}
	if after, _ := json.Marshal(r); string(after) != string(before) {
		t.Errorf("the report became %s", after)
	}
	wantFindings := []Finding{
		{ID: "1", Rule: "max_change", KPI: "spend", Subject: "spend", Message: "spend moves from 100 to 90."},
		{Rule: "max_change", KPI: "top", Subject: "top", Message: "top moved past its limit. The details were erased."},
		{
			ID: "3", Rule: "new_segment", KPI: "spend", Message: "spend had a new segment. The details were erased.",
			Magnitude: new("7"), Role: "finance", SignedBy: []string{"cfo"},
		},
	}
	if !reflect.DeepEqual(kept.Gates[0].Findings, wantFindings) {
		t.Errorf("the findings are %+v", kept.Gates[0].Findings)
	}
	if !reflect.DeepEqual(kept.KPIs[0].Move, total) || !kept.KPIs[1].Erased || *kept.KPIs[1].DeltaPct != "-12.5" || kept.Approvals[0].Reason != "a request" {
		t.Errorf("the KPIs are %+v, and the approvals %+v", kept.KPIs, kept.Approvals)
	}
	if want := strings.Fields("charts drivers figures messages notes periods samples segments"); !kept.Erased || !slices.Equal(kept.Removed, want) {
		t.Errorf("it says that %v were removed", kept.Removed)
	}
}
