package ingest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/support/option"
)

func (im *importer) existingFields() []iceberg.NestedField {
	if im.target == nil {
		return nil
	}
	return im.target.Schema.Fields()
}

// knownColumns lists the table's columns, then the new ones whose types the user pinned.
func (im *importer) knownColumns() ([]iceberg.NestedField, error) {
	fields := im.existingFields()
	index := indexFields(fields)
	for _, name := range slices.Sorted(maps.Keys(im.Types)) {
		t, err := parseType(im.Types[name])
		if err != nil {
			return nil, option.Errorf("%s %s: %w", setting.Types, name, err)
		}
		if at, _, _ := index.find(name); at == ambiguous {
			fields = append(fields, iceberg.NestedField{Name: name, Type: t})
		} else if !fields[at].Type.Equals(t) {
			return nil, option.Errorf("%s %s: %s has that column already, as %s, and import doesn't change a column's type", setting.Types, name, im.Table, fields[at].Type)
		}
	}
	return fields, nil
}

// plan decides where each part of each file goes, and what the new columns are.
func (im *importer) plan() error {
	im.root = existingColumn(iceberg.NestedField{Type: &iceberg.StructType{FieldList: im.existingFields()}}, "")
	for _, in := range im.taken() {
		im.root.attach(feed{in, in.profile})
	}
	if err := im.bind(im.root); err != nil {
		return err
	}
	if len(im.root.inner) == 0 && len(im.taken()) > 0 {
		return fmt.Errorf("%s has no columns to make a table of", im.taken()[0].Name)
	}
	last := 0
	if im.target != nil {
		last = im.target.table.Metadata().LastColumnID()
	}
	im.root.number(&last)
	for _, step := range []func() error{im.checkPins, im.applyRules, im.checkAbsent, im.settle, im.inferAll} {
		if err := step(); err != nil {
			return err
		}
	}
	im.schema = iceberg.NewSchema(0, im.root.fields()...)
	if im.target != nil {
		im.schema = iceberg.NewSchemaWithIdentifiers(im.target.Schema.ID, im.target.Schema.IdentifierFieldIDs, im.root.fields()...)
		if err := im.checkPartitioning(); err != nil {
			return err
		}
	}
	im.describe(im.root, false)
	return nil
}

func (im *importer) checkPins() error {
	index := indexFields(im.root.fields())
	for _, name := range slices.Sorted(maps.Keys(im.Types)) {
		if _, _, ok := index.find(name); !ok && len(im.taken()) > 0 {
			return option.Errorf("%s %s: %w", setting.Types, name, im.errNoColumn(name))
		}
	}
	return nil
}

// applyRules finds the restricted columns.
func (im *importer) applyRules() error {
	planned := iceberg.NewSchema(0, im.root.fields()...)
	restricted, err := mask.Restricted(im.Rules, planned)
	if im.target != nil && im.Restricted != nil {
		restricted, err = im.Restricted(im.target.table, planned)
	}
	if err != nil {
		return err
	}
	im.quotable = len(restricted) == 0
	return im.restrict(im.root, restricted, nil)
}

// checkAbsent looks for the table's columns that a file lacks.
func (im *importer) checkAbsent() error {
	var lacking []string
	files := map[string][]string{}
	for _, in := range im.taken() {
		fed := map[*column]bool{}
		for _, part := range in.profile.fields {
			fed[part.column] = true
		}
		var absent []string
		matched := false
		for _, c := range im.root.inner {
			matched = matched || fed[c] && !c.isNew
			if fed[c] || c.WriteDefault != nil {
				continue
			}
			absent = append(absent, c.Name)
			if c.Required {
				return fmt.Errorf("%s has no column %s, which %s requires; add it to the file", in.Name, c.Name, im.Table)
			}
		}
		if im.target != nil && !matched {
			return option.Errorf("%s has none of the columns of %s (%s); check %s", in.Name, im.Table, few(absent), setting.Table)
		}
		if key := few(absent); key != "" {
			if files[key] == nil {
				lacking = append(lacking, key)
			}
			files[key] = append(files[key], in.Name)
		}
	}
	for _, key := range lacking {
		im.warn("%s: no %s; the rows get null there", few(files[key]), key)
	}
	return nil
}

func (im *importer) inferAll() (err error) {
	im.root.walk(func(c *column) {
		if c.Type == nil && err == nil {
			c.Type, err = im.infer(c)
		}
	})
	return err
}

// describe puts the plan in the result. unsurveyed says that parent's cells may come as JSON in a cell of text.
func (im *importer) describe(parent *column, unsurveyed bool) {
	for _, c := range parent.inner {
		if c.isNew && !parent.isNew {
			im.result.NewColumns = append(im.result.NewColumns, ImportedColumn{c.path, typeName(c.field().Type)})
		}
		all, values := c.sum()
		if c.tokenized && (values > 0 || unsurveyed) {
			im.result.Tokenized = append(im.result.Tokenized, c.path)
		}
		if c.Type.Equals(iceberg.TimestampTzType{}) && all.zoned < all.dates && im.Zone == nil {
			im.notice("times in %s that have no UTC offset are taken to be in %s; pass --timezone if they are not", c.path, cmp.Or(im.DefaultZone, time.UTC))
		}
		im.describe(c, unsurveyed || c.comesAsText())
	}
}
