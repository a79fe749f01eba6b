package report

import (
	"reflect"
	"slices"
	"strings"
)

// The parts of a report that an erasure removes, as Report.Removed names them.
const (
	PartSamples  = "samples"
	PartSegments = "segments"
	PartPeriods  = "periods"
	PartDrivers  = "drivers"
	PartCharts   = "charts"
	PartMessages = "messages"
	PartNotes    = "notes"
	PartFigures  = "figures"
)

// keptFields lists, for each type, the only fields that reach a kept record. Kept then
// clears those of them that hold a cell in some reports, such as a finding's Message.
var keptFields = map[string]string{
	"Report": "Version Branch Verdict Digest ChangeDigest Tables KPIs Gates Downstream SetAside Authors Approvals Leases Scan " +
		"DefinitionChanges Block Undoes ExactUndoOf RestoredAuthors Erased Removed",
	"DefinitionChange": "Kind Subject Setting Action Was Now Text Since",
	"Table":            "Name UUID BaseSnapshot HeadSnapshot FastForward Changed RowsAdded RowsRemoved FilesAdded FilesRemoved RowsChanged Place",
	"KPI": "Name Title Move Format Currency Better FirstLoad MaxChange MaxSegmentChange MaxPeriodChange MaxRise MaxFall " +
		"MaxPeriodRise MaxPeriodFall MaxRestatement MinChange Tables Drift SetAside Place Erased",
	"Move":     "Baseline Branch Delta DeltaPct BaselineWithheld BranchWithheld Standing Limit UnderMinChange",
	"Limit":    "Kind Percent Withheld",
	"Drift":    "Publishes Pct MaxChange Standing UnderMinChange",
	"Forgone":  "Delta DeltaPct Withheld",
	"SetAside": "Table SideTable Rows Brought Reasons",
	"Reason":   "Check Rows",
	"Gate":     "Name Title Status Findings Overrides",
	"Finding":  "ID Kind Rule Subject Table KPI Message Next Magnitude Withheld Role Count SignedBy CanSign Waiver Place SampleOf",
	"Waiver":   "ID Signer Reason Expires",
	"Approval": "ID Signer Rejected Reason AllowRebase Expires Counts UsedBy",
	"Consumer": "Name Owner Critical Tables",
	"Scan":     "FilesRead BytesRead",
	"Place":    "File Line",
}

// removedFields gives each other field the part that it belongs to. One that no stored report has belongs to none.
var removedFields = map[string]string{
	"Report.Warnings":       PartNotes,
	"Report.Notes":          PartNotes,
	"Report.SharesKeyWith":  "",
	"Report.Against":        "",
	"Report.BranchState":    "",
	"Scan.FullScans":        PartNotes,
	"Approval.Why":          PartNotes,
	"KPI.Segments":          PartSegments,
	"KPI.Drivers":           PartDrivers,
	"Finding.Sample":        PartSamples,
	"Finding.DeletedSample": PartSamples,
	"Finding.Chart":         PartCharts,
	// The periods that an erasure restates are the days on which one person was there.
	"KPI.Periods": PartPeriods,
	"Limit.Low":   PartPeriods,
	"Limit.High":  PartPeriods,
	"Limit.Score": PartPeriods,
}

func isKept(t reflect.Type, field string) bool {
	return slices.Contains(strings.Fields(keptFields[t.Name()]), field)
}

// isPart tells this package's structs from values such as a time.
func isPart(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.PkgPath() == reflect.TypeFor[Report]().PkgPath()
}

// copyKept copies the kept fields, at any depth, and notes the parts that it leaves behind.
func (k *keeping) copyKept(to, from reflect.Value) {
	switch t := from.Type(); {
	case from.IsZero():
	case t.Kind() == reflect.Pointer:
		to.Set(reflect.New(t.Elem()))
		k.copyKept(to.Elem(), from.Elem())
	case t.Kind() == reflect.Slice:
		to.Set(reflect.MakeSlice(t, from.Len(), from.Len()))
		for i := range from.Len() {
			k.copyKept(to.Index(i), from.Index(i))
		}
	case isPart(t):
		for i := range t.NumField() {
			if name := t.Field(i).Name; isKept(t, name) {
				k.copyKept(to.Field(i), from.Field(i))
			} else if part := removedFields[t.Name()+"."+name]; part != "" && !from.Field(i).IsZero() {
				k.removed[part] = true
			}
		}
	default:
		to.Set(from)
	}
}
