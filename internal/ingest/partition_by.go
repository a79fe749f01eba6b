package ingest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/support/option"
)

var (
	partitionTerm = regexp.MustCompile(`^(?i)(identity|year|month|day|hour|bucket|truncate)s?\s*\((?:\s*(\d+)\s*,)?(.+?)(?:,\s*(\d+)\s*)?\)$`)
	partitionList = regexp.MustCompile(`(?:\([^)]*\)|[^,(])+`)
)

func (im *importer) partitionSpec() (iceberg.PartitionSpec, error) {
	var fields []iceberg.PartitionOption
	for _, list := range im.PartitionBy {
		terms := partitionList.FindAllString(list, -1)
		if strings.Count(list, "(") != strings.Count(list, ")") {
			terms = []string{list}
		}
		for _, term := range terms {
			field, err := im.partitionField(strings.TrimSpace(term))
			if err != nil {
				return iceberg.PartitionSpec{}, option.Errorf("%s %s: %w", setting.PartitionBy, shellWord(term), err)
			}
			fields = append(fields, field)
		}
	}
	spec, err := iceberg.NewPartitionSpecOpts(fields...)
	if err != nil {
		return spec, option.Errorf("%s: %w", setting.PartitionBy, err)
	}
	return spec, nil
}

func (im *importer) partitionField(term string) (iceberg.PartitionOption, error) {
	const forms = "write COLUMN, year(COLUMN), month(COLUMN), day(COLUMN), hour(COLUMN), bucket(N, COLUMN) or truncate(N, COLUMN)"
	kind, name, width := "identity", term, ""
	if m := partitionTerm.FindStringSubmatch(term); m != nil {
		kind, name, width = strings.ToLower(m[1]), strings.TrimSpace(m[3]), m[2]+m[4]
	}
	at, _, _ := indexFields(im.schema.Fields()).find(name)
	n, _ := strconv.ParseInt(width, 10, 32)
	sized := kind == "bucket" || kind == "truncate"
	switch {
	case at == ambiguous && strings.Contains(name, "("), sized != (n > 0):
		return nil, errors.New(forms)
	case at == ambiguous:
		return nil, im.errNoColumn(name)
	}
	column, spelt := im.schema.Field(at), kind
	if sized {
		spelt = fmt.Sprintf("%s[%d]", kind, n)
	}
	transform, err := iceberg.ParseTransform(spelt)
	if err != nil {
		return nil, err
	}
	if _, nested := column.Type.(iceberg.NestedType); nested || !transform.CanTransform(column.Type) {
		return nil, option.Errorf("%s is %s, which has no %s; choose another column, or set its type with %s", column.Name, typeName(column.Type), kind, setting.Types)
	}
	fieldName := column.Name
	if kind != "identity" {
		fieldName += "_" + kind
	}
	return iceberg.AddPartitionFieldBySourceID(column.ID, fieldName, transform, im.schema, nil), nil
}

// checkPartitioning lets the command that created a table be run again, but
// not ask in vain for other partitions.
func (im *importer) checkPartitioning() error {
	if len(im.PartitionBy) == 0 {
		return nil
	}
	want, err := im.partitionSpec()
	if err != nil {
		return err
	}
	terms := func(spec iceberg.PartitionSpec) (out []string) {
		for _, field := range spec.Fields() {
			name, _ := im.schema.FindColumnName(field.SourceID())
			out = append(out, fmt.Sprintf("%s(%s)", field.Transform, name))
		}
		return out
	}
	if has := terms(im.target.table.Spec()); !slices.Equal(has, terms(want)) {
		return option.Errorf("%s exists already, with the partitioning [%s], which import doesn't change; leave out %s", im.Table, strings.Join(has, ", "), setting.PartitionBy)
	}
	return nil
}
