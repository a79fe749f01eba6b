package ingest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/ingest/cell"
	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/support/suggest"
)

// placedError says where it arose, and needs no file's name before it.
type placedError struct{ error }

func (e *placedError) Unwrap() error { return e.error }

// faultAt names a cell by file, line and column, and its reason completes "the cell ...".
// A table with a restricted column has none of its cells quoted, since a
// restricted value may have slipped into the column beside its own.
func (im *importer) faultAt(in *input, column string, at tally, reason error) error {
	what := "the cell"
	if im.quotable && at.text != "" {
		text := at.text
		if len(text) > maxExample {
			text = text[:maxExample] + "…"
		}
		what = fmt.Sprintf("%q", strings.ToValidUTF8(text, ""))
	}
	return &placedError{fmt.Errorf("%s: %s, column %s: %s %w", in.Name, in.layout.Place(at.line), column, what, reason)}
}

// advise adds to the reason the option that would let a bad cell be read, if one would.
func (im *importer) advise(in *input, line int64, bad *badCell) error {
	var n cell.Number
	text, kind := cell.Tidy(bad.text), familyOf(bad.column.Type)
	_, nonFinite := cell.NonFinite(text)
	switch sign := n.Currency(text); {
	case bad.column.Type.Equals(iceberg.StringType{}) || bad.column.tokenized || errors.Is(bad.reason, errMasked):
		return bad.reason
	case cell.IsPlaceholder(text) || nonFinite:
		return in.orUnits(line, option.Errorf("%w; pass %s %s if it means no value", bad.reason, setting.Nulls, shellWord(string(text))))
	case kind == numeric && sign != "":
		return option.Errorf("%w; pass %s %s to drop the currency sign", bad.reason, setting.Strip, shellWord(sign))
	case kind == temporal && im.Epoch == "" && (n.Parse(text, '.') || n.Parse(text, ',')):
		return option.Errorf("%w; if it is a serial number, pass %s excel, or %s s or ms for Unix time", bad.reason, setting.Epoch, setting.Epoch)
	case errors.Is(bad.reason, cell.ErrNotNumber):
		return in.orUnits(line, option.Errorf("%w; correct it, or name a unit to drop with %s", bad.reason, setting.Strip))
	case errors.Is(bad.reason, errNotTime):
		return in.orUnits(line, fmt.Errorf("%w; write it as 2024-01-31 or 2024-01-31 13:45:00", bad.reason))
	}
	return bad.reason
}

// orUnits offers to skip the row under the header.
func (in *input) orUnits(line int64, advice error) error {
	if line != in.layout.FirstLine {
		return advice
	}
	return option.Errorf("%w, or pass %s %d if the line holds units", advice, setting.SkipRows, in.options.SkipRows+1)
}

// orText offers the way out that a column has while it is new.
func (c *column) orText(advice error) error {
	if !c.isNew {
		return advice
	}
	return option.Errorf("%w, or keep the column as text with %s %s", advice, setting.Types, shellWord(c.top()+"=string"))
}

// shellWord quotes text for a hint that the user may paste.
func shellWord(text string) string {
	if strings.ContainsAny(text, " \t$&|;<>()*?#\\\"'`!") {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return text
}

func (im *importer) errNoColumn(name string) error {
	names := lists.Map(im.root.inner, func(c *column) string { return c.Name })
	if near := suggest.Nearest(name, names); near != "" {
		return fmt.Errorf("there is no column %s; did you mean %s?", name, near)
	}
	return fmt.Errorf("there is no column %s; the columns are %s", name, few(names))
}

// few lists some names, and counts the rest.
func few(names []string) string { return format.List(names, 12) }
