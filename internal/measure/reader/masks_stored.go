package reader

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Remask holds a block's stored report to the tags that its tables have gained since, and names
// those columns. A report doesn't say where each of its cells came from. So it loses all its
// sample rows, and is nil if what is left, or the definition of one of its KPIs, names such a column.
func (m *Masks) Remask(ctx context.Context, block *ledger.Block, r *report.Report) (_ *report.Report, columns []string, _ error) {
	var names []string
	for _, t := range block.Tables {
		fields, err := m.restrictedSince(ctx, t)
		if err != nil {
			return nil, nil, err
		}
		for _, f := range fields {
			columns, names = append(columns, t.Name+"."+f.Path), append(names, f.Name)
		}
	}
	if len(columns) == 0 {
		return r, nil, nil
	}
	dropSamples(r)
	rest := []any{r}
	for _, k := range r.KPIs {
		rest = append(rest, m.cfg.KPIs[k.Name])
	}
	text, err := json.Marshal(rest)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		if mentions(text, name) {
			return nil, columns, nil
		}
	}
	return r, columns, nil
}

// mentions reports that a name is a word of one of a JSON text's values.
func mentions(text []byte, name string) bool {
	quoted, _ := json.Marshal(name) // Text can't fail.
	word := regexp.QuoteMeta(string(quoted[1 : len(quoted)-1]))
	return regexp.MustCompile(`(?i)(\W|\\[nt]|\\u\w{4})` + word + `([^\w"]|"[^:])`).Match(text)
}

func dropSamples(r *report.Report) {
	for _, gate := range r.Gates {
		for i := range gate.Findings {
			gate.Findings[i].Sample, gate.Findings[i].DeletedSample = nil, nil
		}
	}
	for _, k := range r.KPIs {
		if k.Drivers != nil {
			k.Drivers.Rows = nil
		}
	}
}

// restrictedSince returns the fields of a sealed table that had no tag then, and have one today.
func (m *Masks) restrictedSince(ctx context.Context, t ledger.SealedTable) (fields []mask.Field, _ error) {
	if len(t.Schema) == 0 {
		return nil, nil
	}
	then, err := ledger.SchemaOf(t)
	if err != nil {
		return nil, err
	}
	// Without the catalog, a column that was renamed is known by the tags that later blocks sealed.
	live, err := m.lake.Metadata(ctx, t.Name)
	if err != nil && !errors.Is(err, catalogs.ErrOffline) {
		return nil, err
	}
	var history []*iceberg.Schema
	schemas := []*iceberg.Schema{then}
	if live != nil && live.TableUUID().String() == t.UUID {
		history, schemas = live.Schemas(), append(schemas, live.CurrentSchema())
	}
	rules, err := m.rulesOf(ctx, t.Name, t.UUID, then, nil)
	if err != nil {
		return nil, err
	}
	restricted, err := mask.WithHistory(rules, history, schemas...)
	if err != nil {
		return nil, err
	}
	last, err := m.ledger.LastSealed(ctx, t.Name, t.UUID)
	if err != nil {
		return nil, err
	}
	if last != nil {
		restricted.Keep(rules, then, last.Tags)
	}
	for _, f := range mask.Fields(then) {
		if _, now := restricted[f.ID]; now && len(t.Tags[f.ID]) == 0 {
			fields = append(fields, f)
		}
	}
	return fields, nil
}
