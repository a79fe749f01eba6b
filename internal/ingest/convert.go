package ingest

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/ingest/cell"
	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/mask/token"
	"github.com/wapgate/wapgate/internal/support/option"
)

const (
	// batchCells is about the most cells that rows are converted to at once.
	batchCells = 2_000_000
	// maxNulls bounds the nulls of one row. Only lists of structs can have more than batchCells.
	maxNulls = 20_000_000
)

var errManyNulls = option.Errorf("leaves out a field, which puts its row over the limit of %d such nulls; if its objects have few keys in common, make the column a map, or pass %s COLUMN=string",
	maxNulls, setting.Types)

// converter turns one block's values into Arrow arrays.
type converter struct {
	*importer
	number  cell.Number
	tokens  *token.Maker
	scratch []byte
	// nulls counts the null cells made for a row or a grid, with those inside a null struct.
	nulls int
}

// appender adds a value that is not null to a column's builder. Its errors
// complete the sentence "the cell ...".
type appender func(*source.Value) error

// badCell is an appender's error, with the value and column that it is about.
type badCell struct {
	column *column
	text   []byte
	reason error
}

func (e *badCell) Error() string { return e.reason.Error() }

// errBlank is how an appender asks for a null in place of spaces.
var errBlank = errors.New("is empty, but the column is required")

// convert hands a block's rows to emit. A short row becomes a whole row of the
// table, so a block's bytes don't bound its cells, and it may take several batches.
func (im *importer) convert(in *input, block source.Block, schema *arrow.Schema, emit func(arrow.RecordBatch) error) error {
	cv, width := &converter{importer: im}, im.root.width()
	if g := source.GridOf(block); g != nil {
		batch := cv.grid(in, g, schema)
		g.Release()
		if batch != nil {
			return emit(batch)
		}
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	appendRow, cells := cv.fields(im.root, in.profile, builder.Fields()), 0
	err := block.Rows(func(line int64, row []source.Value) error {
		if cells >= batchCells {
			if err := emit(builder.NewRecordBatch()); err != nil {
				return &placedError{err}
			}
			cells = 0
		}
		cv.nulls = 0
		err := appendRow(row)
		cells += max(width, cv.nulls)
		if bad, ok := errors.AsType[*badCell](err); ok {
			return im.faultAt(in, bad.column.path, example(line, bad.text), im.advise(in, line, bad))
		}
		return err
	})
	if err != nil {
		return in.wrap(err)
	}
	return emit(builder.NewRecordBatch())
}

// value returns what appends any value, null too, to the column c.
func (cv *converter) value(c *column, p *profile, b array.Builder) appender {
	add, width := cv.appender(c, p, b), c.width()
	return func(v *source.Value) error {
		err := errBlank
		if v.Kind != source.Null {
			if c.isMask(v.Text) {
				return &badCell{c, nil, errMasked}
			}
			if err = add(v); err == nil {
				return nil
			}
		}
		switch {
		case err == errBlank && !c.Required:
			cv.nulls += width
			if cv.nulls > maxNulls {
				return &badCell{c, nil, errManyNulls}
			}
			b.AppendNull()
			return nil
		case err == errBlank:
			return &badCell{c, nil, err}
		case errors.As(err, new(*badCell)) || errors.Is(err, errChanged):
			return err
		}
		return &badCell{c, v.Text, err}
	}
}

func (cv *converter) appender(c *column, p *profile, b array.Builder) appender {
	switch b := b.(type) {
	case *array.StructBuilder:
		builders := make([]array.Builder, b.NumField())
		for i := range builders {
			builders[i] = b.FieldBuilder(i)
		}
		fields := cv.fields(c, p, builders)
		return nested(func(v *source.Value) error {
			if v.Kind != source.Object {
				return errors.New("is not an object, and the column is a struct")
			}
			items, ok := v.Fields()
			if !ok {
				return errors.New("has more fields than a struct may")
			}
			b.Append(true)
			return fields(items)
		})
	case *array.MapBuilder:
		return nested(cv.entries(c, p, b))
	case *array.ListBuilder:
		element := cv.value(c.inner[0], cmp.Or(p.element, &profile{}), b.ValueBuilder())
		return nested(func(v *source.Value) error {
			if v.Kind != source.List {
				return errors.New("is not a list")
			}
			b.Append(true)
			return v.Each(func(_ int, item *source.Value) error { return element(item) })
		})
	}
	return cv.scalar(c, p, b)
}

// nested lets a cell of delimited text hold a nested value as JSON.
func nested(add appender) appender {
	return func(v *source.Value) error {
		if v.Kind != source.Text {
			return add(v)
		}
		parsed, err := source.ParseJSON(v.Text)
		switch {
		case err != nil:
			return errors.New("is not JSON, which a struct, list or map must be")
		case parsed.Kind == source.Null:
			return errBlank
		}
		return add(&parsed)
	}
}

func (cv *converter) entries(c *column, p *profile, b *array.MapBuilder) appender {
	key := cv.value(c.inner[0], cmp.Or(p.key, &profile{}), b.KeyBuilder())
	value := cv.value(c.inner[1], cmp.Or(p.element, &profile{}), b.ItemBuilder())
	seen := map[string]bool{}
	put := func(k, v *source.Value) error {
		if seen[string(k.Text)] && k.Text != nil {
			return errors.New("has the same key twice")
		}
		seen[string(k.Text)] = true
		if err := key(k); err != nil {
			return err
		}
		return value(v)
	}
	return func(v *source.Value) error {
		if v.Kind != source.Map && v.Kind != source.Object {
			return errors.New("is not an object, and the column is a map")
		}
		b.Append(true)
		clear(seen)
		return v.Each(func(i int, item *source.Value) error {
			switch {
			case v.Kind == source.Object:
				return put(&source.Value{Kind: source.String, Text: []byte(item.Name)}, item)
			case i%2 == 1:
				return put(&v.Items[i-1], item)
			}
			return nil
		})
	}
}

// fields returns what appends a row, or a struct's fields, by name.
func (cv *converter) fields(c *column, p *profile, builders []array.Builder) func([]source.Value) error {
	type slot struct {
		name   string
		at     int
		append appender
	}
	var index *nameIndex
	byName := map[string]*slot{}
	find := func(name string) (*slot, error) {
		if s := byName[name]; s != nil {
			return s, nil
		}
		// The survey saw every name, but for those inside JSON in a cell of text.
		var at int
		part := cmp.Or(p.byName[name], &profile{})
		if part.leftOut {
			byName[name] = &slot{name: name}
			return byName[name], nil
		}
		if part.column != nil {
			at = part.column.position
		} else if c == cv.root {
			return nil, errChanged
		} else {
			if index == nil {
				index = indexFields(c.fields())
			}
			if at, _, _ = index.find(name); at == ambiguous {
				return nil, errors.New("has a field that the struct lacks")
			}
		}
		byName[name] = &slot{name, at, cv.value(c.inner[at], part, builders[at])}
		return byName[name], nil
	}
	var recent []*slot
	filled := make([]bool, len(c.inner))
	absent := make([]func() error, len(c.inner))
	return func(items []source.Value) (err error) {
		clear(filled)
		for i := range items {
			if i == len(recent) {
				recent = append(recent, nil)
			}
			if recent[i] == nil || recent[i].name != items[i].Name {
				if recent[i], err = find(items[i].Name); err != nil {
					return err
				}
			}
			s := recent[i]
			if s.append == nil {
				continue
			}
			if filled[s.at] {
				return &badCell{c.inner[s.at], nil, errors.New("is given twice in one object")}
			}
			filled[s.at] = true
			if err := s.append(&items[i]); err != nil {
				return err
			}
		}
		for at := 0; len(items) < len(filled) && at < len(filled) && err == nil; at++ {
			if !filled[at] {
				if absent[at] == nil {
					absent[at] = cv.absent(c.inner[at], builders[at])
				}
				err = absent[at]()
			}
		}
		return err
	}
}

// absent returns what fills a column that a row doesn't mention: its default, or null.
func (cv *converter) absent(c *column, b array.Builder) func() error {
	add := cv.value(c, &profile{}, b)
	v, err := writeDefault(c.NestedField)
	if err != nil {
		return func() error { return fmt.Errorf("the default of %s: %w", c.path, err) }
	}
	return func() error { return add(&v) }
}

// writeDefault reads a default as metadata spells it, whatever the flags say of the input.
func writeDefault(field iceberg.NestedField) (source.Value, error) {
	if field.WriteDefault == nil {
		return source.Value{}, nil
	}
	if text, ok := field.WriteDefault.(string); ok {
		switch field.Type.(type) {
		case iceberg.BinaryType, iceberg.FixedType:
			decoded, err := hex.DecodeString(text)
			return source.Value{Kind: source.Binary, Text: decoded}, err
		case iceberg.DecimalType:
			return source.Value{Kind: source.Exact, Text: []byte(text)}, nil
		}
	}
	text, err := json.Marshal(field.WriteDefault)
	if err != nil {
		return source.Value{}, err
	}
	return source.ParseJSON(text)
}

var errMasked = errors.New("is " + mask.Hidden + ", the mask that `query` shows for a restricted value, and would be stored in that value's place; " +
	"import from the source, or run the query under a lease")

// isMask reports whether a cell of the column is the mask and not a value. A
// stored column's mask_pattern may say that its table really holds such cells.
func (c *column) isMask(text []byte) bool {
	if !c.restricted || string(cell.Tidy(text)) != mask.Hidden {
		return false
	}
	return c.onRead || c.masked == nil || !c.masked.Match(text)
}
