package evaluators

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/alike"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/sql/analyze"
)

func init() { registry["schema"] = gatherSchema }

// schema lists the changes to the tables' schemas.
type schema struct {
	subject *subject
	*facts.Schema
}

// gatherSchema compares each head's columns with the earlier ones, by field id.
func gatherSchema(ctx context.Context, s *subject, in *facts.Input) error {
	e := &schema{s, &in.Schema}
	for _, t := range s.tables {
		if !t.audited() {
			continue
		}
		e.compareColumns(t)
		if err := e.comparePartitioning(ctx, t); err != nil {
			return err
		}
		// A side table's rows may well have been set aside for their nulls.
		if len(t.Added) > 0 && !t.emptyOnMain() && t.rules.SideOf == "" {
			e.watchNulls(t)
		}
	}
	return nil
}

func byID(schema *iceberg.Schema) map[int]mask.Field {
	fields := map[int]mask.Field{}
	for _, f := range mask.Fields(schema) {
		fields[f.ID] = f
	}
	return fields
}

func (e *schema) compareColumns(t *table) {
	before, live, head := byID(t.before), byID(t.Base.Schema), byID(t.NextSchema())
	// What is inside an added or dropped column goes with it.
	topmost := func(f mask.Field, other map[int]mask.Field) bool {
		return len(f.Parents) == 0 || other[f.Parents[len(f.Parents)-1].ID].Type != nil
	}
	for _, old := range mask.Fields(t.before) {
		now, kept := head[old.ID]
		onMain, keptOnMain := live[old.ID]
		if !kept {
			if topmost(old, head) {
				e.add(t, old, facts.SchemaChange{Kind: "dropped", From: old.Type.String(), Live: !keptOnMain})
			}
			continue
		}
		if now.Name != old.Name {
			e.add(t, old, facts.SchemaChange{
				Kind: "renamed", From: old.Path, To: now.Path, Required: now.Required, Live: onMain.Name == now.Name, Loosened: t.loosens(old, head),
			})
		}
		replaced := keptOnMain && !lake.Widens(onMain.Type, now.Type)
		if _, nested := now.Type.(iceberg.NestedType); replaced || !nested && !now.Type.Equals(old.Type) {
			e.add(t, old, facts.SchemaChange{
				Kind: "retyped", From: old.Type.String(), To: now.Type.String(), Required: now.Required,
				Live: keptOnMain && onMain.Type.Equals(now.Type), Replaced: replaced,
			})
		}
		if now.Required != old.Required {
			kind := "relaxed"
			if now.Required {
				kind = "tightened"
			}
			e.add(t, old, facts.SchemaChange{Kind: kind, Required: now.Required, Live: onMain.Required == now.Required})
		}
	}
	for _, f := range mask.Fields(t.NextSchema()) {
		if _, existed := before[f.ID]; !existed && topmost(f, before) {
			required := f.Required && f.InitialDefault == nil && !t.emptyOnMain() && !t.Replaces
			e.add(t, f, facts.SchemaChange{Kind: "added", To: f.Type.String(), Required: required, Live: live[f.ID].Type != nil})
		}
	}
}

// loosens reports whether the head's name for a field, or for one inside it, makes it volatile or widens its tolerance.
func (t *table) loosens(renamed mask.Field, head map[int]mask.Field) bool {
	return slices.ContainsFunc(mask.Fields(t.before), func(old mask.Field) bool {
		now, kept := head[old.ID]
		return kept && old.IsWithin(renamed) && alike.Loosens(t.rules, old.Path, now.Path)
	})
}

// add records a change to a column, with what uses the column.
func (e *schema) add(t *table, f mask.Field, c facts.SchemaChange) {
	s := e.subject
	c.Table, c.Column = t.Name, f.Path
	if c.Kind == "added" || c.Kind == "partitioning" {
		e.Changes = append(e.Changes, c)
		return
	}
	for _, d := range s.kpis {
		uses := slices.ContainsFunc(d.Reads.Columns, func(used analyze.Column) bool {
			return used.Table == t.Name && (used.ID == f.ID || overlaps(used.Name, f.Path))
		})
		if uses {
			c.KPIs = append(c.KPIs, d.Name)
		}
		if uses && d.Broken && t.lost(f.Path) {
			c.Broken = append(c.Broken, d.Name)
		}
		heir, err := t.field(f.Path)
		readsName := slices.ContainsFunc(d.Reads.Columns, func(used analyze.Column) bool { return used.Table == t.Name && overlaps(used.Name, f.Path) })
		if readsName && err == nil && heir.ID != f.ID && !t.emptyOnMain() {
			c.Rebound = append(c.Rebound, d.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Config.Downstream)) {
		if s.reads(name, func(dependency string) bool {
			return t.isOrHolds(dependency) && overlaps(dependency, t.Name+"."+f.Path)
		}) {
			c.Consumers = append(c.Consumers, name)
		}
	}
	e.Changes = append(e.Changes, c)
}

// overlaps reports whether one dotted name is the other, or lies inside it.
func overlaps(a, b string) bool {
	a, b = strings.ToLower(a)+".", strings.ToLower(b)+"."
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}

// comparePartitioning looks at the specs of the files themselves, since Iceberg
// doesn't record which spec was the default when main was written.
func (e *schema) comparePartitioning(ctx context.Context, t *table) error {
	if t.Base.Snapshot == nil || len(t.Added) == 0 {
		return nil
	}
	specs, err := t.BaseSpecs(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", t.Name, err)
	}
	at := slices.IndexFunc(t.Added, func(u lake.Unit) bool { return !slices.Contains(specs, u.Data.SpecID()) })
	if at >= 0 && len(specs) > 0 {
		spec := t.Added[at].Data.SpecID()
		live := int(spec) == t.Table.Metadata().DefaultPartitionSpec()
		e.add(t, mask.Field{}, facts.SchemaChange{Kind: "partitioning", From: t.describeSpec(slices.Max(specs)), To: t.describeSpec(spec), Live: live})
	}
	return nil
}

func (t *table) describeSpec(id int32) string {
	var parts []string
	if spec := t.Table.Metadata().PartitionSpecByID(int(id)); spec != nil {
		for _, f := range spec.Fields() {
			name, ok := t.Head.Schema.FindColumnName(f.SourceID())
			if !ok {
				name = f.Name
			}
			if transform := f.Transform.String(); transform == "identity" {
				parts = append(parts, name)
			} else if transform != "void" {
				parts = append(parts, transform+"("+name+")")
			}
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func notNull(column mask.Field) string { return "count(" + sql.Ident(column.Name) + ")" }

// watchNulls looks for columns that are null in every added row.
func (e *schema) watchNulls(t *table) {
	var columns []mask.Field
	values := []string{allRows}
	for _, f := range mask.Fields(t.Head.Schema) {
		if _, readable := scan.SQLType(f.Type); readable && len(f.Parents) == 0 && !f.Required {
			columns, values = append(columns, f), append(values, notNull(f))
		}
	}
	added := askCounts(&e.subject.sheet, plan.Measure{Name: "the schema gate on " + t.Name, Table: t.Name, Rows: plan.Added, Values: values})
	e.subject.then(func() {
		for _, f := range columns {
			if _, existed := t.before.FindFieldByID(f.ID); existed && added.of(allRows) > 0 && added.of(notNull(f)) == 0 {
				e.addIfFilledOnMain(t, f, added.of(allRows))
			}
		}
	})
}

// addIfFilledOnMain records that a column has gone null in the added rows, unless it is in all of main's too.
func (e *schema) addIfFilledOnMain(t *table, f mask.Field, addedRows int64) {
	whole := askCounts(&e.subject.sheet, plan.Measure{
		Name: "the schema gate on " + t.Name, Table: t.Name, Rows: plan.Sides, Apart: true, Values: []string{allRows, notNull(f)},
	})
	e.subject.then(func() {
		if rows, filled := whole.onMain(allRows), whole.onMain(notNull(f)); filled > 0 {
			e.add(t, f, facts.SchemaChange{Kind: "gone_null", Rows: addedRows, NullPct: new(percentOf(rows-filled, rows))})
		}
	})
}
