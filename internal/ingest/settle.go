package ingest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/support/option"
)

// settle chooses, for each file, how to read the numbers and dates of each
// column. A column's own cells decide if they can, and else the rest of its
// file. Files never decide for each other: they may come from different tools.
func (im *importer) settle() error {
	numbers, dates := map[*input][]feed{}, map[*input][]feed{}
	im.root.walk(func(c *column) {
		for _, f := range c.feeds {
			switch c.family() {
			case numeric:
				numbers[f.in] = append(numbers[f.in], f)
			case temporal:
				dates[f.in] = append(dates[f.in], f)
			}
		}
	})
	for _, in := range im.taken() {
		if err := im.settleMarks(numbers[in]); err != nil {
			return err
		}
		if err := im.settleOrders(dates[in]); err != nil {
			return err
		}
	}
	return nil
}

// family is that of the column's type or, while it has none, of all its cells.
func (c *column) family() family {
	if c.Type != nil {
		return familyOf(c.Type)
	}
	switch all, values := c.sum(); {
	case all.numbers > 0 && all.numbers+all.nonFinite == values:
		return numeric
	case all.dates > 0 && all.dates == values:
		return temporal
	}
	return plain
}

func (c *column) sum() (all scalars, values int64) {
	for _, f := range c.feeds {
		all.merge(&f.scalars)
		values += f.values.count
	}
	return all, values
}

// unopposed lists the first n ways that none of the votes is against.
func unopposed(n int, votes ...*vote) (ways []int) {
	for way := range n {
		if !slices.ContainsFunc(votes, func(v *vote) bool { return v.against[way].count > 0 }) {
			ways = append(ways, way)
		}
	}
	return ways
}

// odd returns a cell that the likelier of the first two ways can't read, and one that only it can.
func (v *vote) odd() (odd, usual tally) {
	a, b := v.against[0], v.against[1]
	if a.count < b.count || a.count == b.count && a.line > b.line {
		return a, b
	}
	return b, a
}

func (im *importer) settleMarks(feeds []feed) error {
	votes := lists.Map(feeds, func(f feed) *vote { return &f.mark })
	file := unopposed(len(marks), votes...)
	for _, f := range feeds {
		v, layout := &f.mark, &f.in.layout
		switch own := unopposed(len(marks), v); {
		case im.Decimal != 0:
			v.chosen = strings.IndexByte(marks, im.Decimal)
		case len(own) == 0:
			odd, usual := v.odd()
			reason := fmt.Errorf("has another decimal mark than %s has; make them agree", layout.Place(usual.line))
			return im.faultAt(f.in, f.column.path, odd, f.column.orText(reason))
		case len(own) == 1 || v.split.count == 0:
			v.chosen = own[0]
		case len(file) == 1:
			v.chosen = file[0]
		case len(file) == 2 && layout.Delimiter == ',':
			// Where the decimal mark is a comma, tools part cells with semicolons.
			v.chosen = 0
			if strings.Contains(v.split.text, ",") {
				im.notice("%s: commas in the numbers of %s are taken to group thousands; pass --decimal , if they are decimal commas", f.in.Name, f.column.path)
			}
		case len(file) == 2 && layout.Format != source.CSV && !strings.Contains(v.split.text, ","):
			v.chosen = 0
		default:
			reason := option.Errorf("could have a decimal mark or a thousands separator, and nothing in the file tells which; pass %s . or %s ,", setting.Decimal, setting.Decimal)
			return im.faultAt(f.in, f.column.path, v.split, reason)
		}
	}
	return nil
}

func (im *importer) settleOrders(feeds []feed) error {
	votes := lists.Map(feeds, func(f feed) *vote { return &f.order })
	file := unopposed(len(orders), votes...)
	for _, f := range feeds {
		v := &f.order
		switch own := unopposed(len(orders), v); {
		case len(own) == 0:
			odd, usual := v.odd()
			reason := fmt.Errorf("has its day and month in another order than %s has; make them agree", f.in.layout.Place(usual.line))
			return im.faultAt(f.in, f.column.path, odd, f.column.orText(reason))
		case len(own) == 1 || v.split.count == 0:
			v.chosen = own[0]
		case len(file) == 1:
			v.chosen = file[0]
		case !f.undotted && own[0] == 0 && len(file) > 0 && file[0] == 0:
			v.chosen = 0 // Those who write dates with dots put the day first.
		default:
			reason := option.Errorf("is an ambiguous date, and nothing in the file tells the day from the month or year; pass %s %s", setting.DateOrder, orders[own[0]])
			for _, way := range own[1:] {
				reason = option.Errorf("%w or %s %s", reason, setting.DateOrder, orders[way])
			}
			return im.faultAt(f.in, f.column.path, v.split, reason)
		}
	}
	return nil
}

// top is the name of the top-level column that holds c.
func (c *column) top() string {
	if c.path == c.Name {
		return c.Name
	}
	top, _, _ := strings.Cut(c.path, ".")
	return top
}
