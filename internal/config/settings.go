package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Definitions says what a change to the config's KPIs, limits and gates takes.
type Definitions struct {
	Approvers *Approvers `yaml:"approvers" config:"required"`
	Place     Place      `yaml:"-"`
}

// Speller writes the free text under a key. Numbers, durations and words from a fixed list don't reach it.
type Speller func(key, text string) string

// Settings returns the keys that a part of the config sets, each with its value on one line.
// It leaves out defaults, and whatever the digest leaves out.
func Settings(part any, spell Speller) map[string]string {
	settings := map[string]string{}
	for f, v := range reflect.ValueOf(part).Fields() {
		switch tags := tagsOf(f); {
		case tags.nodigest:
		case tags.inline:
			maps.Copy(settings, Settings(v.Interface(), spell))
		case tags.key == "", v.IsZero() && (tags.fallback == "" || v.Kind() != reflect.Bool):
		default:
			if text := writeValue(v, tags, spell); text != tags.fallback && text != "[]" {
				settings[tags.key] = text
			}
		}
	}
	return settings
}

// OneLine writes a part of the config as `{key: value, ...}`. One that has only defaults is "on".
func OneLine(part any, spell Speller) string {
	settings := Settings(part, spell)
	if len(settings) == 0 {
		return "on"
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		pairs = append(pairs, key+": "+settings[key])
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

func writeValue(v reflect.Value, tags field, spell Speller) string {
	v = reflect.Indirect(v)
	switch value := v.Interface().(type) {
	case string:
		if tags.oneof != nil {
			return value
		}
		return spell(tags.key, value)
	case Percent:
		return string(value) + "%"
	case PeriodLimit:
		if value != Learned {
			return string(value) + "%"
		}
	case Amount:
		if value.Percent {
			return value.Value + "%"
		}
		return value.Value
	case Duration:
		return time.Duration(value).String()
	}
	switch v.Kind() {
	case reflect.Struct:
		return OneLine(v.Interface(), spell)
	case reflect.Slice:
		var items []string
		for _, item := range v.Seq2() {
			items = append(items, writeValue(item, tags, spell))
		}
		if tags.set {
			slices.Sort(items)
		}
		return "[" + strings.Join(items, ", ") + "]"
	case reflect.Map:
		return spell(tags.key, canonical(v, false))
	default:
		return fmt.Sprint(v.Interface())
	}
}

// Covers reports whether a key of `tables`, which may be a `namespace.*`, applies to a table.
func Covers(key, table string) bool { return key == table || key == namespacePattern(table) }
