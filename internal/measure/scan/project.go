package scan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/storage/parquetfile"
)

// projection writes the SQL that turns files of one layout into a table's
// columns. It matches by field id at every depth, which DuckDB's own `schema`
// option doesn't: that reads a renamed struct field, or a file with no ids, as null.
type projection struct {
	source Source
	files  []iceberg.DataFile
	fields []fileField
	// used are the top-level columns of the files that the SQL reads.
	used []int
}

func newProjection(source Source, files []iceberg.DataFile, l *layout) (*projection, error) {
	p := &projection{source: source, files: files, fields: l.fields}
	if !hasIDs(p.fields) {
		if p.fields = withMapping(p.fields, source.NameMapping); !hasIDs(p.fields) {
			return nil, fmt.Errorf("read %s: it has no field ids, and the table's schema.name-mapping.default names none of its columns", files[0].FilePath())
		}
	}
	return p, nil
}

// from reads the files, naming their columns by position: their own names may
// clash with each other, or with DuckDB's file_index and file_row_number.
func (p *projection) from(paths []string) string {
	aliases := make([]string, len(p.fields))
	for i := range aliases {
		aliases[i] = fmt.Sprint("c", i)
	}
	// Parquet's bounds leave NaN out, so by default a filter would skip files that hold it.
	return "read_parquet(" + list(paths, sql.Literal) + ", hive_partitioning = false, can_have_nan = true) AS f(" + strings.Join(aliases, ", ") + ")"
}

func (p *projection) column(want iceberg.NestedField) (string, error) {
	if _, ok := SQLType(want.Type); !ok {
		return "", fmt.Errorf("column %s has the type %s, which wapgate can't read", want.Name, want.Type)
	}
	return p.member(want, p.fields, 0, func(i int) string {
		p.used = append(p.used, i)
		return fmt.Sprint("c", i)
	})
}

// member finds a field among those of a file or of a struct in it.
func (p *projection) member(want iceberg.NestedField, have []fileField, depth int, access func(int) string) (string, error) {
	at := slices.IndexFunc(have, func(f fileField) bool { return f.id == want.ID })
	if at < 0 {
		return p.absent(want)
	}
	return p.value(want, have[at], depth, access(at))
}

// absent gives a field that the files lack its identity partition's value, or
// else its initial default.
func (p *projection) absent(want iceberg.NestedField) (string, error) {
	values := make([]string, len(p.files))
	for i, file := range p.files {
		v := want.InitialDefault
		if partition, ok := p.source.identityValue(file, want.ID); ok {
			v = partition
		}
		var err error
		if values[i], err = Constant(v, want.Type); err != nil {
			return "", fmt.Errorf("column %s of %s: %w", want.Name, file.FilePath(), err)
		}
	}
	if !slices.ContainsFunc(values, func(v string) bool { return v != values[0] }) {
		return values[0], nil
	}
	return "[" + strings.Join(values, ", ") + "][CAST(file_index AS BIGINT) + 1]", nil
}

func (p *projection) value(want iceberg.NestedField, have fileField, depth int, cell string) (string, error) {
	converted, err := p.convert(want, have, depth, cell)
	switch {
	case slices.ContainsFunc(p.files, func(f iceberg.DataFile) bool { return !lake.HasOldType(f, want.ID) }):
		return converted, err
	case err != nil:
		return Constant(nil, want.Type)
	}
	return "TRY(" + converted + ")", nil
}

func (p *projection) convert(want iceberg.NestedField, have fileField, depth int, cell string) (string, error) {
	if have.read == asNull {
		return Constant(nil, want.Type)
	}
	item := fmt.Sprint("x", depth)
	switch t := want.Type.(type) {
	case *iceberg.StructType:
		if have.kind != parquetfile.Struct {
			break
		}
		members := make([]string, len(t.FieldList))
		for i, f := range t.FieldList {
			v, err := p.member(f, have.children, depth, func(i int) string { return fmt.Sprintf("struct_extract_at(%s, %d)", cell, i+1) })
			if err != nil {
				return "", err
			}
			members[i] = sql.Literal(f.Name) + ": " + v
		}
		return "CASE WHEN " + cell + " IS NOT NULL THEN {" + strings.Join(members, ", ") + "} END", nil
	case *iceberg.ListType:
		if have.kind != parquetfile.List {
			break
		}
		element, err := p.value(t.ElementField(), have.children[0], depth+1, item)
		return fmt.Sprintf("list_transform(%s, lambda %s: %s)", cell, item, element), err
	case *iceberg.MapType:
		if have.kind != parquetfile.Map {
			break
		}
		key, err := p.value(t.KeyField(), have.children[0], depth+1, "struct_extract_at("+item+", 1)")
		if err != nil {
			return "", err
		}
		value, err := p.value(t.ValueField(), have.children[1], depth+1, "struct_extract_at("+item+", 2)")
		return fmt.Sprintf("map_from_entries(list_transform(map_entries(%s), lambda %s: {'key': %s, 'value': %s}))", cell, item, key, value), err
	default:
		if have.kind == parquetfile.Primitive {
			return p.primitive(t, have, cell)
		}
	}
	return "", fmt.Errorf("read %s: its field %s is not a %s, as the table says", p.files[0].FilePath(), have.name, want.Type)
}

func (p *projection) primitive(want iceberg.Type, have fileField, cell string) (string, error) {
	typ, _ := SQLType(want)
	zoned := have.read == asTimestampTZ || have.read == nanosAsTimestampTZ
	if have.read == int96AsTimestamp {
		cell = checkedINT96(have.name, cell)
	}
	switch {
	// A plain cast between text and bytes would read and write escapes such as \x41.
	case typ == "VARCHAR" && have.read == asBlob:
		cell = "decode(" + cell + ")"
	case typ == "BLOB" && have.read == asText:
		cell = "encode(CAST(" + cell + " AS VARCHAR))"
	case typ == "TIMESTAMP_NS" && (have.read == int96AsTimestamp || have.read == nanosAsTimestampTZ):
		return "", fmt.Errorf("read %s: its field %s is a timestamp_ns stored as INT96 or with a zone, and DuckDB would drop the nanoseconds; rewrite the file", p.files[0].FilePath(), have.name)
	// A plain cast between the two kinds of timestamp would use the session's zone.
	case typ == "TIMESTAMPTZ" && !zoned:
		cell = "timezone('UTC', CAST(" + cell + " AS TIMESTAMP))"
	case (typ == "TIMESTAMP" || typ == "TIMESTAMP_NS") && zoned:
		// Infinity has no epoch, and is the same in every zone.
		cell = "coalesce(make_timestamp(epoch_us(" + cell + ")), CAST(" + cell + " AS TIMESTAMP))"
	}
	return "CAST(" + cell + " AS " + typ + ")", nil
}

// checkedINT96 fails on a time before the first Julian day. An INT96 needs a negative
// day for that, which DuckDB takes to be unsigned. Spark writes one for its last years too.
func checkedINT96(name, cell string) string {
	message := "the field " + name + " holds an INT96 timestamp long before 4713 BC or after the year 287,000, which DuckDB misreads; rewrite its file"
	return fmt.Sprintf("CASE WHEN %[1]s < TIMESTAMP '4714-11-24 (BC)' THEN error(%[2]s) ELSE %[1]s END", cell, sql.Literal(message))
}
