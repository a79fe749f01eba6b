package config

import (
	"cmp"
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
	case Person: // A key counts by the content that was read, or else by its KMS reference.
		parts = append(parts, strconv.Quote(cmp.Or(string(s.PublicKey), s.Key)))
	}
	for f, item := range v.Fields() {
		switch tags := tagsOf(f); {
		case tags.nodigest:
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
