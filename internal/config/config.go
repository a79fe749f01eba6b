// Package config reads wapgate.yaml.
//
// The loader follows the yaml tags of [Config] by reflection, so a new key is a
// new field. A `config` tag holds any of these, separated by commas:
//
//	required     the key must be there, and not be empty
//	default=V    the value of an absent key, as it would be written
//	oneof=a|b    the only values allowed
//	positive=N   a number that must be above 0, which an error calls N
//	path         a path or list of paths, made absolute; a URL is left alone. Not in the digest
//	nodigest     a setting that may differ between machines: not in the digest
//	set          a list whose order means nothing, so that the digest ignores it
//	kind=K       a kind of [Expectation], which judges single `rows` or one `amount`
//
// A field of type [Place] gets the line of its struct. For rules that tags can't
// state, give the struct the method `check(*scope)`: it runs once the struct's
// fields are read. A secret that only some commands need is a [Secret].
package config

import "time"

// Config is a checked wapgate.yaml: variables are expanded, paths are absolute
// and defaults are filled in.
type Config struct {
	Version        int                 `yaml:"version" config:"default=1"`
	Catalog        Properties          `yaml:"catalog" config:"required,nodigest"`
	State          string              `yaml:"state" config:"path,default=.wapgate"`
	Signer         string              `yaml:"signer" config:"path"`
	SignerPublic   string              `yaml:"signer_public" config:"path"`
	TrustedRoot    string              `yaml:"trusted_root" config:"path"`
	RollbackWindow Duration            `yaml:"rollback_window" config:"default=7d"`
	Rebase         bool                `yaml:"rebase"`
	NonAtomic      bool                `yaml:"non_atomic"`
	RequireAuthor  bool                `yaml:"require_author"`
	Timezone       string              `yaml:"timezone" config:"default=UTC"`
	Policies       []string            `yaml:"policies" config:"path"`
	Tables         map[string]Table    `yaml:"tables" config:"required"`
	KPIs           map[string]KPI      `yaml:"kpis"`
	Downstream     map[string]Consumer `yaml:"downstream"`
	People         map[string]Person   `yaml:"people"`
	Gating         `yaml:",inline"`
	Limits         `yaml:",inline" config:"nodigest"`
	Sources        `yaml:",inline"`
	Serving        `yaml:",inline" config:"nodigest"`
	Spark          Spark `yaml:"spark" config:"nodigest"`

	TaggedPublishes int `yaml:"tagged_publishes" config:"default=200,nodigest"`

	// Path is the file that was read, and Dir its folder.
	Path string `yaml:"-"`
	Dir  string `yaml:"-"`
	// StateIsDefault reports that the file names no state.
	StateIsDefault bool `yaml:"-"`
	// Location is Timezone, loaded.
	Location *time.Location `yaml:"-"`

	kpiOrder []string
}

// Table holds the rules of one governed table, or of a namespace (`sales.*`).
type Table struct {
	Owner        string            `yaml:"owner"`
	Key          []string          `yaml:"key" config:"set"`
	Routine      *Routine          `yaml:"routine"`
	Watch        *Watch            `yaml:"watch"`
	Quarantine   *Quarantine       `yaml:"quarantine"`
	DirectWrites string            `yaml:"direct_writes" config:"oneof=deny|allow"`
	Columns      map[string]Column `yaml:"columns"`
	Expect       []Expectation     `yaml:"expect" config:"set"`
	Place        Place             `yaml:"-"`
	// Implied marks an entry that dbt added under a `namespace.*`: its table need not exist.
	Implied bool `yaml:"-"`
	// SideOf is set by [Config.Table] on a side table. It names the table whose `quarantine` it is.
	SideOf string `yaml:"-"`
}

// Routine describes the deletes and updates that need no owner.
type Routine struct {
	Where      string  `yaml:"where"`
	MaxChanged *Amount `yaml:"max_changed"`
	MaxDeleted *Amount `yaml:"max_deleted"`
	Place      Place   `yaml:"-"`
}

// Column holds the rules of one column. A nested field is named with dots.
type Column struct {
	Tags        []string `yaml:"tags" config:"set"`
	Mask        string   `yaml:"mask" config:"oneof=stored|on_read"`
	MaskPattern string   `yaml:"mask_pattern"`
	Ratio       string   `yaml:"ratio"`
	// Additive says whether the column is an amount that may be summed, where its name misleads.
	Additive *bool `yaml:"additive"`
	// NotSensitive silences the search for e-mail addresses and the like.
	NotSensitive bool `yaml:"not_sensitive"`
	// Volatile and Tolerance say how a row may differ here and still count as unchanged.
	Volatile  *bool      `yaml:"volatile"`
	Tolerance *Tolerance `yaml:"tolerance"`
	Place     Place      `yaml:"-"`
}

// The values of Column.Mask.
const (
	MaskStored = "stored"
	MaskOnRead = "on_read"
)

// KPI defines a business figure: SQL over Table or From, or Expr over other KPIs.
type KPI struct {
	Title            string     `yaml:"title"`
	Table            string     `yaml:"table"`
	From             string     `yaml:"from"`
	SQL              string     `yaml:"sql"`
	Expr             string     `yaml:"expr"`
	Format           string     `yaml:"format" config:"default=number,oneof=number|currency|percent|ratio|days"`
	Currency         string     `yaml:"currency"`
	Better           string     `yaml:"better" config:"default=higher,oneof=higher|lower"`
	MaxChange        *Percent   `yaml:"max_change"`
	MaxRise          *Percent   `yaml:"max_rise"`
	MaxFall          *Percent   `yaml:"max_fall"`
	MinChange        *Quantity  `yaml:"min_change"`
	Approvers        *Approvers `yaml:"approvers"`
	By               []string   `yaml:"by" config:"set"`
	MaxSegmentChange *Percent   `yaml:"max_segment_change"`
	NewSegments      string     `yaml:"new_segments" config:"oneof=approve|warn|allow"`
	Period           *Period    `yaml:"period"`
	Drift            *Drift     `yaml:"drift"`
	Place            Place      `yaml:"-"`
}

// Period compares a KPI's newest periods with the ones before them.
type Period struct {
	Column         string       `yaml:"column" config:"required"`
	Grain          string       `yaml:"grain" config:"default=day,oneof=hour|day|week|month|quarter|year"`
	Window         int          `yaml:"window" config:"default=28"`
	MaxChange      *PeriodLimit `yaml:"max_change"`
	MaxRise        *Percent     `yaml:"max_rise"`
	MaxFall        *Percent     `yaml:"max_fall"`
	MaxRestatement *Percent     `yaml:"max_restatement"`
	// MaxSegmentChange and Segments are read through SegmentLimit.
	MaxSegmentChange *PeriodLimit `yaml:"max_segment_change"`
	Segments         *bool        `yaml:"segments"`
	Approvers        *Approvers   `yaml:"approvers"`
}

// Drift limits a KPI's move summed over the last publishes and this one.
type Drift struct {
	Publishes int      `yaml:"publishes" config:"default=10"`
	MaxChange *Percent `yaml:"max_change" config:"required"`
}

// Consumer is something that reads governed tables.
type Consumer struct {
	// DependsOn names tables, columns (`sales.orders.revenue`) or other consumers.
	DependsOn []string `yaml:"depends_on" config:"required,set"`
	Critical  bool     `yaml:"critical"`
	Owner     string   `yaml:"owner"`
	Place     Place    `yaml:"-"`
}

// Person is known by a public key, or by an OIDC identity and its issuer.
type Person struct {
	// Key is a file, a KMS reference, or the PEM text itself.
	Key string `yaml:"key" config:"nodigest"`
	// PublicKey is the key's PEM text; it is empty for a KMS reference.
	PublicKey []byte   `yaml:"-"`
	Identity  string   `yaml:"identity"`
	Issuer    string   `yaml:"issuer"`
	Roles     []string `yaml:"roles" config:"set"`
	Place     Place    `yaml:"-"`
}
