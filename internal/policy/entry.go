package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/wapgate/wapgate/internal/report"
)

// Entry is one member of a gate's sets, as decoded JSON with exact numbers.
type Entry struct {
	Kind  report.Kind
	Value any
	// Place is the rule or check that gave it, if that is known.
	Place *report.Place
	// withheld reports that it may quote a withheld figure.
	withheld bool
}

// finding is an entry that has been understood.
type finding struct {
	report.Finding
	lease string
	// named reports that the entry gave a rule or a subject.
	named bool
	// added reports a user's addition to a built-in gate.
	added bool
	// enforced reports that the config lets it count for one of its tables, and not only warn.
	enforced bool
}

func entryKeys() []string {
	return []string{"message", "rule", "subject", "table", "kpi", "next", "magnitude", "role", "count", "place", "sample", "chart", "lease", "withheld"}
}

// read is strict, since a misspelt `count` would ask for fewer signatures.
func (e Entry) read() (finding, error) {
	f := finding{Finding: report.Finding{Kind: e.Kind, Place: e.Place}}
	object, ok := e.Value.(map[string]any)
	if text, isText := e.Value.(string); isText {
		object = map[string]any{"message": text}
	} else if !ok {
		return f, fmt.Errorf("it is %s, not a string or an object with a message", typeName(e.Value))
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !slices.Contains(entryKeys(), key) {
			return f, fmt.Errorf("it has the unknown key %q%s", key, didYouMean(strings.Replace(key, "msg", "message", 1), entryKeys()))
		}
		if object[key] == nil {
			continue
		}
		if err := f.set(key, object[key]); err != nil {
			return f, fmt.Errorf("its %s %w", key, err)
		}
	}
	if e.withheld {
		f.withhold()
	}
	// A chart is nothing but figures.
	if e.withheld || f.Withheld {
		f.Chart = nil
	}
	f.named = f.Rule != "" || f.Subject != ""
	f.Rule = cmp.Or(f.Rule, string(e.Kind))
	switch {
	case strings.TrimSpace(f.Message) == "":
		return f, errors.New("it has no message")
	case e.Kind != report.KindApprove:
		f.Role, f.Count = "", 0
	case f.Role == "":
		return f, errors.New(`it names no role; write {"role": "finance", "count": 1, "message": "..."}`)
	default:
		f.Count = max(f.Count, 1)
	}
	return f, nil
}

func (f *finding) set(key string, value any) error {
	number, isNumber := value.(json.Number)
	amount, err := decimal.NewFromString(string(number))
	switch key {
	case "subject":
		f.Subject = cellText(value)
	case "magnitude":
		if !isNumber || err != nil {
			return fmt.Errorf("is %s, not a number", typeName(value))
		}
		f.Magnitude = new(amount.String())
	case "withheld":
		var isBool bool
		if f.Withheld, isBool = value.(bool); !isBool {
			return fmt.Errorf("is %s, not a boolean", typeName(value))
		}
	case "count":
		if err != nil || !amount.IsInteger() || amount.Sign() < 1 || amount.NumDigits() > 6 {
			return fmt.Errorf("is %s, not a whole number of 1 or more", asJSON(value))
		}
		f.Count = int(amount.IntPart())
	case "place":
		var place report.Place
		if json.Unmarshal([]byte(asJSON(value)), &place) != nil {
			return errors.New(`is not {"file": ..., "line": ...}`)
		}
		if place.File != "" {
			f.Place = &place
		}
	case "sample":
		f.Sample, err = readSample(value)
		return err
	case "chart":
		f.Chart, err = readChart(value)
		return err
	default:
		text, ok := value.(string)
		if !ok {
			return fmt.Errorf("is %s, not a string", typeName(value))
		}
		fields := map[string]*string{
			"message": &f.Message, "rule": &f.Rule, "table": &f.Table, "kpi": &f.KPI,
			"next": &f.Next, "role": &f.Role, "lease": &f.lease,
		}
		*fields[key] = text
	}
	return nil
}

// readSample takes {"columns": [...], "rows": [[...]]}, or rows as a query gives them.
func readSample(value any) (*report.Sample, error) {
	var table struct {
		Columns []string
		Rows    [][]any
	}
	var objects []map[string]any
	var into any = &table
	if _, isList := value.([]any); isList {
		into = &objects
	}
	if decodeStrictly(value, into) != nil {
		return nil, errors.New(`is neither a list of a query's rows nor {"columns": [...], "rows": [[...]]}`)
	}
	for i, object := range objects {
		if i == 0 {
			table.Columns = slices.Sorted(maps.Keys(object))
		}
		row := make([]any, len(table.Columns))
		for j, column := range table.Columns {
			row[j] = object[column]
		}
		table.Rows = append(table.Rows, row)
	}
	var sample *report.Sample
	for _, row := range table.Rows {
		if len(row) != len(table.Columns) {
			return nil, fmt.Errorf("has %d columns, but a row of %d cells", len(table.Columns), len(row))
		}
		cells := make([]*string, len(row))
		for i, cell := range row {
			if cell != nil {
				cells[i] = new(cellText(cell))
			}
		}
		if sample == nil {
			sample = &report.Sample{Columns: table.Columns}
		}
		sample.Rows = append(sample.Rows, cells)
	}
	return sample, nil
}
