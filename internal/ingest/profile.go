package ingest

import (
	"errors"
	"fmt"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/support/option"
)

// profile sums up one column of one file, or one field inside it.
type profile struct {
	name string
	// expected is what the table or the user says of it; nil if nothing.
	expected *expectation
	// declared is the type that a Parquet file gives it.
	declared iceberg.Type

	// values counts all that is not null.
	values               tally
	objects, lists, maps int64
	scalars

	fields []*profile
	byName map[string]*profile
	// element is a list's element or a map's value.
	key, element *profile
	// allFields counts the fields at every depth. All profiles of a file, or of a block, share it.
	allFields *int

	// column is where the values go, once that is planned.
	column *column
	// leftOut says that they go nowhere.
	leftOut bool
}

// expectation is a known type, with its fields indexed for the survey.
type expectation struct {
	typ          iceberg.Type
	family       family
	index        *nameIndex
	fields       []*expectation
	key, element *expectation
}

func expect(t iceberg.Type) *expectation {
	e := &expectation{typ: t, family: familyOf(t)}
	switch t := t.(type) {
	case *iceberg.StructType:
		e.index = indexFields(t.FieldList)
		for _, field := range t.FieldList {
			e.fields = append(e.fields, expect(field.Type))
		}
	case *iceberg.ListType:
		e.element = expect(t.Element)
	case *iceberg.MapType:
		e.key, e.element = expect(t.KeyType), expect(t.ValueType)
	}
	return e
}

// tally counts cells of some sort, and keeps the first as an example.
type tally struct {
	count int64
	line  int64
	text  string
}

// maxExample is the most bytes of a cell that a message shows.
const maxExample = 60

func example(line int64, text []byte) tally {
	return tally{line: line, text: string(text[:min(len(text), maxExample+1)])}
}

func (s *surveyor) count(t *tally, text []byte) {
	if t.count == 0 {
		*t = example(s.line, text)
	}
	t.count++
}

// merge adds the tally of later lines.
func (t *tally) merge(later tally) {
	if t.count == 0 {
		*t = later
	} else {
		t.count += later.count
	}
}

var errManyKeys = option.Errorf("its objects have over %d different keys; to keep them as JSON text, pass %s COLUMN=string", source.MaxColumns, setting.Types)

// maxFields bounds a file's fields at all depths together, each of which becomes a column of Parquet.
const maxFields = 50_000

var errManyFields = option.Errorf("its objects have over %d different keys at all depths; to keep them as JSON text, pass %s COLUMN=string", maxFields, setting.Types)

// field returns the profile of a named part, which as a rule is where it was in the row before.
func (p *profile) field(at int, name string) (*profile, error) {
	if at < len(p.fields) && p.fields[at].name == name {
		return p.fields[at], nil
	}
	if f := p.byName[name]; f != nil {
		return f, nil
	}
	if len(p.fields) == source.MaxColumns {
		return nil, errManyKeys
	}
	if p.allFields == nil {
		p.allFields = new(int)
	}
	if *p.allFields == maxFields {
		return nil, errManyFields
	}
	*p.allFields++
	f := &profile{name: name, allFields: p.allFields}
	if e := p.expected; e != nil && e.index != nil {
		if at, _, _ := e.index.find(name); at != ambiguous {
			f.expected = e.fields[at]
		}
	}
	if p.byName == nil {
		p.byName = map[string]*profile{}
	}
	p.fields, p.byName[name] = append(p.fields, f), f
	return f, nil
}

// inner returns the profiles of a map's keys, and of its values or a list's elements.
func (p *profile) inner() (key, element *profile) {
	if p.element == nil {
		p.key, p.element = &profile{name: "key", allFields: p.allFields}, &profile{name: "element", allFields: p.allFields}
		if p.expected != nil {
			p.key.expected, p.element.expected = p.expected.key, p.expected.element
		}
	}
	return p.key, p.element
}

// declare records the type that a Parquet file gives, all the way down.
func (p *profile) declare(t iceberg.Type) error {
	switch t := t.(type) {
	case *iceberg.StructType:
		p.objects++
		for i, field := range t.FieldList {
			f, err := p.field(i, field.Name)
			if err == nil {
				err = f.declare(field.Type)
			}
			if err != nil {
				return err
			}
		}
	case *iceberg.ListType:
		p.lists++
		_, element := p.inner()
		return element.declare(t.Element)
	case *iceberg.MapType:
		p.maps++
		key, element := p.inner()
		return errors.Join(key.declare(t.KeyType), element.declare(t.ValueType))
	default:
		p.declared = t
	}
	return nil
}

func (s *surveyor) observeBlock(p *profile, block source.Block) (rows int64, err error) {
	if g := source.GridOf(block); g != nil {
		defer g.Release()
		return int64(len(g.Lines)), s.observeGrid(p, g)
	}
	err = block.Rows(func(line int64, row []source.Value) error {
		s.line, rows = line, rows+1
		if err := s.observeFields(p, row); err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
		return nil
	})
	return rows, err
}

func (s *surveyor) observeFields(p *profile, items []source.Value) error {
	for i := range items {
		f, err := p.field(i, items[i].Name)
		if err == nil {
			err = s.observe(f, &items[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *surveyor) observe(p *profile, v *source.Value) error {
	if v.Kind == source.Null {
		return nil
	}
	s.count(&p.values, v.Text)
	if v.Kind < source.Object {
		s.bytes += int64(len(v.Text))
		s.observeScalar(p, v.Kind, v.Text)
		return nil
	}
	e := p.expected
	switch {
	case e != nil && e.index == nil && e.element == nil:
		s.bytes += int64(len(v.Text))
		return nil // It is to be kept as JSON text, or refused.
	case v.Kind == source.Object && (e == nil || e.key == nil):
		p.objects++
		fields, ok := v.Fields()
		if !ok {
			return errManyKeys
		}
		return s.observeFields(p, fields)
	case v.Kind == source.List:
		p.lists++
	default:
		p.maps++
	}
	key, element := p.inner()
	return v.Each(func(i int, item *source.Value) error {
		if v.Kind == source.Map && i%2 == 0 {
			return s.observe(key, item)
		}
		return s.observe(element, item)
	})
}

// merge adds the profile of a later block.
func (p *profile) merge(later *profile) error {
	p.values.merge(later.values)
	p.objects, p.lists, p.maps = p.objects+later.objects, p.lists+later.lists, p.maps+later.maps
	p.scalars.merge(&later.scalars)
	for i, field := range later.fields {
		f, err := p.field(i, field.name)
		if err == nil {
			err = f.merge(field)
		}
		if err != nil {
			return err
		}
	}
	if later.element == nil {
		return nil
	}
	key, element := p.inner()
	return errors.Join(key.merge(later.key), element.merge(later.element))
}
