package sources

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/plan"
)

type semanticModel struct {
	Name     string `json:"name"`
	Relation struct {
		Database string `json:"database"`
		Schema   string `json:"schema_name"`
		Alias    string `json:"alias"`
	} `json:"node_relation"`
	Defaults struct {
		Time string `json:"agg_time_dimension"`
	} `json:"defaults"`
	PrimaryEntity string    `json:"primary_entity"`
	Entities      []element `json:"entities"`
	Dimensions    []element `json:"dimensions"`
	Measures      []measure `json:"measures"`
}

// element is an entity or a dimension.
type element struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Expr   string `json:"expr"`
	Params struct {
		Grain string `json:"time_granularity"`
	} `json:"type_params"`
}

func (e element) sql() string { return enclose(cmp.Or(e.Expr, plan.Ident(e.Name))) }

func find(elements []element, name string) (element, bool) {
	i := slices.IndexFunc(elements, func(e element) bool { return strings.EqualFold(e.Name, name) })
	if i < 0 {
		return element{}, false
	}
	return elements[i], true
}

// identifiedBy reports whether the model has at most one row for each value of an entity.
func (m semanticModel) identifiedBy(entity string) bool {
	e, _ := find(m.Entities, entity)
	return e.Type == "primary" || e.Type == "unique"
}

type measure struct {
	Name        string `json:"name"`
	Model       string `json:"semantic_model"`
	Agg         string `json:"agg"`
	Expr        string `json:"expr"`
	Time        string `json:"agg_time_dimension"`
	NonAdditive any    `json:"non_additive_dimension"`
	Params      struct {
		Percentile float64 `json:"percentile"`
		Discrete   bool    `json:"use_discrete_percentile"`
	} `json:"agg_params"`
}

func (m measure) call() (string, error) {
	if m.NonAdditive != nil {
		return "", errors.New("its measure has a non_additive_dimension; write that as a KPI with a subquery in `from`")
	}
	switch agg := strings.ToLower(m.Agg); agg {
	case "sum", "min", "max", "count", "median":
		return agg + "(%s)", nil
	case "average":
		return "avg(%s)", nil
	case "count_distinct":
		return "count(DISTINCT %s)", nil
	case "sum_boolean":
		return "sum(CASE WHEN %s THEN 1 ELSE 0 END)", nil
	case "percentile":
		if m.Params.Discrete {
			return fmt.Sprintf("quantile_disc(%%s, %v)", m.Params.Percentile), nil
		}
		// On a decimal column DuckDB would cut the interpolated value to the column's scale.
		return fmt.Sprintf("quantile_cont(CAST(%%s AS DOUBLE), %v)", m.Params.Percentile), nil
	}
	return "", fmt.Errorf("the aggregation %q isn't known", m.Agg)
}

func (l *semanticLayer) tableOf(model semanticModel) (string, error) {
	table, _ := l.project.table(model.Relation.Database, model.Relation.Schema, model.Relation.Alias)
	for id, n := range l.project.Nodes {
		if n.Kind == "model" && n.Schema == model.Relation.Schema && n.Alias == model.Relation.Alias && l.project.tables[id] == "" {
			if _, mapped := l.project.mapped([]string{n.Schema, n.Alias}); !mapped {
				return "", fmt.Errorf("its model %s is materialized as %s, not as a table", n.Name, n.Config.Materialized)
			}
		}
	}
	return table, nil
}

// measured translates the named measure, which is among those that measures gives for some model.
func (l *semanticLayer) measured(measures func(semanticModel) []measure, name string, filters []string, fill any) (figure, error) {
	for _, model := range l.Models {
		for _, m := range measures(model) {
			if m.Name != name {
				continue
			}
			f, err := l.aggregate(model, m, filters)
			if fill != nil {
				f.sql = fmt.Sprintf("coalesce(%s, %v)", f.sql, fill)
			}
			return f, err
		}
	}
	return figure{}, fmt.Errorf("there is no measure %s", name)
}

func (l *semanticLayer) aggregate(model semanticModel, m measure, templates []string) (figure, error) {
	call, err := m.call()
	if err != nil {
		return figure{}, err
	}
	table, err := l.tableOf(model)
	if err != nil {
		return figure{}, err
	}
	r := &renderer{layer: l, model: model, time: cmp.Or(m.Time, model.Defaults.Time)}
	filters := make([]string, len(templates))
	for i, template := range templates {
		if filters[i], err = r.render(template); err != nil {
			return figure{}, err
		}
	}
	f := figure{rows: rows{table: table}, sql: aggregate(call, cmp.Or(m.Expr, plan.Ident(m.Name)), filters)}
	if len(r.joins) > 0 {
		slices.Sort(r.joins)
		f.rows = rows{from: plan.TableIdent(table) + strings.Join(slices.Compact(r.joins), "")}
	}
	return f, nil
}

// renderer turns the Jinja of a filter into SQL over a model's table.
type renderer struct {
	layer *semanticLayer
	model semanticModel
	// time is the dimension that metric_time stands for.
	time  string
	joins []string
}

var (
	jinja = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}`)
	// reference matches Dimension('a__b'), TimeDimension('a__b', 'day'), Dimension('a__b').grain('day') and Entity('a').
	reference = regexp.MustCompile(`^\{\{\s*(Dimension|TimeDimension|Entity)\(\s*['"](\w+)['"]\s*` +
		`(?:,\s*(?:time_granularity_name\s*=\s*)?['"](\w+)['"]\s*)?\)(?:\.grain\(['"](\w+)['"]\))?\s*\}\}$`)
	grains = regexp.MustCompile(`^(second|minute|hour|day|week|month|quarter|year)$`)
)

func (r *renderer) render(template string) (sql string, err error) {
	sql = jinja.ReplaceAllStringFunc(template, func(text string) string {
		match := reference.FindStringSubmatch(text)
		if match == nil {
			err = cmp.Or(err, fmt.Errorf("its filter has %s, which is no Dimension, TimeDimension or Entity", text))
			return ""
		}
		value, fault := r.resolve(match[1] == "Entity", strings.ToLower(match[2]), strings.ToLower(match[3]+match[4]))
		err = cmp.Or(err, fault)
		return value
	})
	return sql, err
}

func (r *renderer) resolve(entity bool, name, grain string) (string, error) {
	path := strings.Split(name, "__")
	if last := len(path) - 1; last > 0 && grains.MatchString(path[last]) && (last > 1 || path[0] == "metric_time") {
		path, grain = path[:last], path[last]
	}
	if path[0] == "metric_time" {
		path = []string{r.time}
	}
	e, sql, err := r.element(entity, path)
	if err != nil || e.Type != "time" {
		return sql, err
	}
	if grain = cmp.Or(grain, e.Params.Grain, "day"); !grains.MatchString(grain) {
		return "", fmt.Errorf("its filter has the custom granularity %s", grain)
	}
	return "date_trunc(" + plan.Literal(grain) + ", " + sql + ")", nil
}

// element finds a dimension or an entity in the model, or in one that is a join away.
func (r *renderer) element(entity bool, path []string) (element, string, error) {
	in := func(model semanticModel) (element, bool) {
		if entity {
			return find(model.Entities, path[len(path)-1])
		}
		return find(model.Dimensions, path[len(path)-1])
	}
	link, linked := find(r.model.Entities, path[0])
	own := len(path) == 1 || len(path) == 2 && (r.model.identifiedBy(path[0]) || r.model.PrimaryEntity == path[0])
	if e, ok := in(r.model); ok && own {
		return e, e.sql(), nil
	}
	name := strings.Join(path, "__")
	for _, other := range r.layer.Models {
		e, ok := in(other)
		if !ok || !linked || len(path) != 2 || !other.identifiedBy(path[0]) {
			continue
		}
		table, err := r.layer.tableOf(other)
		key, _ := find(other.Entities, path[0])
		// The subquery shows two columns only, so that no name of the model's becomes ambiguous.
		r.joins = append(r.joins, fmt.Sprintf(" LEFT JOIN (SELECT %s AS %s, %s AS %s FROM %s) ON %s = %[2]s",
			key.sql(), plan.Ident(name+"__key"), e.sql(), plan.Ident(name), plan.TableIdent(table), link.sql()))
		return e, plan.Ident(name), err
	}
	return element{}, "", fmt.Errorf("its filter reads %s, which is neither in %s nor one join away from it", name, r.model.Name)
}
