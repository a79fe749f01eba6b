// Package mask knows which fields are restricted, and writes the SQL that hides them.
package mask

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// Column is a restricted field, at any depth.
type Column struct {
	// Name is the dotted path in the first schema that has the field.
	Name string
	// Tags are sorted and in lower case.
	Tags []string
	// OnRead reports that the files hold plain values. Otherwise they must hold
	// only nulls, tokens and cells that match Pattern.
	OnRead  bool
	Pattern string
}

// Columns are a table's restricted fields, by field id. Whatever is inside a
// restricted struct, list or map is restricted too, but not listed.
type Columns map[int]Column

var docTag = regexp.MustCompile(`(?i)\[(pii|sox)\]`)

// DocTags returns the tags in a column's doc.
func DocTags(doc string) []string {
	var tags []string
	for _, m := range docTag.FindAllStringSubmatch(doc, -1) {
		tags = append(tags, strings.ToLower(m[1]))
	}
	return normal(tags)
}

func normal(tags []string) []string {
	slices.Sort(tags)
	return slices.Compact(tags)
}

// Restricted finds the fields that the config or the doc in any of the schemas
// tags. The newest schema comes first. A name in the config restricts every
// field that had it in one of the schemas, so a rename keeps the tags; a name
// that none has is ignored, since a namespace's rules serve many tables.
func Restricted(rules config.Table, schemas ...*iceberg.Schema) (Columns, error) {
	return WithHistory(rules, nil, schemas...)
}

// WithHistory is Restricted for a table whose past schemas are known. The config
// may name a field as any of those did, but their docs tag nothing.
func WithHistory(rules config.Table, history []*iceberg.Schema, schemas ...*iceberg.Schema) (Columns, error) {
	columns := Columns{}
	byName := map[string]config.Column{}
	for _, name := range slices.Sorted(maps.Keys(rules.Columns)) {
		rule := rules.Columns[name]
		if _, err := regexp.Compile(rule.MaskPattern); err != nil {
			return nil, fmt.Errorf("%s: mask_pattern of %s: %w", rule.Place, name, err)
		}
		byName[strings.ToLower(name)] = rule
	}
	settled := map[int]bool{}
	for i, schema := range slices.Concat(schemas, history) {
		if schema == nil {
			continue
		}
		for _, f := range Fields(schema) {
			c, seen := columns[f.ID]
			if !seen {
				c.Name = f.Path
			}
			rule := byName[strings.ToLower(f.Path)]
			c.Tags = append(c.Tags, lists.Map(rule.Tags, strings.ToLower)...)
			if i < len(schemas) {
				c.Tags = append(c.Tags, DocTags(f.Doc)...)
			}
			c.Tags = normal(c.Tags)
			if !settled[f.ID] && (rule.Mask != "" || rule.MaskPattern != "") {
				c.OnRead, c.Pattern, settled[f.ID] = rule.Mask == config.MaskOnRead, rule.MaskPattern, true
			}
			columns[f.ID] = c
		}
	}
	maps.DeleteFunc(columns, func(_ int, c Column) bool { return len(c.Tags) == 0 })
	return columns, nil
}

// Keep adds tags that the fields of a schema had when it was sealed. The rules
// still say how a field is masked once its tags have left them.
func (cs Columns) Keep(rules config.Table, schema *iceberg.Schema, tags map[int][]string) {
	for _, f := range Fields(schema) {
		if len(tags[f.ID]) == 0 {
			continue
		}
		c, ok := cs[f.ID]
		if !ok {
			c.Name = f.Path
			for _, name := range slices.Sorted(maps.Keys(rules.Columns)) {
				if strings.EqualFold(name, f.Path) {
					rule := rules.Columns[name]
					c.OnRead, c.Pattern = rule.Mask == config.MaskOnRead, rule.MaskPattern
				}
			}
		}
		c.Tags = normal(slices.Concat(c.Tags, tags[f.ID]))
		cs[f.ID] = c
	}
}

// Covers reports whether a field is restricted, or lies in one that is.
func (cs Columns) Covers(f Field) bool {
	_, covered := cs.Covering(f)
	return covered
}

// Touches reports whether any part of a field is restricted.
func (cs Columns) Touches(f Field) bool { return cs.Covers(f) || cs.AnyWithin(f.NestedField) }

// Covering returns the restriction of a field: its own, or that of what holds it.
func (cs Columns) Covering(f Field) (c Column, ok bool) {
	for _, holder := range f.Line() {
		if own, found := cs[holder.ID]; found {
			own.Tags = normal(slices.Concat(c.Tags, own.Tags))
			c, ok = own, true
		}
	}
	return c, ok
}

// AnyWithin reports whether f, or a field inside it, is restricted.
func (cs Columns) AnyWithin(f iceberg.NestedField) bool { return len(cs.Within(f)) > 0 }

// Within returns the ids of the restricted fields in f, f's own included.
func (cs Columns) Within(f iceberg.NestedField) []int {
	var ids []int
	if _, ok := cs[f.ID]; ok {
		ids = append(ids, f.ID)
	}
	if nested, ok := f.Type.(iceberg.NestedType); ok {
		for _, inner := range nested.Fields() {
			ids = append(ids, cs.Within(inner)...)
		}
	}
	return ids
}
