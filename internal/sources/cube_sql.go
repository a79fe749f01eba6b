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

// define translates a measure. path holds the members that lead to it.
func (md *model) define(c *cube, m member, path []string) (figure, error) {
	// Columns need their cube's name only beside a join, and that shows once the SQL is written.
	w := &cubeWriter{model: md, root: c}
	f, err := w.measure(m, path)
	if err == nil && len(w.joins) > 0 {
		w = &cubeWriter{model: md, root: c, qualify: true}
		f, err = w.measure(m, path)
	}
	return f, err
}

// cubeWriter writes one measure of the cube root as plain SQL.
type cubeWriter struct {
	*model
	root    *cube
	qualify bool
	// joined names the cubes that joins brings in.
	joined, joins []string
	// inputs are the measures that this one reads.
	inputs []input
	// columns is set once the SQL reads a column or a dimension.
	columns bool
}

func enter(path []string, c *cube, m member) ([]string, error) {
	name := c.Name + "." + m.Name
	if slices.Contains(path, name) {
		return nil, fmt.Errorf("%s is defined by itself", name)
	}
	for _, key := range []string{"rolling_window", "multi_stage", "time_shift", "group_by", "reduce_by", "add_group_by", "sub_query"} {
		if value := m.Rest[key]; value != nil && value != false {
			return nil, fmt.Errorf("%s has %s, which needs Cube's own query planner", name, key)
		}
	}
	return append(slices.Clone(path), name), nil
}

func (w *cubeWriter) measure(m member, path []string) (figure, error) {
	path, err := enter(path, w.root, m)
	if err != nil {
		return figure{}, err
	}
	var call string
	switch kind := snakeCase(m.Type); kind {
	case "count":
		call, m.SQL = "count(%s)", cmp.Or(m.SQL, "*")
	case "sum", "avg", "min", "max":
		call = kind + "(%s)"
	case "count_distinct", "count_distinct_approx":
		call = "count(DISTINCT %s)"
	case "number", "number_agg":
		call = "%s"
	default:
		return figure{}, fmt.Errorf("a measure of the type %q is no single number", m.Type)
	}
	if m.SQL == "" {
		return figure{}, errors.New("it has no sql")
	}
	value, err := w.expand(w.root, m.SQL, path)
	filters := make([]string, len(m.Filters))
	for i, filter := range m.Filters {
		var fault error
		filters[i], fault = w.expand(w.root, filter.SQL, path)
		err = cmp.Or(err, fault)
	}
	switch {
	case err != nil:
		return figure{}, err
	case call == "%s" && len(filters) > 0:
		return figure{}, errors.New("it has filters but no aggregation to apply them to; filter the measures that it reads")
	case call != "%s" && len(w.inputs) > 0:
		return figure{}, fmt.Errorf("it takes the %s of the measure %s", m.Type, w.inputs[0].metric)
	}
	own, err := w.rows()
	if err != nil || len(w.inputs) == 0 {
		return figure{rows: own, sql: aggregate(call, value, filters)}, err
	}
	f, err := formula(value, w.inputs)
	if err == nil && w.columns && f.rows != own {
		err = errors.New("it mixes its own columns with measures over other rows; make each part a measure")
	}
	return f, err
}

var (
	// cubeReference matches {name}, {cube.name}, or {cube} and the dot before a column.
	cubeReference = regexp.MustCompile(`\\[{}]|\$?\{([^{}]*)\}(\.)?`)
	wholeTable    = regexp.MustCompile(`(?i)^\s*select\s+\*\s+from\s+([\w."` + "`" + `]+)\s*$`)
)

// expand replaces the references in the SQL of one of c's members.
func (w *cubeWriter) expand(c *cube, sql string, path []string) (out string, err error) {
	// Cube takes a lone name for a column of the member's own cube.
	if sql = strings.TrimSpace(sql); plainName.MatchString(sql) && !slices.Contains([]string{"true", "false", "null"}, strings.ToLower(sql)) {
		sql = "{CUBE}." + plan.Ident(sql)
	}
	out = cubeReference.ReplaceAllStringFunc(sql, func(text string) string {
		if text[0] == '\\' {
			return text[1:]
		}
		match := cubeReference.FindStringSubmatch(text)
		value, fault := w.reference(c, strings.Split(strings.TrimSpace(match[1]), "."), match[2] != "", path)
		err = cmp.Or(err, fault)
		return value
	})
	if len(out) > mostSQL {
		return "", fmt.Errorf("its SQL would be over %d bytes long", mostSQL)
	}
	return out, err
}

func (w *cubeWriter) reference(c *cube, parts []string, dotted bool, path []string) (string, error) {
	written, owner := strings.Join(parts, "."), c
	if parts[0] == "CUBE" || parts[0] == "TABLE" {
		parts = parts[1:]
	} else if other := w.cubes[parts[0]]; other != nil && (dotted || len(parts) > 1) {
		owner, parts = other, parts[1:]
	}
	if len(parts) == 0 && dotted {
		w.columns = true
		if err := w.join(owner); err != nil || !w.qualify {
			return "", err
		}
		return plan.Ident(owner.Name) + ".", nil
	}
	if len(parts) == 1 && !dotted {
		if m, ok := named(owner.Measures, parts[0]); ok {
			return w.input(owner, m, path)
		}
		if m, ok := named(slices.Concat(owner.Dimensions, owner.Segments), parts[0]); ok {
			w.columns = true
			return w.dimension(owner, m, path)
		}
	}
	return "", fmt.Errorf("{%s} is no measure, dimension or segment of the model", written)
}

func (w *cubeWriter) input(c *cube, m member, path []string) (string, error) {
	name := c.Name + "." + m.Name
	if i := slices.IndexFunc(w.inputs, func(in input) bool { return in.metric == name }); i >= 0 {
		return placeholder(i), nil
	}
	f, err := w.define(c, m, path)
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	w.inputs = append(w.inputs, input{figure: f, label: c.Name + "_" + m.Name, metric: name})
	return placeholder(len(w.inputs) - 1), nil
}

func (w *cubeWriter) dimension(c *cube, m member, path []string) (string, error) {
	path, err := enter(path, c, m)
	if err != nil {
		return "", err
	}
	if m.SQL == "" && m.Case == nil {
		return "", fmt.Errorf("the dimension %s has no sql", m.Name)
	}
	expand := func(sql string) string {
		out, fault := w.expand(c, sql, path)
		err = cmp.Or(err, fault, w.join(c))
		return enclose(out)
	}
	if m.Case == nil {
		sql := expand(m.SQL)
		return sql, err
	}
	label := func(b branch) string {
		if computed, ok := b.Label.(map[string]any); ok {
			return expand(fmt.Sprint(computed["sql"]))
		}
		return plan.Literal(fmt.Sprint(b.Label))
	}
	sql := "CASE"
	for _, when := range m.Case.When {
		sql += " WHEN " + expand(when.SQL) + " THEN " + label(when)
	}
	if m.Case.Else != nil {
		sql += " ELSE " + label(*m.Case.Else)
	}
	return sql + " END", err
}

// join brings in a cube that has at most one row for each of the root's.
func (w *cubeWriter) join(c *cube) error {
	if c == w.root || slices.Contains(w.joined, c.Name) {
		return nil
	}
	j, _ := named(w.root.Joins, c.Name)
	if !slices.Contains([]string{"many_to_one", "one_to_one", "belongs_to", "has_one"}, snakeCase(j.Relationship)) {
		return fmt.Errorf("it reads %s, to which %s has no many_to_one or one_to_one join of its own", c.Name, w.root.Name)
	}
	w.joined = append(w.joined, c.Name)
	on, err := w.expand(w.root, j.SQL, nil)
	other, fault := w.rowsOf(c)
	w.joins = append(w.joins, " LEFT JOIN "+other.named(c.Name)+" ON "+enclose(on))
	return cmp.Or(err, fault)
}

func (w *cubeWriter) rows() (rows, error) {
	own, err := w.rowsOf(w.root)
	if len(w.joins) > 0 {
		own = rows{from: own.named(w.root.Name) + strings.Join(w.joins, "")}
	}
	return own, err
}

func (r rows) named(alias string) string {
	if r.table != "" {
		return plan.TableIdent(r.table) + " AS " + plan.Ident(alias)
	}
	return r.from + " AS " + plan.Ident(alias)
}

func (md *model) rowsOf(c *cube) (rows, error) {
	written := c.Table
	if match := wholeTable.FindStringSubmatch(c.SQL); match != nil {
		written = match[1]
	}
	switch {
	case strings.Contains(c.Table+c.SQL, "{"):
		return rows{}, fmt.Errorf("the SQL of the cube %s has a reference in braces, which only Cube can fill in", c.Name)
	case written != "":
		table, _ := md.table(strings.Split(strings.NewReplacer(`"`, "", "`", "").Replace(strings.TrimSpace(written)), ".")...)
		if !strings.Contains(table, ".") {
			return rows{}, fmt.Errorf("the table %s has no namespace; map it under cube.tables", table)
		}
		return rows{table: table}, nil
	case c.SQL == "":
		return rows{}, fmt.Errorf("the cube %s has neither sql_table nor sql", c.Name)
	}
	return rows{from: plan.Enclose(strings.TrimSpace(c.SQL))}, nil
}
