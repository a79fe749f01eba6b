package spark

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// source returns a query for a side of a table.
func (t *translation) source(s measure.Source) string {
	parts := []part{{snapshot: s.Table.Base.Snapshot}}
	if !s.Base {
		parts = t.head(s.Table)
	}
	return t.union(s.Table, parts, func(p projection) []string {
		return lists.Map(s.Columns, func(c iceberg.NestedField) string { return p.field(c, p.recorded(), "") + " AS " + ident(c.Name) })
	})
}

func (t *translation) head(of *measure.Table) []part {
	parts, err := headOf(t.ctx, of.TableChange)
	t.fail(err)
	return parts
}

// union returns a query for the rows of some parts of a table, each with the select list that it is given.
func (t *translation) union(of *measure.Table, parts []part, selected func(projection) []string) string {
	queries := lists.Map(parts, func(each part) string {
		p := projection{translation: t, table: of, snapshot: each.snapshot}
		return "SELECT " + cmp.Or(strings.Join(selected(p), ", "), "1") + " FROM " + p.from() + p.where(each)
	})
	return strings.Join(queries, " UNION ALL ")
}

// projection reads one snapshot. Spark reads it with the schema that it records, and
// an audit with the head's, so fields are matched by id.
type projection struct {
	*translation
	table    *measure.Table
	snapshot *table.Snapshot
}

func (p projection) from() string {
	if p.snapshot == nil {
		return "range(0)"
	}
	id := strconv.FormatInt(p.snapshot.SnapshotID, 10)
	if p.table.Table.SnapshotByName(id) != nil {
		p.fail(fmt.Errorf("%s has a ref named %s, which Spark could take for the snapshot with that id; remove it", p.table.Name, id))
	}
	name := p.table.Ident()
	if p.catalog != "" {
		name = slices.Concat([]string{p.catalog}, name)
	}
	return ident(name...) + " VERSION AS OF " + literal(id)
}

// fileColumn is where Iceberg gives the path of a row's data file.
const fileColumn = "_file"

// where keeps the rows of a part's files.
func (p projection) where(each part) string {
	if p.snapshot == nil || each.files == nil {
		return ""
	}
	if slices.ContainsFunc(p.recorded(), func(f iceberg.NestedField) bool { return strings.EqualFold(f.Name, fileColumn) }) {
		p.refuse("the column %s of %s, which hides Iceberg's own,", fileColumn, p.table.Name)
	}
	in := " IN "
	if each.except {
		in = " NOT IN "
	}
	return " WHERE " + fileColumn + in + call("", lists.Map(each.files, literal)...)
}

func (p projection) recorded() []iceberg.NestedField {
	if p.snapshot == nil {
		return nil
	}
	return p.schemaOf(p.snapshot).Fields()
}

func (p projection) schemaOf(s *table.Snapshot) *iceberg.Schema {
	for _, schema := range p.table.Table.Metadata().Schemas() {
		if s.SchemaID != nil && schema.ID == *s.SchemaID {
			return schema
		}
	}
	return p.table.Table.Schema()
}

// field reads want from among the recorded fields. Of a type that doesn't carry
// over, it keeps only whether the value is null.
func (p projection) field(want iceberg.NestedField, recorded []iceberg.NestedField, parent string) string {
	at := slices.IndexFunc(recorded, func(f iceberg.NestedField) bool { return f.ID == want.ID })
	sql, inner := "NULL", []iceberg.NestedField(nil)
	if at >= 0 {
		sql = parent + ident(recorded[at].Name)
		if have, ok := recorded[at].Type.(*iceberg.StructType); ok {
			inner = have.FieldList
		}
	} else {
		p.checkAbsent(want)
	}
	typ := sqlTypeOf(want.Type)
	switch fields, isStruct := want.Type.(*iceberg.StructType); {
	case at < 0 && want.InitialDefault != nil:
		initial, err := scan.Constant(want.InitialDefault, want.Type)
		if p.fail(err); sparkType(typ) == "" {
			return "true"
		}
		return p.constant(initial, typ)
	case isStruct && len(fields.FieldList) > 0:
		var parts []string
		for _, f := range fields.FieldList {
			parts = append(parts, literal(f.Name), p.field(f, inner, sql+"."))
		}
		return "CASE WHEN " + sql + " IS NOT NULL THEN " + call("named_struct", parts...) + " END"
	case sparkType(typ) == "":
		return "CASE WHEN " + sql + " IS NOT NULL THEN true END"
	case plan.IsFloat(typ):
		// This keeps filters from Iceberg, whose bounds leave NaN out, and so would skip its files.
		return cast(sql, typ) + " * 1"
	}
	return cast(sql, sparkType(typ))
}

// checkAbsent refuses a field that the snapshot's schema lacks, but that its files
// may hold: migrated files, or those of a staged column once another engine has added a commit.
func (p projection) checkAbsent(f iceberg.NestedField) {
	if p.snapshot != nil && isMapped(p.table.NameMapping, f.ID) {
		p.refuse("the column %s of %s, which is in its name mapping and newer than snapshot %d,", f.Name, p.table.Name, p.snapshot.SnapshotID)
	}
	for s := p.snapshot; s != nil; {
		if _, ok := p.schemaOf(s).FindFieldByID(f.ID); ok {
			p.refuse("the column %s of %s, which an older snapshot has and snapshot %d lacks,", f.Name, p.table.Name, p.snapshot.SnapshotID)
			return
		}
		if s.ParentSnapshotID == nil {
			return
		}
		s = p.table.Table.SnapshotByID(*s.ParentSnapshotID)
	}
}

func isMapped(mapping []iceberg.MappedField, id int) bool {
	return slices.ContainsFunc(mapping, func(f iceberg.MappedField) bool {
		return f.FieldID != nil && *f.FieldID == id || isMapped(f.Fields, id)
	})
}
