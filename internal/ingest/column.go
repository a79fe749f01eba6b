package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// column is a field of the table being written, at any depth, with the parts
// of the files that feed it.
type column struct {
	// The Type of a nested column is only its shape: field() builds the rest.
	// That of a new leaf is nil until it is inferred.
	iceberg.NestedField
	path  string
	isNew bool
	// position is its place in its parent.
	position int
	feeds    []feed
	// inner holds a struct's fields, a list's element, or a map's key and value.
	inner []*column

	restricted, onRead, tokenized bool
	// masked matches the cells that another tool has masked already.
	masked *regexp.Regexp
}

// feed is one file's part of a column.
type feed struct {
	in *input
	*profile
}

func existingColumn(field iceberg.NestedField, parent string) *column {
	c := &column{NestedField: field, path: join(parent, field.Name)}
	for _, inner := range lake.Children(field.Type) {
		c.inner = append(c.inner, existingColumn(inner, c.path))
	}
	return c
}

func join(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

// walk visits c and all inside it, parents first.
func (c *column) walk(visit func(*column)) {
	visit(c)
	for _, inner := range c.inner {
		inner.walk(visit)
	}
}

// width is the number of cells that hold a null of c: one, and those of a struct's fields.
func (c *column) width() int {
	cells := 1
	if _, ok := c.Type.(*iceberg.StructType); ok {
		for _, inner := range c.inner {
			cells += inner.width()
		}
	}
	return cells
}

// field returns the column as Iceberg describes it, with string for a type not yet known.
func (c *column) field() iceberg.NestedField {
	out := c.NestedField
	inner := lists.Map(c.inner, (*column).field)
	out.Type = lake.WithChildren(cmp.Or[iceberg.Type](c.Type, iceberg.StringType{}), inner)
	return out
}

func (c *column) fields() []iceberg.NestedField {
	return c.field().Type.(*iceberg.StructType).FieldList
}

func (c *column) attach(f feed) {
	f.column, c.feeds = c, append(c.feeds, f)
}

// bind matches the parts of c's feeds with the columns inside it, and adds
// columns for those that match none.
func (im *importer) bind(c *column) error {
	if c.isNew && c.Type == nil {
		c.shape()
	}
	if _, ok := c.Type.(*iceberg.StructType); ok {
		if err := im.bindFields(c); err != nil {
			return err
		}
	} else if len(c.inner) > 0 {
		for _, f := range c.feeds {
			key, element := f.inner()
			c.inner[len(c.inner)-1].attach(feed{f.in, element})
			if _, isMap := c.Type.(*iceberg.MapType); isMap {
				c.inner[0].attach(feed{f.in, key})
			}
		}
	}
	for _, inner := range c.inner {
		if err := im.bind(inner); err != nil {
			return err
		}
	}
	return nil
}

// shape makes a new column nested if all its values are nested alike.
func (c *column) shape() {
	var objects, lists, entries, scalars int64
	fields := 0
	for _, f := range c.feeds {
		objects, lists, entries, fields = objects+f.objects, lists+f.lists, entries+f.maps, fields+len(f.fields)
		scalars += f.numbers + f.nonFinite + f.bools + f.dates + f.clocks + f.others.count
	}
	switch {
	case objects+lists+entries == 0:
	case scalars+lists+entries == 0 && fields > 0:
		c.Type = &iceberg.StructType{}
	case scalars+objects+entries == 0:
		c.Type, c.inner = &iceberg.ListType{}, []*column{c.child("element")}
	case scalars+objects+lists == 0:
		c.Type, c.inner = &iceberg.MapType{}, []*column{c.child("key"), c.child("value")}
		c.inner[0].Required = true
	default:
		c.Type = iceberg.StringType{}
	}
}

func (c *column) child(name string) *column {
	return &column{NestedField: iceberg.NestedField{Name: name}, path: join(c.path, name), isNew: true}
}

func (im *importer) bindFields(c *column) error {
	index := indexFields(c.fields())
	for _, f := range c.feeds {
		for _, part := range f.fields {
			at, loose, found := index.find(part.name)
			// In a header, a_b and ab are two columns. In JSON they may be one, on different lines.
			if found && at != ambiguous && f.in.layout.Format != source.JSONL && c.inner[at].fedBy(f.in) {
				if !loose || !c.inner[at].isNew {
					return fmt.Errorf("%s: two of its columns are both %s; rename one", f.in.Name, c.inner[at].path)
				}
				found = false
			}
			switch {
			case found && at == ambiguous:
				return fmt.Errorf("%s: column %s could be more than one of the table's; spell it exactly as the table does", f.in.Name, join(c.path, part.name))
			case !found && strings.TrimSpace(part.name) == "":
				return fmt.Errorf("%s: a column has no name; give it one", f.in.Name)
			case !found && c == im.root && im.Rules.Quarantine != nil && lake.IsSideColumn(part.name):
				part.leftOut = true
				im.notice("%s: the column %s belongs to %s, and is left out", f.in.Name, part.name, im.Rules.Quarantine.Table)
				continue
			case !found:
				at = len(c.inner)
				c.inner = append(c.inner, im.newColumn(c, part))
				index.add(c.inner[at].Name, at)
			}
			c.inner[at].position = at
			c.inner[at].attach(feed{f.in, part})
		}
	}
	if len(c.inner) > source.MaxColumns {
		return fmt.Errorf("the table would be over the limit of %d columns", source.MaxColumns)
	}
	return nil
}

// comesAsText reports that some of a nested column's values are text, which the survey doesn't look inside.
func (c *column) comesAsText() bool {
	return slices.ContainsFunc(c.feeds, func(f feed) bool { return f.values.count > f.objects+f.lists+f.maps })
}

func (c *column) fedBy(in *input) bool { return len(c.feeds) > 0 && c.feeds[len(c.feeds)-1].in == in }

// newColumn takes the config's spelling of a name where the two differ by more
// than case, or "E-mail" would escape the tags that the config puts on email.
func (im *importer) newColumn(parent *column, part *profile) *column {
	name := strings.TrimSpace(part.name)
	for _, configured := range slices.Sorted(maps.Keys(im.Rules.Columns)) {
		own, ok := strings.CutPrefix(strings.ToLower(configured), strings.ToLower(join(parent.path, "")))
		if ok && !strings.Contains(own, ".") && !strings.EqualFold(own, name) && spellings(own)[2] == spellings(name)[2] &&
			!slices.ContainsFunc(parent.inner, func(c *column) bool { return strings.EqualFold(c.Name, own) }) {
			name = configured[max(0, len(configured)-len(own)):]
		}
	}
	c := parent.child(name)
	if part.expected != nil {
		c.Type = part.expected.typ // The user pinned it.
	}
	return c
}

// number gives each new column the next free field id, level by level as catalogs do.
func (c *column) number(last *int) {
	for _, inner := range c.inner {
		if inner.isNew {
			*last++
			inner.ID = *last
		}
	}
	for _, inner := range c.inner {
		inner.number(last)
	}
}

// restrict marks the restricted columns. All inside one is restricted too.
func (im *importer) restrict(c *column, restricted mask.Columns, outer *mask.Column) (err error) {
	rule := outer
	if own, ok := restricted[c.ID]; ok && (outer == nil || !own.OnRead) {
		rule = &own
	}
	if rule != nil {
		c.restricted, c.onRead = true, rule.OnRead
		c.tokenized = !rule.OnRead && !im.NoTokens && len(c.inner) == 0
		if c.isNew && !rule.OnRead && len(c.inner) == 0 {
			c.Type = cmp.Or[iceberg.Type](c.Type, iceberg.StringType{})
		}
		if rule.Pattern != "" {
			if c.masked, err = regexp.Compile(rule.Pattern); err != nil {
				return fmt.Errorf("the mask_pattern of %s: %w", c.path, err)
			}
		}
	}
	for _, inner := range c.inner {
		if err := im.restrict(inner, restricted, rule); err != nil {
			return err
		}
	}
	return nil
}
