package config

import (
	"path"
	"strings"
)

// Sources holds the keys that take definitions from Cube and dbt. They are no
// part of the digest: package semantic merges what they yield into the config,
// and that is.
type Sources struct {
	Cube *Cube `yaml:"cube" config:"nodigest"`
	DBT  *DBT  `yaml:"dbt" config:"nodigest"`
	// LeftOut is what they define, and the merge didn't take.
	LeftOut []Omission `yaml:"-"`
}

// Omission names things of one kind that are left out for one reason.
type Omission struct {
	// Summary counts them and gives the reason.
	Summary string
	Names   []string
	// Expected reports that they can surprise no one: the config leaves them out, or they say nothing of a table's rows.
	Expected bool
}

// Source holds the keys that Cube and dbt share.
type Source struct {
	// Only picks the metrics or measures to take; the default is all. Skip leaves
	// anything out, dbt's tests too. Both hold names or patterns with *.
	Only []string `yaml:"only"`
	Skip []string `yaml:"skip"`
	// Tables maps the source's names of tables, or `schema.*`, to the catalog's.
	Tables map[string]string `yaml:"tables"`
	// KPIs adds limits and formats, by the source's name for the metric.
	KPIs  map[string]KPITuning `yaml:"kpis"`
	Place Place                `yaml:"-"`
}

// KPITuning is what a KPI has beyond its definition.
type KPITuning struct {
	Name             string     `yaml:"name"`
	Title            string     `yaml:"title"`
	Format           string     `yaml:"format" config:"oneof=number|currency|percent|ratio|days"`
	Currency         string     `yaml:"currency"`
	Better           string     `yaml:"better" config:"oneof=higher|lower"`
	MaxChange        *Percent   `yaml:"max_change"`
	MaxRise          *Percent   `yaml:"max_rise"`
	MaxFall          *Percent   `yaml:"max_fall"`
	MinChange        *Quantity  `yaml:"min_change"`
	Approvers        *Approvers `yaml:"approvers"`
	By               []string   `yaml:"by"`
	MaxSegmentChange *Percent   `yaml:"max_segment_change"`
	NewSegments      string     `yaml:"new_segments" config:"oneof=approve|warn|allow"`
	Period           *Period    `yaml:"period"`
	Drift            *Drift     `yaml:"drift"`
}

// DBT names the files that `dbt parse` writes.
type DBT struct {
	Manifest string `yaml:"manifest" config:"path"`
	// SemanticManifest, if given, is read for metrics in place of Manifest.
	SemanticManifest string `yaml:"semantic_manifest" config:"path"`
	// Tags are the column tags that restrict a column, and Mask how such a column is masked.
	Tags []string `yaml:"tags"`
	Mask string   `yaml:"mask" config:"oneof=stored|on_read"`
	// Enforce lists what becomes a check besides the tests.
	Enforce []string `yaml:"enforce"`
	Source  `yaml:",inline"`
}

// What DBT.Enforce may list.
const (
	EnforceConstraints = "constraints"
	EnforceFreshness   = "freshness"
)

// Cube names a Cube data model, and a deployment to compare baselines with.
type Cube struct {
	// Models are YAML files, or folders of them.
	Models []string `yaml:"models" config:"path"`
	API    *CubeAPI `yaml:"api"`
	Source `yaml:",inline"`
}

// CubeAPI is Cube's REST API.
type CubeAPI struct {
	// URL ends in the base path, as a rule /cubejs-api.
	URL       string   `yaml:"url" config:"required"`
	Token     Secret   `yaml:"token"`
	Tolerance Percent  `yaml:"tolerance" config:"default=0.01%"`
	Severity  string   `yaml:"severity" config:"default=warn,oneof=deny|warn"`
	Timeout   Duration `yaml:"timeout" config:"default=30s"`
	// Compare maps KPIs to the measures that they should equal. Those that were
	// taken from Models are added to it.
	Compare map[string]string `yaml:"compare"`
}

func (*DBT) shortKey() string  { return "manifest" }
func (*Cube) shortKey() string { return "models" }

func (c *Source) checkSource(s *scope) {
	for key, patterns := range map[string][]string{"only": c.Only, "skip": c.Skip} {
		for _, pattern := range patterns {
			if _, err := path.Match(pattern, ""); err != nil {
				s.errorf(key, "%q is neither a name nor a pattern such as orders_*", pattern)
			}
		}
	}
	for from, to := range c.Tables {
		if !IsTablePattern(to) || strings.HasSuffix(from, "*") != strings.HasSuffix(to, "*") {
			s.errorf("tables", "map %s to namespace.table, or a schema.* to a namespace.*", from)
		}
	}
}

func (d *DBT) check(s *scope) {
	d.checkSource(s)
	if d.Manifest == "" && d.SemanticManifest == "" {
		s.errorf("", "name dbt's manifest, as in `manifest: target/manifest.json`")
	}
	for _, what := range d.Enforce {
		if what != EnforceConstraints && what != EnforceFreshness {
			s.errorf("enforce", "%q is neither %s nor %s", what, EnforceConstraints, EnforceFreshness)
		}
	}
	if !s.has("tags") {
		d.Tags = []string{"pii", "sox"}
	}
}

func (c *Cube) check(s *scope) {
	c.checkSource(s)
	if len(c.Models) == 0 && !s.d.readsOther() && (c.API == nil || len(c.API.Compare) == 0) {
		s.errorf("", "name Cube's model files with models, or the KPIs to check with api.compare")
	}
}

func (a *CubeAPI) check(s *scope) {
	if _, ok := parseWebURL(a.URL); !ok {
		s.errorf("url", "write the API's address like https://cube.example.com/cubejs-api")
	}
}
