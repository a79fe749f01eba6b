package ingest

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/support/option"
)

// infer chooses a new leaf's type: the narrowest kind that holds every cell
// of every file exactly.
func (im *importer) infer(c *column) (iceberg.Type, error) {
	if t := c.declaredType(); t != nil {
		return t, nil
	}
	all, values := c.sum()
	switch {
	case values == 0:
		im.notice("%s has no values, and is taken to be text; pass --type %s to choose", c.path, shellWord(c.top()+"=TYPE"))
	case all.bools == values:
		return iceberg.BooleanType{}, nil
	case all.clocks == values:
		return iceberg.TimeType{}, nil
	case c.family() == numeric:
		return im.inferNumber(c, all.nonFinite > 0)
	case c.family() == temporal && all.zoned > 0:
		return iceberg.TimestampTzType{}, nil
	case c.family() == temporal && all.timed > 0:
		return iceberg.TimestampType{}, nil
	case c.family() == temporal:
		return iceberg.DateType{}, nil
	default:
		return iceberg.StringType{}, im.doubtText(c, &all, values)
	}
	return iceberg.StringType{}, nil
}

// dateName matches names such as Date, order_date, InvoiceDate and "created at".
var dateName = regexp.MustCompile(`(?i:(^|[^a-z])(date|datetime|timestamp)|[^a-z]at)$|[a-z](Date|DateTime|At)$`)

func (im *importer) inferNumber(c *column, nonFinite bool) (iceberg.Type, error) {
	e := c.extent()
	first := c.feeds[slices.IndexFunc(c.feeds, func(f feed) bool { return f.values.count > 0 })]
	// Spreadsheets count the days from 1954 to 2064 with these numbers.
	if day := first.values.text; e.whole == 5 && day >= "2" && day < "6" && first.in.layout.Format == source.CSV && dateName.MatchString(c.Name) {
		reason := option.Errorf("looks like a spreadsheet's serial number for a date; pass %s excel %s %s, or keep the number with %s %s",
			setting.Epoch, setting.Types, shellWord(c.path+"=timestamp"), setting.Types, shellWord(c.path+"="+typeName(e.fit(nonFinite))))
		return nil, im.faultAt(first.in, c.path, first.values, reason)
	}
	t := e.fit(nonFinite)
	if familyOf(t) == numeric && e.accounting {
		im.notice("numbers in %s that are in brackets or end in a minus are taken to be negative; pass --type %s if they are codes", c.path, shellWord(c.top()+"=string"))
	}
	if familyOf(t) == numeric && nonFinite {
		im.warn("%s holds NaN or infinity, so it is a double, and its sum is no number; if they mean no value, pass --null with the word", c.path)
	}
	return t, nil
}

// declaredType returns the type that all the files declare, if they agree.
func (c *column) declaredType() (t iceberg.Type) {
	for _, f := range c.feeds {
		switch {
		case f.declared == nil && f.values.count == 0:
		case f.declared == nil || t != nil && !t.Equals(f.declared):
			return nil
		default:
			t = f.declared
		}
	}
	return t
}

func (c *column) extent() (e extent) {
	for _, f := range c.feeds {
		e.merge(f.extents[f.mark.chosen])
	}
	return e
}

// fit prefers a decimal to a double, so that money adds up to the penny. A
// double is for what was plainly printed from one.
func (e extent) fit(nonFinite bool) iceberg.Type {
	const mostPlaces, headroom = 9, 2
	scale := max(e.scale, min(e.places, mostPlaces), 2)
	switch {
	case !nonFinite && e.scale == 0 && e.places <= 1 && !e.pastLong:
		return iceberg.Int64Type{} // 17850.0 is how a data frame writes integers that have gaps.
	case !nonFinite && e.scale == 0 && e.places == 0 && e.pastDouble:
		return iceberg.StringType{} // Twenty digits make an identifier.
	case (nonFinite || scale > mostPlaces || e.whole+scale > 38) && !e.pastDouble:
		return iceberg.Float64Type{}
	case nonFinite || e.whole+scale > 38:
		return iceberg.StringType{}
	case e.whole+scale+headroom <= 18:
		return iceberg.DecimalTypeOf(18, scale)
	}
	return iceberg.DecimalTypeOf(38, scale)
}

// doubtText refuses to let a few stray cells turn amounts or dates into text
// for good. Whole numbers among text are codes, and only get a notice.
func (im *importer) doubtText(c *column, all *scalars, values int64) error {
	first := func(pick func(*profile) tally) (*input, tally) {
		f := c.feeds[slices.IndexFunc(c.feeds, func(f feed) bool { return pick(f.profile).count > 0 })]
		return f.in, pick(f.profile)
	}
	typed, kind := all.numbers+all.nonFinite, "numbers"
	if all.dates > typed {
		typed, kind = all.dates, "dates"
	}
	measures := kind == "dates" || 2*max(all.extents[0].fractions, all.extents[1].fractions) >= typed
	switch {
	case all.others.count == 0:
	case all.quoted == values:
		im.notice("%s is text, since its numbers are in quotes; pass --type to make it a number", c.path)
	case all.amounts.count > 0 && all.amounts.count+all.placeholders.count+all.numbers == values:
		in, at := first(func(p *profile) tally { return p.amounts })
		reason := option.Errorf("is a number with a currency sign; pass %s %s to read the number", setting.Strip, shellWord(at.text))
		return im.faultAt(in, c.path, tally{line: at.line}, c.orText(reason))
	case all.numbers+all.dates > 0 && typed+all.placeholders.count == values:
		in, at := first(func(p *profile) tally { return p.placeholders })
		reason := option.Errorf("stands among %s; pass %s %s if it means no value", kind, setting.Nulls, shellWord(at.text))
		return im.faultAt(in, c.path, at, c.orText(in.orUnits(at.line, reason)))
	case measures && nearlyAll(typed, values):
		in, at := first(func(p *profile) tally { return p.others })
		reason := fmt.Errorf("stands among %s, and is not one; correct it", kind)
		return im.faultAt(in, c.path, at, c.orText(in.orUnits(at.line, reason)))
	case 2*typed > values:
		in, at := first(func(p *profile) tally { return p.others })
		im.notice("%s is text, since not all its cells are %s (see %s, %s)", c.path, kind, in.Name, in.layout.Place(at.line))
	}
	return nil
}

// nearlyAll reports cells that are so many that the others are strays among them.
func nearlyAll(some, all int64) bool { return 5*some >= 4*all }
