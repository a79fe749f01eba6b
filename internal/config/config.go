// Package config reads wapgate.yaml.
package config

// Config is a checked wapgate.yaml: variables are expanded, paths are absolute
// and defaults are filled in.
type Config struct {
	Version        int                 `yaml:"version"`
	Catalog        map[string]string   `yaml:"catalog"`
	State          string              `yaml:"state"`
	Signer         string              `yaml:"signer"`
	SignerPublic   string              `yaml:"signer_public"`
	TrustedRoot    string              `yaml:"trusted_root"`
	RollbackWindow Duration            `yaml:"rollback_window"`
	Rebase         bool                `yaml:"rebase"`
	NonAtomic      bool                `yaml:"non_atomic"`
	RequireAuthor  bool                `yaml:"require_author"`
	Timezone       string              `yaml:"timezone"`
	Policies       []string            `yaml:"policies"`
	Tables         map[string]Table    `yaml:"tables"`
	KPIs           map[string]KPI      `yaml:"kpis"`
	Downstream     map[string]Consumer `yaml:"downstream"`
	People         map[string]Person   `yaml:"people"`
	Gating         `yaml:",inline"`
	Sources        `yaml:",inline"`
	Serving        `yaml:",inline"`
	Spark          Spark `yaml:"spark"`

	// Path is the file that was read, and Dir its folder.
	Path string `yaml:"-"`
	Dir  string `yaml:"-"`
	// StateIsDefault reports that the file names no state.
	StateIsDefault bool `yaml:"-"`
}

// Table holds the rules of one governed table, or of a namespace (`sales.*`).
type Table struct {
	Owner        string            `yaml:"owner"`
	Key          []string          `yaml:"key"`
	Routine      *Routine          `yaml:"routine"`
	DirectWrites string            `yaml:"direct_writes"`
	Columns      map[string]Column `yaml:"columns"`
	Expect       []Expectation     `yaml:"expect"`
	Place        Place             `yaml:"-"`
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
	Tags        []string `yaml:"tags"`
	Mask        string   `yaml:"mask"`
	MaskPattern string   `yaml:"mask_pattern"`
	Ratio       string   `yaml:"ratio"`
	// NotSensitive silences the search for e-mail addresses and the like.
	NotSensitive bool  `yaml:"not_sensitive"`
	Place        Place `yaml:"-"`
}

// The values of Column.Mask.
const (
	MaskStored = "stored"
	MaskOnRead = "on_read"
)

// KPI defines a business figure: SQL over Table or From, or Expr over other KPIs.
type KPI struct {
	Title            string   `yaml:"title"`
	Table            string   `yaml:"table"`
	From             string   `yaml:"from"`
	SQL              string   `yaml:"sql"`
	Expr             string   `yaml:"expr"`
	Format           string   `yaml:"format"`
	Currency         string   `yaml:"currency"`
	Better           string   `yaml:"better"`
	MaxChange        *Percent `yaml:"max_change"`
	By               []string `yaml:"by"`
	MaxSegmentChange *Percent `yaml:"max_segment_change"`
	Period           *Period  `yaml:"period"`
	Drift            *Drift   `yaml:"drift"`
	Place            Place    `yaml:"-"`
}

// Period compares a KPI's newest periods with the ones before them.
type Period struct {
	Column    string   `yaml:"column"`
	Grain     string   `yaml:"grain"`
	Window    int      `yaml:"window"`
	MaxChange *Percent `yaml:"max_change"`
}

// Drift limits a KPI's move summed over the last publishes and this one.
type Drift struct {
	Publishes int      `yaml:"publishes"`
	MaxChange *Percent `yaml:"max_change"`
}

// Consumer is something that reads governed tables.
type Consumer struct {
	// DependsOn names tables, columns (`sales.orders.revenue`) or other consumers.
	DependsOn []string `yaml:"depends_on"`
	Critical  bool     `yaml:"critical"`
	Owner     string   `yaml:"owner"`
	Place     Place    `yaml:"-"`
}

// Person is known by a public key, or by an OIDC identity and its issuer.
type Person struct {
	Key      string   `yaml:"key"`
	Identity string   `yaml:"identity"`
	Issuer   string   `yaml:"issuer"`
	Roles    []string `yaml:"roles"`
	Place    Place    `yaml:"-"`
}
