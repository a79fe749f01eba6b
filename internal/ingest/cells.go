package ingest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/wapgate/wapgate/internal/ingest/cell"
	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/measure/mask/token"
	"github.com/wapgate/wapgate/internal/support/option"
)

var errNotTime = errors.New("is not a date or time that can be read")

// scalar returns the appender of a primitive column.
func (cv *converter) scalar(c *column, p *profile, b array.Builder) appender {
	if b, ok := b.(*array.StringBuilder); ok {
		return cv.text(c, b)
	}
	add := cv.typed(c, p, b)
	return func(v *source.Value) error {
		switch {
		case v.Kind >= source.Object:
			return fmt.Errorf("is an object or a list, and the column is %s", c.Type)
		case c.tokenized:
			return fmt.Errorf("is restricted, and a token can't be stored as %s; make the column a string, or give it `mask: on_read`", c.Type)
		}
		b.Reserve(1)
		return add(v)
	}
}

func (cv *converter) text(c *column, b *array.StringBuilder) appender {
	return func(v *source.Value) error {
		text := v.Text
		switch {
		case v.Kind >= source.Object && text == nil:
			return errors.New("is a struct, list or map, and the column is string")
		case v.Kind != source.Text && !utf8.Valid(text):
			return errors.New("is not UTF-8 text")
		case !c.tokenized:
		case token.Is(text):
			if !cv.copiedToken.Load() { // Converters share it, so a write for each cell would slow them all.
				cv.copiedToken.Store(true)
			}
		case c.masked != nil && c.masked.Match(text):
		case len(cv.MaskKey) == 0:
			return fmt.Errorf("is restricted and must be stored as a token, but %w", token.ErrNoKey)
		default:
			if cv.tokens == nil {
				cv.tokens = token.NewMaker(cv.MaskKey)
				cv.madeToken.Store(true)
			}
			cv.scratch = cv.tokens.Append(cv.scratch[:0], plainDigits(text))
			text = cv.scratch
		}
		b.BinaryBuilder.Append(text)
		return nil
	}
}

// plainDigits spells the 17850.0 of a data frame as 17850. A token can't be
// undone, so the two spellings of one customer would otherwise never join.
func plainDigits(text []byte) []byte {
	whole, ok := bytes.CutSuffix(text, []byte(".0"))
	if !ok || len(whole) == 0 || len(bytes.Trim(whole, "0123456789")) > 0 {
		return text
	}
	return whole
}

// typed returns the appender of a column that is not text. The caller makes room in b.
func (cv *converter) typed(c *column, p *profile, b array.Builder) appender {
	switch b := b.(type) {
	case *array.Int32Builder:
		return cv.numeric(c, p, nil, func(n *cell.Number) error {
			i, err := n.Int(32)
			b.UnsafeAppend(int32(i))
			return err
		})
	case *array.Int64Builder:
		return cv.numeric(c, p, nil, func(n *cell.Number) error {
			i, err := n.Int(64)
			b.UnsafeAppend(i)
			return err
		})
	case *array.Float32Builder:
		return cv.numeric(c, p, func(f float64) { b.UnsafeAppend(float32(f)) }, func(n *cell.Number) error {
			f, err := n.Float(32)
			b.UnsafeAppend(float32(f))
			return err
		})
	case *array.Float64Builder:
		return cv.numeric(c, p, b.UnsafeAppend, func(n *cell.Number) error {
			f, err := n.Float(64)
			b.UnsafeAppend(f)
			return err
		})
	case *array.Decimal128Builder:
		t := b.Type().(*arrow.Decimal128Type)
		return cv.numeric(c, p, nil, func(n *cell.Number) error {
			if cv.Round {
				n.Round(int(t.Scale))
			}
			d, err := n.Decimal(int(t.Precision), int(t.Scale))
			b.UnsafeAppend(d)
			return err
		})
	case *array.Date32Builder:
		return cv.temporal(p, func(t *cell.Time) error { return appendDate(b, t) })
	case *array.Time64Builder:
		return cv.temporal(p, func(t *cell.Time) error {
			if t.HasDate || t.HasZone {
				return errors.New("has a date or a zone, and the column holds only times of day")
			}
			micros, err := cv.ticks(t.Seconds, t.Nanos, arrow.Microsecond)
			b.UnsafeAppend(arrow.Time64(micros))
			return err
		})
	case *array.TimestampBuilder:
		typ := b.Type().(*arrow.TimestampType)
		return cv.temporal(p, func(t *cell.Time) error {
			ticks, err := cv.timestamp(c, typ, t)
			b.UnsafeAppend(arrow.Timestamp(ticks))
			return err
		})
	case *array.BooleanBuilder:
		return func(v *source.Value) error { return appendBool(b, cell.Tidy(v.Text)) }
	case *extensions.UUIDBuilder:
		return func(v *source.Value) error { return appendUUID(b, v) }
	case *array.BinaryBuilder:
		return func(v *source.Value) error { b.Append(v.Text); return nil }
	case *array.FixedSizeBinaryBuilder:
		return func(v *source.Value) error {
			if width := b.Type().(*arrow.FixedSizeBinaryType).ByteWidth; len(v.Text) != width {
				return fmt.Errorf("is not %d bytes long", width)
			}
			b.Append(v.Text)
			return nil
		}
	}
	return func(*source.Value) error { return fmt.Errorf("can't be imported into a column of type %s", c.Type) }
}

func appendBool(b *array.BooleanBuilder, text []byte) error {
	value, _, ok := cell.Bool(text)
	switch {
	case len(text) == 0:
		return errBlank
	case !ok:
		return errors.New("is not true or false")
	}
	b.Append(value)
	return nil
}

func (cv *converter) numeric(c *column, p *profile, nonFinite func(float64), add func(*cell.Number) error) appender {
	chosen := cmp.Or(cv.Decimal, marks[p.mark.chosen])
	_, isDecimal := c.Type.(iceberg.DecimalType)
	return func(v *source.Value) error {
		text, mark := cell.Tidy(v.Text), chosen
		if len(text) == 0 {
			return errBlank
		}
		if v.Kind == source.Exact {
			mark = '.'
		} else if len(cv.Strip) > 0 {
			text = cell.Strip(text, cv.Strip)
		}
		if !cv.number.Parse(text, mark) {
			if f, ok := cell.NonFinite(text); ok && nonFinite != nil {
				nonFinite(f)
				return nil
			}
			return cell.ErrNotNumber
		}
		switch err := add(&cv.number); {
		case err == nil:
			return nil
		case errors.Is(err, cell.ErrRounding) && isDecimal:
			return option.Errorf("%w to fit %s; correct it, or pass %s", err, c.Type, setting.Round)
		case errors.Is(err, cell.ErrRounding):
			return fmt.Errorf("%w to fit %s; correct it", err, c.Type)
		default:
			return fmt.Errorf("%w for %s; correct it, or widen the column", err, c.Type)
		}
	}
}

func (cv *converter) temporal(p *profile, add func(*cell.Time) error) appender {
	order := cv.DateOrder
	if p.order.against[0].count+p.order.against[1].count+p.order.split.count > 0 && order == "" {
		order = orders[p.order.chosen]
	}
	var t cell.Time
	return func(v *source.Value) error {
		text := cell.Tidy(v.Text)
		if len(text) == 0 {
			return errBlank
		}
		ok := t.Parse(text, order)
		if v.Kind == source.Exact && (!ok || t.Ordered) {
			t, ok = cell.ParseFarTime(text)
		}
		switch n := &cv.number; {
		case ok && t.Ordered && order == "" && t.Seconds != secondsIfMonthFirst(text):
			// The survey doesn't look inside JSON in a cell of text, so nothing settled this.
			return option.Errorf("is an ambiguous date; pass %s dmy or %s mdy", setting.DateOrder, setting.DateOrder)
		case ok:
		case cv.Epoch == "":
			t, ok = cell.ParseCompactDate(text)
		case n.Parse(text, cmp.Or(cv.Decimal, '.')) || n.Parse(text, ','):
			t, ok = n.Time(cv.Epoch)
		}
		if !ok {
			return errNotTime
		}
		return add(&t)
	}
}

func secondsIfMonthFirst(text []byte) int64 {
	t, _ := cell.ParseTime(text, cell.MonthFirst)
	return t.Seconds
}

func appendDate(b *array.Date32Builder, t *cell.Time) error {
	if !t.HasDate || t.Seconds%cell.SecondsADay != 0 || t.Nanos != 0 {
		return errors.New("has a time of day, and the column holds only dates")
	}
	days := t.Seconds / cell.SecondsADay
	if days < math.MinInt32 || days > math.MaxInt32 {
		return cell.ErrRange
	}
	b.UnsafeAppend(arrow.Date32(days))
	return nil
}

func (cv *converter) timestamp(c *column, typ *arrow.TimestampType, t *cell.Time) (int64, error) {
	seconds, zone := t.Seconds, cmp.Or(cv.Zone, cv.DefaultZone, time.UTC)
	var err error
	switch {
	case !t.HasDate:
		return 0, errors.New("has no date")
	case typ.TimeZone != "":
		if seconds, err = t.Instant(zone); err != nil {
			return 0, err
		}
	case t.HasZone && cv.Zone != nil:
		seconds = t.Wall(cv.Zone)
	case t.HasZone && t.Offset != 0:
		return 0, option.Errorf("has a UTC offset, and %s keeps none; name the zone whose clock time to store, as in %s UTC", c.Type, setting.Timezone)
	}
	return cv.ticks(seconds, t.Nanos, typ.Unit)
}

func (cv *converter) ticks(seconds int64, nanos int, unit arrow.TimeUnit) (int64, error) {
	switch {
	case unit == arrow.Nanosecond && max(seconds, -seconds) >= math.MaxInt64/int64(time.Second):
		return 0, cell.ErrRange
	case unit == arrow.Nanosecond:
		return seconds*1e9 + int64(nanos), nil
	case nanos%1000 != 0 && !cv.Round:
		return 0, option.Errorf("is finer than the column's microseconds; pass %s to drop the rest", setting.Round)
	}
	micros := seconds*1e6 + int64(nanos/1000)
	if time.UnixMicro(micros).Unix() != seconds {
		return 0, cell.ErrRange
	}
	return micros, nil
}

func appendUUID(b *extensions.UUIDBuilder, v *source.Value) error {
	id, err := uuid.ParseBytes(cell.Tidy(v.Text))
	if v.Kind == source.Binary && err != nil {
		id, err = uuid.FromBytes(v.Text)
	}
	if err != nil {
		return errors.New("is not a UUID")
	}
	b.Append(id)
	return nil
}
