package ingest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/ingest/cell"
	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/support/option"
)

// Reading is engine.ImportReading, which tells what each field means.
type Reading struct {
	InputFormat, Encoding, Delimiter, Quote string
	HeaderLine                              int
	Columns                                 []string
	SkipRows                                int
	SkipFooter                              *int
	Ragged, Trim                            bool
	Nulls, Strip                            []string
	Decimal                                 string
	Round                                   bool
	DateOrder, Epoch, Timezone              string
}

// Apply checks the settings, and puts them in o.
func (r Reading) Apply(o *Options) (err error) {
	if err := cmp.Or(
		oneOf(setting.InputFormat, r.InputFormat, "csv", "tsv", "jsonl", "parquet"),
		oneOf(setting.Quote, r.Quote, "double", source.QuoteBackslash, source.QuoteNone),
		oneOf(setting.Decimal, r.Decimal, ".", ","),
		oneOf(setting.DateOrder, r.DateOrder, string(cell.DayFirst), string(cell.MonthFirst), string(cell.YearFirst)),
		oneOf(setting.Epoch, r.Epoch, string(cell.Excel), string(cell.Excel1904), string(cell.Seconds), string(cell.Milliseconds)),
	); err != nil {
		return err
	}
	if r.HeaderLine < 0 || r.SkipRows < 0 || r.SkipFooter != nil && *r.SkipFooter < 0 {
		return option.Errorf("%s, %s and %s can't be negative", setting.HeaderLine, setting.SkipRows, setting.SkipFooter)
	}
	if slices.ContainsFunc(r.Strip, func(unit string) bool { return unit == "" || strings.ContainsAny(unit[:1], "0123456789-") }) {
		return option.Errorf("%s takes a unit such as $ or kg, which can't be empty or start with a digit or a minus", setting.Strip)
	}
	o.Source = source.Options{
		Format: source.Format(r.InputFormat), Encoding: r.Encoding, Quote: r.Quote, HeaderLine: r.HeaderLine, Columns: r.Columns,
		SkipRows: r.SkipRows, SkipFooter: r.SkipFooter, Ragged: r.Ragged, Trim: r.Trim, Nulls: r.Nulls,
	}
	o.Strip, o.Round, o.DateOrder, o.Epoch = r.Strip, r.Round, cell.Order(r.DateOrder), cell.Epoch(r.Epoch)
	if r.InputFormat == "tsv" {
		o.Source.Format, o.Source.Delimiter = source.CSV, '\t'
	}
	switch d := r.Delimiter; {
	case d == "":
	case d == "tab" || d == `\t`:
		o.Source.Delimiter = '\t'
	case len(d) == 1 && !strings.ContainsAny(d, "\"\r\n"):
		o.Source.Delimiter = d[0]
	default:
		return option.Errorf("%s is %q, and must be tab, or one ASCII character other than a quote or a line end", setting.Delimiter, d)
	}
	if r.Decimal != "" {
		o.Decimal = r.Decimal[0]
	}
	if r.Timezone != "" {
		if o.Zone, err = config.ParseZone(r.Timezone); err != nil {
			return option.Errorf("%s %w", setting.Timezone, err)
		}
	}
	return nil
}

func oneOf(name option.Name, value string, allowed ...string) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return option.Errorf("%s is %q, and must be %s", name, value, strings.Join(allowed, " or "))
}
