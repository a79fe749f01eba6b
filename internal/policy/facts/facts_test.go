package facts

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// leaf is one value of a filled input. Its path, such as hitl.losses.table, skips indexes and keys.
type leaf struct {
	path  string
	field reflect.StructField
	value reflect.Value
}

// filled returns an input that has one of everything, and its leaves. A place and a sample count as one.
func filled() (*Input, []leaf) {
	var leaves []leaf
	var fill func(path string, field reflect.StructField, v reflect.Value)
	fill = func(path string, field reflect.StructField, v reflect.Value) {
		switch {
		case v.Type() == reflect.TypeFor[Place](), v.Type() == reflect.TypeFor[Sample]():
			leaves = append(leaves, leaf{path, field, v})
		case v.Kind() == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(path, field, v.Elem())
		case v.Kind() == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(path, field, v.Index(0))
		case v.Kind() == reflect.Map && v.Type().Elem().Kind() == reflect.Pointer:
			item := reflect.New(v.Type().Elem()).Elem()
			fill(path, field, item)
			v.Set(reflect.MakeMap(v.Type()))
			v.SetMapIndex(reflect.ValueOf("key"), item)
		case v.Kind() == reflect.Struct:
			for f, member := range v.Fields() {
				if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "-" {
					fill(strings.Trim(path+"."+name, "."), f, member)
				}
			}
		default:
			leaves = append(leaves, leaf{path, field, v})
		}
	}
	in := &Input{}
	fill("", reflect.StructField{}, reflect.ValueOf(in).Elem())
	for _, l := range leaves {
		l.set(1)
	}
	return in, leaves
}

// set gives a leaf one of two values, 1 or 2.
func (l leaf) set(n int) {
	digits := strings.Repeat("1", n)
	switch v := l.value; v.Interface().(type) {
	case Place:
		v.Set(reflect.ValueOf(Place{File: digits, Line: n}))
	case Sample:
		v.Set(reflect.ValueOf(Sample{Columns: []string{digits}, Rows: [][]*string{{&digits}}}))
	case string, Number:
		v.SetString(digits)
	case bool:
		v.SetBool(n == 1)
	case int, int64:
		v.SetInt(int64(n))
	case float64:
		v.SetFloat(float64(n))
	default:
		v.Set(reflect.MakeMap(v.Type()))
		if n == 2 {
			v.SetMapIndex(reflect.ValueOf("key"), reflect.Zero(v.Type().Elem()))
		}
	}
}

func (l leaf) under(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(l.path+".", path+".") })
}

func measured(t *testing.T, in *Input) string {
	t.Helper()
	text, err := json.Marshal(in.Measured())
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEachEntryNamesItsGateAndEveryGatesFactsHaveAnEntry(t *testing.T) {
	for f := range reflect.TypeFor[Gates]().Fields() {
		name, key := f.Tag.Get("gate"), f.Tag.Get("json")
		if name == "" || Entry(name).HasFacts && key != name {
			t.Errorf("Gates.%s needs the tags gate and json, both with the gate's name", f.Name)
		}
		if Entry(name).OptIn != "" && Entry(name).Unwaivable != "" {
			t.Errorf("Gates.%s is opt-in, so `unwaivable` would also bind a user's gate of that name", f.Name)
		}
	}
	shared := []string{
		"version", "branch", "action", "actor", "now", "tables", "kpis", "queries", "people", "leases", "downstream", "expected_tables",
	}
	_, leaves := filled()
	for _, l := range leaves {
		if !l.under(shared) && !l.under(GateNames()) {
			t.Errorf("input.%s belongs to no entry of Gates, so it is neither signed nor masked", l.path)
		}
	}
}

func TestTheDigestHoldsEveryFactButThoseListedHere(t *testing.T) {
	leftOut := []string{
		// Who acts, when and with which rights; and what the config's digest or the snapshots settle.
		"version", "branch", "actor", "now", "queries", "people", "leases", "downstream", "expected_tables", "tables",
		// Display text, and figures that are only quoted in it.
		"expectations.checks.bound.text",
		"ratio.misuses.written", "ratio.misuses.rewrite", "ratio.misuses.value", "ratio.misuses.right",
		"ratio.misuses.value_text", "ratio.misuses.right_text", "ratio.stored.stored", "ratio.stored.expected",
		"anomaly.tables.signals.text", "anomaly.tables.signals.chart",
		// A routine may read the clock.
		"hitl.losses.routine",
		// A retired key's time of grace runs out.
		"abac.tokens.added.standing",
		// A publish on another table may report a change first.
		"definitions",
	}
	for _, move := range []string{"kpis", "kpis.segments", "kpis.periods", "kpis.periods.vs_median", "kpis.periods.segments"} {
		leftOut = append(leftOut, move+".text", move+".limit.figure", move+".limit.usual", move+".limit.chart")
	}
	ofTables := []string{"tables.changed", "tables.rows_added", "tables.rows_removed"}
	in, leaves := filled()
	before := measured(t, in)
	for _, l := range leaves {
		l.set(2)
		held := measured(t, in) != before
		l.set(1)
		isPlaceOrSample := l.value.Kind() == reflect.Struct
		if want := l.under(ofTables) || !l.under(leftOut) && !isPlaceOrSample; held != want {
			t.Errorf("input.%s: in the digest is %t, want %t", l.path, held, want)
		}
		// A check's name is its findings' subject, and so is as fixed as their ids.
		if held && strings.Contains(l.field.Tag.Get("jsonschema"), "as a person reads it") && l.path != "expectations.checks.name" {
			t.Errorf(`input.%s is display text; tag it nodigest:"text"`, l.path)
		}
	}
}

// If this fails, stored approvals no longer match: raise DigestVersion.
func TestTheDigestsEncodingIsPinned(t *testing.T) {
	in := &Input{
		Action: "publish", Actor: "etl", Now: "2026-03-01T12:00:00Z",
		Tables: map[string]*Table{"s.orders": {Changed: true, RowsAdded: 3}, "s.read": {}},
		KPIs: map[string]*KPI{"revenue": {
			Name: "revenue", Move: Move{Baseline: new(Number("0")), Branch: new(Number("1.50")), Moved: true, Text: "from $0 to $1.50"},
			Segments: []Segment{{By: "country", Value: new("")}, {By: "country"}}, Periods: []Period{{Start: "2026-03-01", VsMedian: &Move{}}},
		}},
	}
	in.ABAC.Plain = []PlainCells{}
	in.HITL.Losses = []Loss{{Table: "s.orders", Deleted: 2, Routine: &Routine{Outside: 1}, Sample: &Sample{Columns: []string{"id"}}}}
	in.Expectations.Checks = []*Check{
		{Kind: "fresh", Bound: &Bound{Amount: new(int64(60)), IsAge: true}, Place: Place{File: "wapgate.yaml", Line: 4}},
		{Kind: "row_count", Bound: &Bound{Amount: new(int64(0)), Text: "the branch adds 0 rows"}},
	}
	const want = `{"action":"publish",` +
		`"gates":{"expectations":{"checks":[{"kind":"fresh"},{"bound":{"amount":0},"kind":"row_count"}]},"hitl":{"losses":[{"deleted":2,"table":"s.orders"}]}},` +
		`"kpis":{"revenue":{"baseline":0,"branch":1.50,"moved":true,"name":"revenue",` +
		`"periods":[{"start":"2026-03-01","vs_median":{}}],"segments":[{"by":"country","value":""},{"by":"country"}]}},` +
		`"rows":{"s.orders":{"added":3,"removed":0}},"version":2}`
	if got := measured(t, in); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEverySampleIsListedForMasking(t *testing.T) {
	in, leaves := filled()
	samples := in.Samples()
	for _, l := range leaves {
		sample, isSample := l.value.Addr().Interface().(*Sample)
		if !isSample {
			continue
		}
		at := slices.IndexFunc(samples, func(s SampleOf) bool { return s.Sample == sample })
		if at < 0 || samples[at].Table == "" || !l.under([]string{samples[at].Gate}) {
			t.Errorf("input.%s would never be masked: list it, with its table, in the method `samples` of the gate's facts", l.path)
		}
	}
}

// No type tells a cell from other text, so each text among the gates' facts is accounted for here.
func TestNoTextHoldsACellUnlessItIsGuarded(t *testing.T) {
	// Fields of these names hold the names of things, wherever they are.
	names := []string{"table", "column", "kind", "kpi", "kpis", "tag", "tags", "author", "commits", "consumers", "severity"}
	fromConfigOrSchema := []string{
		"abac.tokens", // And keys' ids, whose form is checked.
		"ratio.misuses", "ratio.stored.ratio", "ratio.stored.lost", "schema.changes.from", "schema.changes.to", "schema.changes.broken", "schema.changes.rebound",
		"definitions.changes", "definitions.approvers.role",
		"expectations.checks.name", "expectations.checks.scope", "expectations.checks.missing",
		"quarantine.tables.side_table", "quarantine.tables.reasons.check",
		"anomaly.tables.grain", "anomaly.tables.role", "anomaly.tables.signals.measure", "anomaly.tables.signals.subject",
		"anomaly.tables.signals.chart.title", "anomaly.tables.signals.chart.unit",
	}
	// These do come from cells, by SQL that analyze.Exposure has shown to reveal no restricted one.
	guarded := []string{
		"ratio.stored.stored", "ratio.stored.expected", "expectations.checks.bound.text",
		// Of a restricted column, a profile holds only the nulls.
		"anomaly.tables.signals.period", "anomaly.tables.signals.text", "anomaly.tables.signals.chart.points.label",
	}
	_, leaves := filled()
	for _, l := range leaves {
		isText := l.value.Type() == reflect.TypeFor[string]() || l.value.Kind() == reflect.Map
		name := l.path[strings.LastIndex(l.path, ".")+1:]
		if isText && l.under(GateNames()) && !slices.Contains(names, name) && !l.under(fromConfigOrSchema) && !l.under(guarded) {
			t.Errorf("input.%s may hold a cell that nothing masks: make it a Sample, or say here why it is safe", l.path)
		}
	}
}
