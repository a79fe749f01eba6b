package reader

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// FigureMasks holds the KPI totals of many blocks to today's tags, as Remask does one report. It serves one call.
type FigureMasks struct {
	masks *Masks
	// found has what restrictedSince and restrictedToday said. Most blocks seal a table as the one before did.
	found map[string][]mask.Field
}

// ForFigures reads nothing yet.
func (m *Masks) ForFigures() FigureMasks { return FigureMasks{m, map[string][]mask.Field{}} }

// Withhold reports that a KPI may read a column of a block's tables that was restricted after
// the block. Its figure, or its move from the one before, could then be one of those cells.
func (f FigureMasks) Withhold(ctx context.Context, block *ledger.Block, kpi string) (bool, error) {
	for _, t := range block.Tables {
		key := fmt.Sprintf("%s %s %s %v", t.Name, t.UUID, t.Schema, t.Tags)
		reads, err := f.mayReadAny(kpi, key, func() ([]mask.Field, error) { return f.masks.restrictedSince(ctx, t) })
		if reads || err != nil {
			return reads, err
		}
	}
	return false, nil
}

// ReadsRestricted reports that a KPI may read a column of some tables that is restricted
// today. It is for a figure of which nobody kept the tags that it was measured under.
func (f FigureMasks) ReadsRestricted(ctx context.Context, tables []string, kpi string) (bool, error) {
	for _, name := range tables {
		reads, err := f.mayReadAny(kpi, name, func() ([]mask.Field, error) { return f.masks.restrictedToday(ctx, name) })
		if reads || err != nil {
			return reads, err
		}
	}
	return false, nil
}

// mayReadAny reports that a KPI may read one of the fields that find gives. It calls find once for each key.
func (f FigureMasks) mayReadAny(kpi, key string, find func() ([]mask.Field, error)) (bool, error) {
	if _, known := f.found[key]; !known {
		fields, err := find()
		if err != nil {
			return false, err
		}
		f.found[key] = fields
	}
	return slices.ContainsFunc(f.found[key], func(field mask.Field) bool { return f.mayRead(kpi, field.Name) }), nil
}

// restrictedToday goes by the table's last block. Of a table with none, it knows only the config's tags.
func (m *Masks) restrictedToday(ctx context.Context, table string) (fields []mask.Field, _ error) {
	for block, err := range m.ledger.History(ctx, table) {
		if err != nil {
			return nil, err
		}
		untagged := *block.Table(table)
		untagged.Tags = nil
		if fields, err = m.restrictedSince(ctx, untagged); err != nil {
			return nil, err
		}
		break
	}
	rules, _ := m.cfg.Table(table)
	for name, column := range rules.Columns {
		if len(column.Tags) > 0 {
			fields = append(fields, mask.Field{NestedField: iceberg.NestedField{Name: name[strings.LastIndex(name, ".")+1:]}})
		}
	}
	return fields, nil
}

// mayRead takes a KPI that is derived to read what any other does, and one that has left the config to read it all.
func (f FigureMasks) mayRead(kpi, column string) bool {
	defined, configured := f.masks.cfg.KPIs[kpi]
	var sql []string
	for name, k := range f.masks.cfg.KPIs {
		if name == kpi || defined.Expr != "" {
			sql = append(sql, k.SQL, k.From)
		}
	}
	text, _ := json.Marshal(sql) // Text can't fail.
	return !configured || mentions(text, column)
}
