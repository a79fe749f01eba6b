package evaluators

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/sql/analyze"
)

func init() { registry["ratio"] = gatherRatios }

// gatherRatios finds the KPIs that misuse ratios, and checks stored ratios on the added rows.
func gatherRatios(ctx context.Context, s *subject, in *facts.Input) error {
	tables := s.tablesAtHead()
	for _, t := range s.tables {
		if err := declareRatios(ctx, s, t, tables, &in.Ratio); err != nil {
			return err
		}
	}
	for _, d := range s.kpis {
		misuses, err := lintKPI(ctx, s, d, tables)
		if err != nil {
			return fmt.Errorf("%s: KPI %s: %w", d.Place, d.Name, err)
		}
		// They may be waiting for their figures.
		s.then(func() { in.Ratio.Misuses = append(in.Ratio.Misuses, misuses...) })
	}
	return nil
}

// declareRatios adds to tables what the config declares of the columns of t, and checks each declared ratio.
func declareRatios(ctx context.Context, s *subject, t *table, tables analyze.Tables, out *facts.Ratio) error {
	known := tables[t.Name]
	known.Ratios, known.Additive = map[int]sql.Expr{}, map[int]bool{}
	tables[t.Name] = known
	for _, name := range slices.Sorted(maps.Keys(t.rules.Columns)) {
		rules := t.rules.Columns[name]
		field, found, existed := declaredField(t, name)
		if found && rules.Additive != nil {
			known.Additive[field.ID] = *rules.Additive
		}
		// A namespace's rules serve tables without the column, and a dropped one is the schema gate's.
		if rules.Ratio == "" || !found && (existed || s.Config.Tables[t.Name].Columns[name].Ratio == "") {
			continue
		}
		if err := checkStoredRatio(ctx, s, t, field, rules, tables, out); err != nil {
			return fmt.Errorf("%s: the ratio %s.%s: %w", rules.Place, t.Name, name, err)
		}
	}
	return nil
}

// checkStoredRatio compares a declared ratio column with its parts on each added row.
func checkStoredRatio(ctx context.Context, s *subject, t *table, field mask.Field, rules config.Column, tables analyze.Tables, out *facts.Ratio) error {
	if field.Type == nil {
		return errors.New("the table has no such column; correct the name or remove the entry")
	}
	expr, err := sql.ParseExpr(ctx, s.parser, rules.Ratio)
	if err != nil {
		return err
	}
	tables[t.Name].Ratios[field.ID] = expr
	fact := facts.StoredRatio{Table: t.Name, Column: field.Path, Ratio: rules.Ratio, Place: facts.Place(rules.Place), Lost: lostPart(t, expr)}
	if fact.Lost != "" {
		s.then(func() { out.Stored = append(out.Stored, fact) })
		return nil
	}
	if err := analyze.CheckRatio(expr, t.Name, tables); err != nil {
		return err
	}
	// With no added row nothing is measured, but a faulty declaration still shows.
	values, err := storedRatioValues(ctx, s.parser, t.Name, field, tables)
	if err != nil || len(t.Added) == 0 {
		return err
	}
	counted := askCounts(&s.sheet, plan.Measure{
		Name: fmt.Sprintf("the ratio %s.%s (%s)", t.Name, field.Path, rules.Place), Table: t.Name, Rows: plan.Added, Values: values,
	})
	s.then(func() {
		fact.Rows, fact.Wrong, fact.Missing = counted.of(values[0]), counted.of(values[1]), counted.of(values[2])
		if example := counted.result.Head[0].Values[3:]; len(example) > 0 && example[0].Text != nil {
			fact.Stored, fact.Expected, _ = strings.Cut(*example[0].Text, " ")
		}
		out.Stored = append(out.Stored, fact)
	})
	return nil
}

// lostPart names a column of a declared ratio that this change takes away.
func lostPart(t *table, expr sql.Expr) string {
	for column := range sql.All[*sql.ColumnRef](expr) {
		if name := strings.Join(column.Parts, "."); t.lost(name) {
			return name
		}
	}
	return ""
}

// declaredField finds the head's field that the config calls name, also if it
// has been renamed since. existed says whether any of the schemas had the name.
func declaredField(t *table, name string) (field mask.Field, found, existed bool) {
	for _, schema := range slices.Concat([]*iceberg.Schema{t.Head.Schema, t.Base.Schema, t.before}, t.Table.Metadata().Schemas()) {
		if schema == nil {
			continue
		}
		if named, ok := schema.FindFieldByNameCaseInsensitive(name); ok {
			fields := mask.Fields(t.Head.Schema)
			if i := slices.IndexFunc(fields, func(f mask.Field) bool { return f.ID == named.ID }); i >= 0 {
				return fields[i], true, true
			}
			existed = true
		}
	}
	return mask.Field{}, false, existed
}

// storedRatioValues returns the aggregates that count all rows, the wrong ones and those with
// no ratio, and one that gives an example of a wrong one, unless that would show a restricted cell.
func storedRatioValues(ctx context.Context, p sql.Parser, table string, field mask.Field, tables analyze.Tables) ([]string, error) {
	var path []string
	for _, parent := range field.Parents {
		if _, ok := parent.Type.(*iceberg.StructType); !ok {
			return nil, fmt.Errorf("it is inside the list or map %s; only a column or a struct's field can be a ratio", parent.Name)
		}
		path = append(path, parent.Name)
	}
	path = append(path, field.Name)

	exact, places := unrounded(tables[table].Ratios[field.ID])
	quotient, err := readableSQL(ctx, p, exact)
	if err != nil {
		return nil, err
	}
	column := sql.Ident(path...)
	row, err := analyze.CompareStored(column, quotient, field.Type, places)
	if err != nil {
		return nil, err
	}
	values := []string{allRows, rowsWhere(row.Wrong), rowsWhere(column + " IS NULL AND " + row.Defined)}
	cells, err := p.ParseQuery(ctx, "SELECT "+column+", "+quotient+" FROM "+sql.TableIdent(table))
	if err != nil {
		return nil, err
	}
	if analyze.Exposure(cells, tables) == nil {
		values = append(values, fmt.Sprintf("min(concat(%s, ' ', CASE WHEN %s THEN printf('%%.9g', %s) ELSE 'null' END)) FILTER (WHERE %s)",
			column, row.Defined, row.Expected, row.Wrong))
	}
	return values, nil
}

// unrounded returns a declared ratio without its rounding, and that rounding's places.
func unrounded(expr sql.Expr) (sql.Expr, int) {
	call, ok := expr.(*sql.FunctionCall)
	switch {
	case !ok || call.Function().Meaning != sql.Round:
	case len(call.Args) == 1:
		return call.Args[0], 0
	case len(call.Args) == 2:
		if constant, ok := call.Args[1].(*sql.Constant); ok {
			if places, err := strconv.Atoi(fmt.Sprint(constant.Value.Data)); err == nil {
				return call.Args[0], places
			}
		}
	}
	return expr, analyze.Unrounded
}
