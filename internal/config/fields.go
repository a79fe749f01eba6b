package config

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wapgate/wapgate/internal/support/suggest"
)

// field is a struct field's tags. The package's comment explains them.
type field struct {
	key                                   string
	inline, required, path, nodigest, set bool
	fallback, kind, positive              string
	oneof                                 []string
}

func tagsOf(f reflect.StructField) field {
	key, flags, _ := strings.Cut(f.Tag.Get("yaml"), ",")
	out := field{inline: flags == "inline", nodigest: isSecret(f)}
	if key != "-" {
		out.key = key
	}
	for option := range strings.SplitSeq(f.Tag.Get("config"), ",") {
		switch name, arg, _ := strings.Cut(option, "="); name {
		case "required":
			out.required = true
		case "path":
			out.path, out.nodigest = true, true
		case "nodigest":
			out.nodigest = true
		case "set":
			out.set = true
		case "default":
			out.fallback = arg
		case "kind":
			out.kind = arg
		case "positive":
			out.positive = arg
		case "oneof":
			out.oneof = strings.Split(arg, "|")
		}
	}
	return out
}

func keysOf(t reflect.Type) []string {
	var keys []string
	for f := range t.Fields() {
		if tags := tagsOf(f); tags.inline {
			keys = append(keys, keysOf(f.Type)...)
		} else if tags.key != "" {
			keys = append(keys, tags.key)
		}
	}
	return keys
}

func isSecret(f reflect.StructField) bool { return f.Type == reflect.TypeFor[Secret]() }

func holdsSecret(t reflect.Type) bool {
	return slices.ContainsFunc(slices.Collect(t.Fields()), isSecret)
}

// scope is what a struct's check method knows of the file.
type scope struct {
	d    *decoder
	self value
	keys map[string]value
}

type checker interface{ check(*scope) }

// has reports whether the file gives key a value.
func (s *scope) has(key string) bool {
	v, ok := s.keys[key]
	return ok && !isNull(v.Node)
}

// entries lists the keys under key, in the file's order.
func (s *scope) entries(key string) []value {
	if !s.has(key) {
		return nil
	}
	return s.d.entries(s.keys[key])
}

// errorf records a fault at key's line, or at the struct's if key is "" or absent.
func (s *scope) errorf(key, format string, args ...any) {
	at, ok := s.keys[key]
	if !ok {
		at = s.self
	}
	s.d.fail(at, format, args...)
}

var urlText = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+:/`)

// path makes p absolute, starting at the config's folder. It leaves URLs alone.
func (s *scope) path(p string) string {
	if p == "" || urlText.MatchString(p) {
		return p
	}
	if rest, ok := strings.CutPrefix(p, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(p) {
		return filepath.Clean(p)
	}
	return s.d.locate(p)
}

// shorthand lets a struct be written as the lone value of the key that it names.
type shorthand interface{ shortKey() string }

func (d *decoder) decodeStruct(v value, out reflect.Value) {
	s := &scope{d: d, self: v, keys: map[string]value{}}
	before := len(d.faults)
	if short, ok := out.Addr().Interface().(shorthand); ok && v.Kind == yaml.ScalarNode {
		s.keys[short.shortKey()] = v
	} else {
		known := keysOf(out.Type())
		for _, entry := range d.entries(v) {
			if !slices.Contains(known, entry.key) {
				d.unknownKey(v, entry, out.Type())
			}
			s.keys[entry.key] = entry
		}
	}
	d.fill(s, out, before)
}

// fill reads out's fields. before is the number of faults when the struct
// began: a struct with a fault is spared the complaints that would follow from it.
func (d *decoder) fill(s *scope, out reflect.Value, before int) {
	for f, into := range out.Fields() {
		switch tags := tagsOf(f); {
		case !f.IsExported():
		case tags.inline:
			d.fill(s, into, before)
		case f.Type == reflect.TypeFor[Place]():
			into.Set(reflect.ValueOf(Place{File: d.file, Line: s.self.line}))
		case slices.Contains(d.skip, strings.TrimPrefix(s.self.path+"."+tags.key, ".")):
			delete(s.keys, tags.key)
		case tags.key != "":
			d.fillField(s, tags, into, len(d.faults) == before)
		}
	}
	if c, ok := out.Addr().Interface().(checker); ok && len(d.faults) == before {
		c.check(s)
	}
}

func (d *decoder) fillField(s *scope, tags field, into reflect.Value, sound bool) {
	before := len(d.faults)
	if s.has(tags.key) {
		d.decode(s.keys[tags.key], into)
	}
	if len(d.faults) > before {
		return
	}
	empty := !s.has(tags.key)
	if k := into.Kind(); k == reflect.String || k == reflect.Slice || k == reflect.Map {
		empty = into.Len() == 0
	}
	switch {
	case empty && tags.fallback != "":
		d.decode(value{Node: &yaml.Node{Kind: yaml.ScalarNode, Value: tags.fallback}, line: s.self.line}, into)
	case empty && tags.required && sound:
		s.errorf(tags.key, "%q is required, and can't be empty", tags.key)
	case tags.positive != "" && into.IsZero():
		s.errorf(tags.key, "the %s must be above 0", tags.positive)
	}
	for _, text := range stringsIn(into) {
		if tags.path {
			text.SetString(s.path(text.String()))
		}
		if word := text.String(); tags.oneof != nil && word != "" && !slices.Contains(tags.oneof, word) {
			s.errorf(tags.key, "%q is not one of %s; did you mean %q?",
				word, strings.Join(tags.oneof, ", "), suggest.Nearest(word, tags.oneof))
		}
	}
}

// stringsIn returns v if it is a string, or the strings that it lists.
func stringsIn(v reflect.Value) []reflect.Value {
	switch v.Kind() {
	case reflect.String:
		return []reflect.Value{v}
	case reflect.Slice:
		var all []reflect.Value
		for i := range v.Len() {
			all = append(all, stringsIn(v.Index(i))...)
		}
		return all
	default:
		return nil
	}
}
