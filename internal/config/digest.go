package config

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Digest identifies what the config means. Comments, order, paths and
// connection settings don't change it; a key counts by its content.
func (c *Config) Digest() string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(canonical(reflect.ValueOf(*c), false))))
}

// digestExtra is for a struct whose meaning includes something that it read.
type digestExtra interface{ digestExtra() string }

func (p Person) digestExtra() string {
	if p.PublicKey == nil {
		return p.Key
	}
	return string(p.PublicKey)
}

// canonical writes v so that equal meanings give equal text. Unset fields are
// left out, so that a release that adds a key voids no approval.
func canonical(v reflect.Value, unordered bool) string {
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			return "null"
		}
		return canonical(v.Elem(), unordered)
	case reflect.Struct:
		parts, unordered = canonicalFields(v), true
	case reflect.Map:
		for key, item := range v.Seq2() {
			parts = append(parts, strconv.Quote(key.String())+":"+canonical(item, false))
		}
		unordered = true
	case reflect.Slice:
		for _, item := range v.Seq2() {
			parts = append(parts, canonical(item, false))
		}
	default:
		if v.Type() == reflect.TypeFor[string]() {
			return strconv.Quote(v.String())
		}
		return fmt.Sprint(v.Interface())
	}
	if unordered {
		slices.Sort(parts)
	}
	return "(" + strings.Join(parts, ",") + ")"
}

func canonicalFields(v reflect.Value) []string {
	var parts []string
	switch s := v.Interface().(type) {
	case Amount:
		return []string{s.Value, strconv.FormatBool(s.Percent)}
	case digestExtra:
		parts = append(parts, strconv.Quote(s.digestExtra()))
	}
	for f, item := range v.Fields() {
		switch tags := tagsOf(f); {
		case tags.nodigest, f.Type == reflect.TypeFor[Secret]():
		case tags.inline:
			parts = append(parts, canonicalFields(item)...)
		case tags.key != "" && !item.IsZero():
			if text := canonical(item, tags.set); text != "()" || item.Kind() == reflect.Pointer {
				parts = append(parts, tags.key+":"+text)
			}
		}
	}
	return parts
}
