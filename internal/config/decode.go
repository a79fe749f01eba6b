package config

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wapgate/wapgate/internal/support/suggest"
)

// maxNodes stops anchors that contain themselves or multiply without end.
const maxNodes = 1_000_000

// maxDepth is far past any real file's nesting.
const maxDepth = 64

// decoder fills structs from YAML nodes, and keeps going after a fault so that
// one run lists them all.
type decoder struct {
	name   string // the file, as errors call it
	file   string // the file, as a Place calls it
	dir    string
	skip   []string // the dotted paths of keys to leave unread
	vars   variables
	faults []fault
	nodes  int
	depth  int
	// todaysDir is set for ParseOther.
	todaysDir string
}

type fault struct {
	line int
	text string
}

// value is a node, with its dotted path and the line of its key.
type value struct {
	*yaml.Node
	key, path string
	line      int
}

func (d *decoder) fail(v value, format string, args ...any) {
	d.faults = append(d.faults, fault{v.line, d.describe(v, fmt.Sprintf(format, args...))})
}

func (d *decoder) describe(v value, text string) string {
	if v.path != "" {
		text = v.path + ": " + text
	}
	return fmt.Sprintf("%s:%d: %s", d.name, v.line, text)
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// enter guards each step down the tree; the caller lowers d.depth afterwards.
func (d *decoder) enter(v value) bool {
	d.depth++
	d.nodes++
	if d.nodes == maxNodes || d.nodes < maxNodes && d.depth > maxDepth {
		d.nodes = maxNodes
		d.fail(value{line: v.line}, "anchors here contain themselves, or expand to too much")
	}
	return d.nodes < maxNodes
}

func (d *decoder) decode(v value, out reflect.Value) {
	defer func() { d.depth-- }()
	if !d.enter(v) {
		return
	}
	switch into := out.Addr().Interface().(type) {
	case *Secret:
		d.decodeSecret(v, into)
	case *Properties:
		*into = Properties{}
		d.decodeProperties(v, "", *into)
	case encoding.TextUnmarshaler:
		if text, ok := d.scalar(v); ok {
			if err := into.UnmarshalText([]byte(text)); err != nil {
				d.fail(v, "%v", err)
			}
		}
	default:
		d.decodeKind(v, out)
	}
}

func (d *decoder) decodeKind(v value, out reflect.Value) {
	switch out.Kind() {
	case reflect.Pointer:
		if !isNull(v.Node) {
			out.Set(reflect.New(out.Type().Elem()))
			d.decode(v, out.Elem())
		}
	case reflect.Struct:
		d.decodeStruct(v, out)
	case reflect.Map:
		out.Set(reflect.MakeMap(out.Type()))
		for _, entry := range d.entries(v) {
			item := reflect.New(out.Type().Elem()).Elem()
			d.decode(entry, item)
			out.SetMapIndex(reflect.ValueOf(entry.key).Convert(out.Type().Key()), item)
		}
	case reflect.Slice:
		items := listItems(v)
		out.Set(reflect.MakeSlice(out.Type(), len(items), len(items)))
		for i, item := range items {
			d.decode(item, out.Index(i))
		}
	case reflect.Interface:
		d.decodeAny(v, out)
	default:
		if text, ok := d.scalar(v); ok {
			d.decodeScalar(v, text, out)
		}
	}
}

// listItems takes a lone value for a list of one.
func listItems(v value) []value {
	if isNull(v.Node) {
		return nil
	}
	if v.Kind != yaml.SequenceNode {
		return []value{v}
	}
	items := make([]value, len(v.Content))
	for i, n := range v.Content {
		items[i] = value{Node: target(n), path: fmt.Sprintf("%s[%d]", v.path, i), line: n.Line}
	}
	return items
}

func (d *decoder) scalar(v value) (string, bool) {
	if v.Kind != yaml.ScalarNode {
		d.fail(v, "expected a single value, not a list or keys; quote text that starts with a bracket or holds `: `")
		return "", false
	}
	if isNull(v.Node) {
		d.fail(v, "the value is missing; quote it if you mean the text %q", v.Value)
		return "", false
	}
	text, err := d.vars.expand(v.Value)
	if err != nil && d.mayLackVariables(v) {
		return text + "${unset}", true
	}
	if err != nil {
		d.fail(v, "%v", err)
	}
	return text, err == nil
}

func (d *decoder) decodeScalar(v value, text string, out reflect.Value) {
	switch {
	case out.Kind() == reflect.String:
		out.SetString(text)
	case out.Kind() == reflect.Bool:
		word := strings.ToLower(text)
		out.SetBool(slices.Contains([]string{"true", "yes", "on"}, word))
		if !out.Bool() && !slices.Contains([]string{"false", "no", "off"}, word) {
			d.fail(v, "%q is neither true nor false", text)
		}
	case out.CanInt():
		n, err := parseInt(text)
		if err != nil || n < 0 || out.OverflowInt(n) {
			d.fail(v, "%q is not a whole number of 0 or more", text)
			return
		}
		out.SetInt(n)
	default:
		d.fail(v, "wapgate can't read a value of type %s", out.Type())
	}
}

// decodeAny gives what encoding/json would, with exact numbers. Dates stay text.
func (d *decoder) decodeAny(v value, out reflect.Value) {
	var into reflect.Value
	switch {
	case isNull(v.Node):
		return
	case v.Kind == yaml.MappingNode:
		into = reflect.New(reflect.TypeFor[map[string]any]()).Elem()
	case v.Kind == yaml.SequenceNode:
		into = reflect.New(reflect.TypeFor[[]any]()).Elem()
	case v.Tag == "!!bool":
		into = reflect.New(reflect.TypeFor[bool]()).Elem()
	default:
		text, _ := d.scalar(v)
		out.Set(reflect.ValueOf(text))
		if v.Style != 0 { // quoted
			return
		}
		if number := strings.ReplaceAll(text, "_", ""); numberText.MatchString(number) && (number == text || v.Tag != "!!str") {
			out.Set(reflect.ValueOf(json.Number(strings.TrimPrefix(number, "+"))))
		}
		return
	}
	d.decode(v, into)
	out.Set(into)
}

func (d *decoder) decodeSecret(v value, into *Secret) {
	if v.Kind != yaml.ScalarNode {
		d.scalar(v)
		return
	}
	text, err := d.vars.expand(v.Value)
	*into = Secret{text: text}
	if err != nil {
		*into = Secret{fault: d.describe(v, err.Error())}
	}
}

func (d *decoder) decodeProperties(v value, prefix string, into Properties) {
	defer func() { d.depth-- }()
	if !d.enter(v) {
		return
	}
	for _, entry := range d.entries(v) {
		if entry.Kind == yaml.MappingNode {
			d.decodeProperties(entry, prefix+entry.key+".", into)
		} else if !isNull(entry.Node) {
			into[prefix+entry.key], _ = d.scalar(entry)
		}
	}
}

// entries lists a mapping's keys in the file's order, then those merged in with `<<`.
func (d *decoder) entries(v value) []value {
	defer func() { d.depth-- }()
	if !d.enter(v) || isNull(v.Node) {
		return nil
	}
	if v.Kind != yaml.MappingNode {
		d.fail(v, "expected keys and values (`name: value`), not a list or a single value")
		return nil
	}
	var own, merged []value
	seen := map[string]int{}
	for i := 0; i+1 < len(v.Content); i += 2 {
		k := v.Content[i]
		entry := value{Node: target(v.Content[i+1]), path: v.path, line: k.Line}
		if k.Tag == "!!merge" {
			for _, source := range listItems(entry) {
				source.path = v.path
				merged = append(merged, d.entries(source)...)
			}
			continue
		}
		var ok bool
		if entry.key, ok = d.scalar(value{Node: target(k), path: v.path, line: k.Line}); !ok {
			continue
		}
		if first, twice := seen[entry.key]; twice {
			d.fail(entry, "the key %q is already on line %d; keep one", entry.key, first)
			continue
		}
		seen[entry.key] = k.Line
		entry.path = strings.TrimPrefix(v.path+"."+entry.shownKey(), ".")
		own = append(own, entry)
	}
	for _, entry := range merged {
		if _, overridden := seen[entry.key]; !overridden {
			seen[entry.key] = entry.line
			own = append(own, entry)
		}
	}
	return own
}

// shownKey is the key for a message. YAML reads {token:abc} as one key with no value, and what follows the colon may be a secret.
func (v value) shownKey() string {
	if name, _, joined := strings.Cut(v.key, ":"); joined && isNull(v.Node) {
		return name + ":…"
	}
	return v.key
}

// unknownKey reports a key that the struct t lacks.
func (d *decoder) unknownKey(parent, entry value, t reflect.Type) {
	at := value{path: parent.path, line: entry.line}
	stray := parent.Style&yaml.FlowStyle != 0 && isNull(entry.Node)
	if stray && holdsSecret(t) {
		d.fail(at, "a key has no value; inside {...} put a space after each colon, and quote a value that holds a comma")
		return
	}
	hint := ""
	if stray {
		hint = " Inside {...} a comma ends a value, so quote SQL that holds one."
	}
	d.fail(at, "unknown key %q; did you mean %q?%s", entry.shownKey(), suggest.Nearest(entry.key, keysOf(t)), hint)
}
