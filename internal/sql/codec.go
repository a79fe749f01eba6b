package sql

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A field's `sql` tag is its path in the JSON of DuckDB's json_serialize_sql. An
// "optional" field is left out when it is empty. The tag of an embedded struct
// lists the properties that are fixed for the node's type, and tell it from the others.

// nodeTypes has one of each node.
var nodeTypes = []Node{
	&ColumnRef{}, &Constant{}, &FunctionCall{}, &WindowCall{}, &CastExpr{}, &CaseExpr{}, &Comparison{}, &Conjunction{},
	&Operator{}, &Between{}, &Collate{}, &Lambda{}, &Star{}, &Subquery{}, &Parameter{}, &PositionalRef{}, &Default{},
	&NoTable{}, &NamedTable{}, &Join{}, &DerivedTable{}, &TableFunction{}, &ValuesList{}, &Pivot{}, &Show{}, &At{},
	&SelectQuery{}, &SetOperation{}, &RecursiveCTE{}, &Distinct{}, &OrderBy{}, &Limit{}, &LimitPercent{}, &Sample{},
}

// positions are the properties that only say where in the text something stood.
// Without them, equal SQL gives equal trees.
var positions = []string{"query_location", "named_param_map"}

type object = map[string]any

// property is a place in a JSON object, and the field or the fixed text that belongs there.
type property struct {
	path     []string
	field    []int
	optional bool
	fixed    string
}

// properties holds those of each struct in a tree, and sortedProperties has them in the order of their paths.
var properties, sortedProperties = map[reflect.Type][]property{}, map[reflect.Type][]property{}

func init() {
	for _, n := range nodeTypes {
		readTags(reflect.TypeOf(n).Elem())
	}
	for t, all := range properties {
		sortedProperties[t] = slices.SortedStableFunc(slices.Values(all), func(a, b property) int { return slices.Compare(a.path, b.path) })
	}
}

func readTags(t reflect.Type) {
	for t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || properties[t] != nil {
		return
	}
	for _, f := range reflect.VisibleFields(t) {
		tag := f.Tag.Get("sql")
		if !f.Anonymous {
			path, optional := strings.CutSuffix(tag, ",optional")
			properties[t] = append(properties[t], property{path: strings.Split(path, "."), field: f.Index, optional: optional})
			readTags(f.Type)
			continue
		}
		for pair := range strings.SplitSeq(tag, ",") {
			if path, text, ok := strings.Cut(pair, "="); ok {
				properties[t] = append(properties[t], property{path: strings.Split(path, "."), fixed: text})
			}
		}
	}
}

// in returns the object that holds the property, which it makes if need be, and the property's key there.
func (p property) in(o object) (object, string) {
	last := len(p.path) - 1
	for _, key := range p.path[:last] {
		if o[key] == nil {
			o[key] = object{}
		}
		inner, ok := o[key].(object)
		if !ok {
			return nil, "" // What is there stays, and is refused as unknown.
		}
		o = inner
	}
	return o, p.path[last]
}

// FromJSON reads a node from DuckDB's JSON, decoded with json.Number, and uses data up. What the types have
// no place for is an error, since a clause that was dropped or never visited could let wrong data pass.
func FromJSON[N Node](data any) (tree N, err error) {
	if err := decode(data, reflect.ValueOf(&tree).Elem()); err != nil {
		return tree, fmt.Errorf("read DuckDB's syntax tree: %w", err)
	}
	return tree, nil
}

func decode(data any, into reflect.Value) error {
	if data == nil {
		return nil
	}
	if into.Type() == reflect.TypeFor[any]() {
		if holdsExpr(data) {
			return errors.New("a type or a literal holds an expression")
		}
		into.Set(reflect.ValueOf(data))
		return nil
	}
	kind := into.Kind()
	switch data := data.(type) {
	case object:
		if kind == reflect.Struct {
			return decodeStruct(data, into)
		}
		return decodeNode(data, into)
	case []any:
		if kind == reflect.Slice {
			return decodeList(data, into)
		}
	case json.Number:
		if n, err := data.Int64(); err == nil && kind == reflect.Int {
			into.SetInt(n)
			return nil
		}
	default:
		if v := reflect.ValueOf(data); v.Kind() == kind {
			into.Set(v.Convert(into.Type()))
			return nil
		}
	}
	return fmt.Errorf("expected %s, found %T", into.Type(), data)
}

func holdsExpr(data any) bool {
	if o, ok := data.(object); ok {
		return o["class"] != nil || slices.ContainsFunc(slices.Collect(maps.Values(o)), holdsExpr)
	}
	items, _ := data.([]any)
	return slices.ContainsFunc(items, holdsExpr)
}

func decodeList(items []any, into reflect.Value) error {
	into.Grow(len(items))
	into.SetLen(len(items))
	for i, item := range items {
		if err := decode(item, into.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func decodeNode(o object, into reflect.Value) error {
	differs := func(p property) bool { return p.fixed != "" && len(p.path) == 1 && o[p.path[0]] != p.fixed }
	for _, n := range nodeTypes {
		t := reflect.TypeOf(n)
		if !slices.ContainsFunc(properties[t.Elem()], differs) && t.AssignableTo(into.Type()) {
			decoded := reflect.New(t.Elem())
			into.Set(decoded)
			return decodeStruct(o, decoded.Elem())
		}
	}
	return fmt.Errorf("unknown %s of the type %v", into.Type(), o["type"])
}

// decodeStruct takes each property out of o, so that what remains is unknown.
func decodeStruct(o object, into reflect.Value) error {
	for _, p := range properties[into.Type()] {
		holder, key := p.in(o)
		if p.field != nil {
			if err := decode(holder[key], into.FieldByIndex(p.field)); err != nil {
				return err
			}
		}
		delete(holder, key)
	}
	return refuseRemains(o, into.Type())
}

func refuseRemains(o object, t reflect.Type) error {
	for key, value := range o {
		if inner, ok := value.(object); ok {
			if err := refuseRemains(inner, t); err != nil {
				return err
			}
		} else if !slices.Contains(positions, key) {
			return fmt.Errorf("unknown property %q in a %s", key, t)
		}
	}
	return nil
}

// Encode writes a node as DuckDB's JSON. Equal trees give equal text, so it also serves as a key.
// An audit encodes each expression many times, so the text is written with nothing in between.
func Encode(n Node) string { return string(encode(nil, reflect.ValueOf(&n).Elem())) }

func encode(text []byte, v reflect.Value) []byte {
	switch {
	case v.Kind() == reflect.String:
		return encodeString(text, v.String())
	case v.Kind() == reflect.Bool:
		return strconv.AppendBool(text, v.Bool())
	case v.Type() == reflect.TypeFor[any]():
	case v.Kind() == reflect.Interface, v.Kind() == reflect.Pointer:
		if v.IsNil() {
			return append(text, "null"...)
		}
		return encode(text, v.Elem())
	case v.Kind() == reflect.Slice:
		text = append(text, '[')
		for i := range v.Len() {
			text = encode(separated(text), v.Index(i))
		}
		return append(text, ']')
	case v.Kind() == reflect.Struct:
		return encodeObject(text, v, sortedProperties[v.Type()], 0)
	}
	return encodePlain(text, v.Interface())
}

// encodeObject writes sorted properties whose paths agree up to a depth.
func encodeObject(text []byte, v reflect.Value, sorted []property, depth int) []byte {
	text = append(text, '{')
	for len(sorted) > 0 {
		p, within := sorted[0], 1
		for within < len(sorted) && sorted[within].path[depth] == p.path[depth] {
			within++
		}
		key := func() []byte { return append(encodeString(separated(text), p.path[depth]), ':') }
		switch {
		case len(p.path) > depth+1:
			text = encodeObject(key(), v, sorted[:within], depth+1)
		case p.field == nil:
			text = encodeString(key(), p.fixed)
		case !p.optional || !v.FieldByIndex(p.field).IsZero():
			text = encode(key(), v.FieldByIndex(p.field))
		}
		sorted = sorted[within:]
	}
	return append(text, '}')
}

// separated adds a comma, unless a list or an object has just begun.
func separated(text []byte) []byte {
	if last := text[len(text)-1]; last == '[' || last == '{' {
		return text
	}
	return append(text, ',')
}

func encodeString(text []byte, s string) []byte {
	mayBeEscaped := func(r rune) bool {
		return r < ' ' || r > '~' || r == '"' || r == '\\' || r == '<' || r == '>' || r == '&'
	}
	if strings.ContainsFunc(s, mayBeEscaped) {
		return encodePlain(text, s)
	}
	return append(append(append(text, '"'), s...), '"')
}

func encodePlain(text []byte, value any) []byte {
	plain, err := json.Marshal(value)
	if err != nil {
		panic("sql: a type or a literal holds something that isn't JSON: " + err.Error())
	}
	return append(text, plain...)
}

// Same reports whether two trees are equal.
func Same[N Node](a, b N) bool { return Encode(a) == Encode(b) }
