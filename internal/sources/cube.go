package sources

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/sqllint"
	"github.com/wapgate/wapgate/internal/suggest"
)

// cube is a cube of Cube's data model. Views only show cubes' measures again, and aren't read.
type cube struct {
	Name       string   `yaml:"name"`
	Table      string   `yaml:"sql_table"`
	SQL        string   `yaml:"sql"`
	Extends    string   `yaml:"extends"`
	Joins      []member `yaml:"joins"`
	Measures   []member `yaml:"measures"`
	Dimensions []member `yaml:"dimensions"`
	Segments   []member `yaml:"segments"`
}

// member is a measure, a dimension, a segment or a join.
type member struct {
	Name    string         `yaml:"name"`
	Type    string         `yaml:"type"`
	SQL     string         `yaml:"sql"`
	Title   string         `yaml:"title"`
	Format  any            `yaml:"format"`
	Meta    map[string]any `yaml:"meta"`
	Filters []struct {
		SQL string `yaml:"sql"`
	} `yaml:"filters"`
	Case *struct {
		When []branch `yaml:"when"`
		Else *branch  `yaml:"else"`
	} `yaml:"case"`
	Relationship string `yaml:"relationship"`
	// Rest holds the other keys, a few of which change what the member means.
	Rest map[string]any `yaml:",inline"`

	file string
	line int
}

type branch struct {
	SQL   string `yaml:"sql"`
	Label any    `yaml:"label"`
}

// UnmarshalYAML notes the member's line.
func (m *member) UnmarshalYAML(n *yaml.Node) error {
	type plain member
	m.line = n.Line
	return n.Decode((*plain)(m))
}

func named(members []member, name string) (member, bool) {
	i := slices.IndexFunc(members, func(m member) bool { return m.Name == name })
	if i < 0 {
		return member{}, false
	}
	return members[i], true
}

func snakeCase(name string) string { return strings.Join(sqllint.Words(name), "_") }

// model is a whole Cube data model.
type model struct {
	*merger
	cubes map[string]*cube
}

func mergeCube(m *merger) error {
	md := &model{merger: m, cubes: map[string]*cube{}}
	for _, root := range m.cfg.Cube.Models {
		if err := filepath.WalkDir(root, md.visit); err != nil {
			return m.failure(err)
		}
	}
	if len(md.cubes)+len(m.refused) == 0 && len(m.cfg.Cube.Models) > 0 {
		return m.failure(fmt.Errorf("there is no cube in %s; name the folder that holds the model's YAML files", strings.Join(m.cfg.Cube.Models, ", ")))
	}
	var metrics []metric
	for _, name := range slices.Sorted(maps.Keys(md.cubes)) {
		if err := md.inherit(md.cubes[name], nil); err != nil {
			return m.failure(err)
		}
		for _, measure := range md.cubes[name].Measures {
			metrics = append(metrics, metric{
				name: name + "." + measure.Name, kpi: name + "_" + measure.Name,
				title: measure.Title, format: formatOf(measure), meta: measure.Meta, place: m.place(measure.file, measure.line),
				define: func() (figure, error) { return md.define(md.cubes[name], measure, nil) },
			})
		}
	}
	names, err := m.addMetrics(metrics)
	if err = cmp.Or(err, m.outcome()); err != nil || m.cfg.Cube.API == nil {
		return err
	}
	return m.compareAll(names)
}

// compareAll adds the KPIs that came from measures to those that the API is asked for.
func (m *merger) compareAll(names map[string]string) error {
	compare := map[string]string{}
	for measure, kpi := range names {
		compare[kpi] = measure
	}
	for kpi, measure := range m.cfg.Cube.API.Compare {
		if _, ok := m.cfg.KPIs[kpi]; !ok {
			return m.failure(fmt.Errorf("api.compare names %q, which is no KPI; the nearest is %q", kpi, suggest.Nearest(kpi, m.cfg.KPINames())))
		}
		compare[kpi] = measure
	}
	m.cfg.Cube.API.Compare = compare
	return nil
}

var hundred = regexp.MustCompile(`\b100(\.0*)?\s*\*|\*\s*100(\.0*)?\b`)

func formatOf(m member) string {
	switch format := fmt.Sprint(m.Format); {
	case strings.HasPrefix(format, "currency"):
		return "currency"
	case strings.HasPrefix(format, "percent") && !hundred.MatchString(m.SQL):
		// wapgate's percent takes a fraction, so one that is multiplied out stays a number.
		return "percent"
	}
	return ""
}

func (md *model) visit(path string, entry fs.DirEntry, err error) error {
	if err != nil || entry.IsDir() || md.skips(entry.Name()) {
		return err
	}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".yml", ".yaml":
		err = md.read(path)
	case ".js", ".jinja":
		err = errors.New("only Cube can run a model in JavaScript or Jinja")
	}
	if err != nil {
		md.refuse(entry.Name(), md.place(path, 1), err)
	}
	return nil
}

func (md *model) read(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, err := config.PlainText(path, data)
	if err != nil {
		return err
	}
	if jinja.MatchString(text) {
		return errors.New("it holds Jinja, which only Cube can render")
	}
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		return err
	}
	snakeKeys(&root)
	var file struct {
		Cubes []*cube `yaml:"cubes"`
		Views any     `yaml:"views"`
	}
	if err := root.Decode(&file); err != nil {
		return err
	}
	if file.Cubes == nil && file.Views == nil && len(root.Content) > 0 {
		return errors.New("it has neither cubes nor views")
	}
	for _, c := range file.Cubes {
		if c == nil || c.Name == "" {
			return errors.New("a cube has no name")
		}
		if md.cubes[c.Name] != nil {
			return fmt.Errorf("the cube %s is defined twice", c.Name)
		}
		for i := range c.Measures {
			c.Measures[i].file = path
		}
		md.cubes[c.Name] = c
	}
	return nil
}

// snakeKeys respells keys such as sqlTable, which Cube also accepts.
func snakeKeys(n *yaml.Node) {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			child.Value = snakeCase(child.Value)
		} else {
			snakeKeys(child)
		}
	}
}

// inherit gives a cube the members of the one that it extends.
func (md *model) inherit(c *cube, path []string) error {
	if c.Extends == "" {
		return nil
	}
	parent := md.cubes[strings.Trim(c.Extends, "{}")]
	if parent == nil || slices.Contains(path, c.Name) {
		return fmt.Errorf("the cube %s extends %s, which is missing or extends it in turn", c.Name, c.Extends)
	}
	if err := md.inherit(parent, append(path, c.Name)); err != nil {
		return err
	}
	over := func(own, inherited []member) []member {
		return append(slices.DeleteFunc(slices.Clone(inherited), func(m member) bool { _, ok := named(own, m.Name); return ok }), own...)
	}
	if c.Table+c.SQL == "" {
		c.Table, c.SQL = parent.Table, parent.SQL
	}
	c.Joins, c.Measures = over(c.Joins, parent.Joins), over(c.Measures, parent.Measures)
	c.Dimensions, c.Segments = over(c.Dimensions, parent.Dimensions), over(c.Segments, parent.Segments)
	c.Extends = ""
	return nil
}
