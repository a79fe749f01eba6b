package report

// DefinitionChange is one way in which the config differs from an earlier one.
// Blocks keep it for good, so it holds no cell and no secret.
type DefinitionChange struct {
	Kind    string `json:"kind" jsonschema:"What has changed: kpi (its definition), limit (any other setting of a KPI), table (a table's rules), gate, or config (a key at the top)."`
	Subject string `json:"subject" jsonschema:"The name of the KPI, the table or the gate. It is empty for a key at the top, and for Rego and data that gates share."`
	Setting string `json:"setting" jsonschema:"The key, such as max_change or mode; or rego. It is empty for a KPI's definition."`
	Action  string `json:"action" jsonschema:"One of added, removed, changed and renamed."`
	Was     string `json:"was" jsonschema:"The old value, with … for what could be a cell or a secret; or a renamed KPI's old name. It is empty if there was none, and for code."`
	Now     string `json:"now" jsonschema:"The new value, likewise."`
	Text    string `json:"text" jsonschema:"The change in a sentence."`
	Since   int64  `json:"since,omitempty" jsonschema:"The block that it is compared with."`
}

// The kinds of a DefinitionChange.
const (
	OfKPI    = "kpi"
	OfLimit  = "limit"
	OfTable  = "table"
	OfGate   = "gate"
	OfConfig = "config"
)

// The actions of a DefinitionChange. They are also the statuses of a ComparedKPI, with DefinitionSame.
const (
	DefinitionAdded   = "added"
	DefinitionRemoved = "removed"
	DefinitionChanged = "changed"
	DefinitionRenamed = "renamed"
	DefinitionSame    = "same"
)

// Redefines reports that the change gives a KPI another meaning under the same name.
func (c DefinitionChange) Redefines(kpi string) bool {
	return c.Kind == OfKPI && c.Subject == kpi && c.Action == DefinitionChanged
}

// Comparison sets today's config against another. It bears on no verdict and no digest.
type Comparison struct {
	// Config is the other one, as it was named.
	Config string `json:"config"`
	// KPIs has today's, and then those that only the other config has.
	KPIs    []ComparedKPI      `json:"kpis"`
	Changes []DefinitionChange `json:"changes"`
	// Notes say what could not be compared.
	Notes []string `json:"notes,omitempty"`
	// FilesRead counts the files that the other config's definitions opened.
	FilesRead int `json:"files_read"`
}

// ComparedKPI is a KPI's total under two configs.
type ComparedKPI struct {
	Name  string `json:"name"`
	Title string `json:"title,omitempty"`
	// Status is what today's config does to it, and RenamedFrom its name in the other one.
	Status      string `json:"status"`
	RenamedFrom string `json:"renamed_from,omitempty"`
	Format      string `json:"format"`
	Currency    string `json:"currency,omitempty"`

	OnMain   Redefinition `json:"on_main"`
	OnBranch Redefinition `json:"on_branch"`
}

// Redefinition compares two definitions on the same rows. Its figures are written, and withheld, as a Move's are.
type Redefinition struct {
	Other *string `json:"other"`
	Today *string `json:"today"`
	// Delta is Today less Other. It is nil if only one of the configs has the KPI.
	Delta         *string `json:"delta"`
	DeltaPct      *string `json:"delta_pct"`
	OtherWithheld bool    `json:"other_withheld,omitempty"`
	TodayWithheld bool    `json:"today_withheld,omitempty"`
}
