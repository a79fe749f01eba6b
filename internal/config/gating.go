package config

import (
	"cmp"
	"maps"
	"regexp"
)

// Gating holds the keys that add and tune gates.
type Gating struct {
	// Bundles count in the policies' digest, by their content.
	Bundles []Bundle         `yaml:"bundles" config:"nodigest"`
	Gates   map[string]Gate  `yaml:"gates"`
	Checks  map[string]Check `yaml:"checks"`
	// Definitions switches on the gate of that name.
	Definitions *Definitions `yaml:"definitions"`
	// PolicyTimeout bounds one gate's evaluation, and PolicyMaxRows one query's
	// result. Passing either is an error, so neither can change a verdict.
	PolicyTimeout Duration `yaml:"policy_timeout" config:"nodigest,default=30s,positive=time-out"`
	PolicyMaxRows int      `yaml:"policy_max_rows" config:"nodigest,default=10000,positive=limit"`
}

// Bundle is an OPA bundle: a .tar.gz file or a folder.
type Bundle struct {
	Path string `yaml:"path" config:"path,required"`
	// Key is the public key that must have signed it.
	Key       string `yaml:"key"`
	PublicKey []byte `yaml:"-"`
	// Algorithm is needed only where the key leaves it open: an RSA key means RS256.
	Algorithm string `yaml:"algorithm" config:"oneof=RS256|RS384|RS512|PS256|PS384|PS512|ES256|ES384|ES512"`
	// Scope is the scope that the signature must name, if it names one.
	Scope string `yaml:"scope"`
	Place Place  `yaml:"-"`
}

// The modes of a gate.
const (
	ModeEnforce = "enforce"
	ModeWarn    = "warn"
	ModeOff     = "off"
)

// Tuning says how strict a gate is, and overrides its parameters.
type Tuning struct {
	Mode   string         `yaml:"mode" config:"oneof=enforce|warn|off"`
	Params map[string]any `yaml:"params"`
	Place  Place          `yaml:"-"`
}

// Gate tunes a gate everywhere, and for single tables or namespaces.
type Gate struct {
	Tuning `yaml:",inline"`
	Tables map[string]Tuning `yaml:"tables"`
}

// For returns the tuning that applies to a table, or with "" to findings that
// name none. Its Mode is never empty.
func (g Gate) For(table string) Tuning {
	t := Tuning{Mode: ModeEnforce, Params: map[string]any{}}
	for _, layer := range []Tuning{g.Tuning, g.Tables[namespacePattern(table)], g.Tables[table]} {
		t.Mode, t.Place = cmp.Or(layer.Mode, t.Mode), cmp.Or(layer.Place, t.Place)
		maps.Copy(t.Params, layer.Params)
	}
	return t
}

// Check is a gate that is a program. It reads the masked rows of Query as an
// Arrow stream, and prints findings.
type Check struct {
	Title   string   `yaml:"title"`
	Command []string `yaml:"command" config:"required"`
	Query   string   `yaml:"query" config:"required"`
	Timeout Duration `yaml:"timeout" config:"nodigest,default=5m,positive=time-out"`
	// Env names the variables of wapgate's environment that the program also gets.
	Env   []string `yaml:"env" config:"nodigest"`
	Place Place    `yaml:"-"`
}

var gateName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// IsGateName reports whether name could be the last part of a Rego package.
func IsGateName(name string) bool { return gateName.MatchString(name) }

func (g *Gating) check(s *scope) {
	for name := range g.Checks {
		if !IsGateName(name) {
			s.errorf("checks", "%q can't name a gate; use letters, digits and _", name)
		}
	}
}

func (*Bundle) shortKey() string { return "path" }

func (b *Bundle) check(s *scope) {
	if urlText.MatchString(b.Path) {
		s.errorf("path", "a bundle is a local file or folder; download it first")
	}
	if s.d.readsOther() {
		b.Key = ""
	}
	if b.Key == "" {
		return
	}
	if b.Key, b.PublicKey = readPublicKey(s, "key", b.Key); urlText.MatchString(b.Key) {
		s.errorf("key", "a bundle's key is a PEM file; `wapgate key public REFERENCE` prints it")
	}
}

func (*Tuning) shortKey() string { return "mode" }

func (g *Gate) check(s *scope) {
	for name := range g.Tables {
		if !IsTablePattern(name) {
			s.errorf("tables", "write %q as namespace.table, or a whole namespace as namespace.*", name)
		}
	}
}
