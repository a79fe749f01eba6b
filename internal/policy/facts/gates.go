package facts

// Gates is the registry of the built-in gates: a field for each, in the report's
// order, which holds its facts. The gates' input, its schema and the audit's digest
// follow from the fields. The tag `gate` names policies/gates/NAME.rego and the
// evaluator. A gate with the tag `unwaivable` takes no waiver, and the tag says what to do instead.
// One with the tag `optin` runs only if a table of the config has that key. Until then its name is free for a user's gate.
type Gates struct {
	Ratio        Ratio        `gate:"ratio" json:"ratio" jsonschema:"The facts of the ratio gate."`
	ABAC         ABAC         `gate:"abac" json:"abac" unwaivable:"mask the cells, or ask security for a lease" jsonschema:"The facts of the abac gate."`
	BlastRadius  None         `gate:"blast_radius" json:"-"`
	HITL         HITL         `gate:"hitl" json:"hitl" jsonschema:"The facts of the hitl gate."`
	Expectations Expectations `gate:"expectations" json:"expectations" jsonschema:"The facts of the expectations gate."`
	Schema       Schema       `gate:"schema" json:"schema" jsonschema:"The facts of the schema gate."`
	Anomaly      Anomaly      `gate:"anomaly" json:"anomaly" optin:"watch" jsonschema:"The facts of the anomaly gate."`
	Quarantine   Quarantine   `gate:"quarantine" json:"quarantine" optin:"quarantine" jsonschema:"The facts of the quarantine gate."`
	// No table has this key. The gate runs whenever its facts name approvers.
	Definitions Definitions `gate:"definitions" json:"definitions" optin:"definitions" jsonschema:"The facts of the definitions gate, which are there even if it is off."`
}

// None marks a gate that has no evaluator: it judges what all gates share, such as the KPIs.
type None struct{}

// Ratio holds the facts of the ratio gate.
type Ratio struct {
	Misuses []RatioMisuse `json:"misuses" jsonschema:"The places where a KPI sums or averages ratios, by KPI."`
	Stored  []StoredRatio `json:"stored" jsonschema:"The declared ratio columns of the changed tables, checked on the added rows."`
}

// RatioMisuse is an expression of a KPI that combines ratios without dividing sums.
type RatioMisuse struct {
	KPI       string  `json:"kpi" jsonschema:"The KPI's name."`
	Mistake   string  `json:"mistake" jsonschema:"One of sum, mean, weight (a mean with the wrong weights) and addition (of figures with different denominators)."`
	Evidence  string  `json:"evidence" jsonschema:"Why it is taken for a ratio: declared, additive (a quotient of amounts), presumed (the divisor may be an amount), guessed or named."`
	Table     string  `json:"table" jsonschema:"The table that holds the ratio; empty if the KPI reads several."`
	Column    string  `json:"column" jsonschema:"The ratio's column; empty if the SQL computes it."`
	Written   string  `json:"written" nodigest:"text" jsonschema:"The expression at fault."`
	Rewrite   string  `json:"rewrite" nodigest:"text" jsonschema:"The right expression; empty if the ratio's parts aren't known."`
	Value     *Number `json:"value" nodigest:"text" jsonschema:"The KPI on the branch, as written; null if it has no figure or wasn't measured."`
	Right     *Number `json:"right" nodigest:"text" jsonschema:"The KPI on the branch, rewritten; null if it has no figure or wasn't measured."`
	ValueText string  `json:"value_text" nodigest:"text" jsonschema:"The value as a person reads it; empty if it is null."`
	RightText string  `json:"right_text" nodigest:"text" jsonschema:"The right value as a person reads it; empty if it is null."`
	Place     Place   `json:"place" jsonschema:"Where the KPI is defined."`
}

// StoredRatio is a declared ratio column, compared with its parts on the added rows.
type StoredRatio struct {
	Table    string `json:"table" jsonschema:"The table's name."`
	Column   string `json:"column" jsonschema:"The column's name."`
	Ratio    string `json:"ratio" jsonschema:"The expression that the config declares."`
	Rows     int64  `json:"rows" jsonschema:"The added rows."`
	Wrong    int64  `json:"wrong" jsonschema:"Those whose value differs by more than rounding to the column's scale."`
	Missing  int64  `json:"missing" jsonschema:"Those that hold null although the ratio has a value."`
	Stored   string `json:"stored" nodigest:"text" jsonschema:"One wrong row's value; empty if there is none, or a column is restricted."`
	Expected string `json:"expected" nodigest:"text" jsonschema:"What that row should hold."`
	Lost     string `json:"lost" jsonschema:"A part of the ratio that the change drops or renames, so that no row was checked; else empty."`
	Place    Place  `json:"place" jsonschema:"Where the ratio is declared."`
}

// ABAC holds the facts of the abac gate. It holds counts, and never a cell.
type ABAC struct {
	Plain       []PlainCells  `json:"plain" jsonschema:"The plain cells that the branch's commits wrote to columns that must hold tokens."`
	Suspects    []Suspect     `json:"suspects" jsonschema:"The untagged text columns in which added cells look like personal data."`
	TagsRemoved []RemovedTag  `json:"tags_removed" jsonschema:"The tags that columns had before and no longer have."`
	Tokens      []TokenColumn `json:"tokens" jsonschema:"The columns of the changed tables that may hold tokens, with the mask keys of those."`
}

// TokenColumn says under which mask keys a column's tokens were made. It knows a key only by its id.
type TokenColumn struct {
	Table      string `json:"table" jsonschema:"The table."`
	Column     string `json:"column" jsonschema:"The column, with dots for a nested field."`
	Quarantine bool   `json:"quarantine" jsonschema:"Whether the table is one that holds rows set aside."`
	// Field is the column's id, under which a publish seals After.
	Field      int           `json:"-"`
	Before     []string      `json:"before" jsonschema:"The ids of the keys of main's tokens. The word unrecorded stands for a key that nobody stated."`
	After      []string      `json:"after" jsonschema:"The same for the head."`
	Added      []AddedTokens `json:"added" jsonschema:"The keys of the tokens that the branch's commits add."`
	Retired    bool          `json:"retired" jsonschema:"Whether the head has tokens under a retired key."`
	Named      string        `json:"named" jsonschema:"The key that the ledger's newest hand-over names; empty if it has none."`
	LeftBehind []string      `json:"left_behind" jsonschema:"If the column gains a key that is in force, the lake's other columns that still hold a retired one."`
	Unfamiliar *Unfamiliar   `json:"unfamiliar" jsonschema:"Set if tokens whose key is in doubt repeat none of main's, although its last loads all did."`
}

// AddedTokens says what is known of the key of some added tokens.
type AddedTokens struct {
	Key       string `json:"key" jsonschema:"The key's id."`
	Source    string `json:"source" jsonschema:"How it is known: summary or run if the writer stated it, repeats if main has one of the tokens, rollback, or none if it is only presumed."`
	Standing  string `json:"standing" nodigest:"clock" jsonschema:"One of in_force, in_grace, retired, new for a key that no column holds, and other for one that differs from the column's or the named one."`
	RetiredBy int64  `json:"retired_by" jsonschema:"The block that retired the key, or 0."`
}

// Unfamiliar describes added tokens of which main's last loads hold none.
type Unfamiliar struct {
	Tokens   int64 `json:"tokens" jsonschema:"How many distinct tokens are added."`
	Loads    int   `json:"loads" jsonschema:"How many of main's loads were compared, each with those before it."`
	Expected int64 `json:"expected" jsonschema:"How many would be known, at the share that those loads had together."`
}

// PlainCells counts one author's plain cells in one restricted column.
type PlainCells struct {
	Table   string   `json:"table" jsonschema:"The table."`
	Column  string   `json:"column" jsonschema:"The column, with dots for a nested field."`
	Tags    []string `json:"tags" jsonschema:"The column's tags."`
	Author  string   `json:"author" jsonschema:"Who wrote the cells; empty if unknown."`
	Cells   int64    `json:"cells" jsonschema:"How many cells are neither null nor masked, in all of the author's commits."`
	Commits []string `json:"commits" jsonschema:"The snapshots that added them."`
}

// Suspect counts the cells of an untagged column that look like one kind of personal data.
type Suspect struct {
	Table      string `json:"table" jsonschema:"The table."`
	Column     string `json:"column" jsonschema:"The column, with dots for a nested field."`
	Kind       string `json:"kind" jsonschema:"One of email, card and ssn."`
	Cells      int64  `json:"cells" jsonschema:"How many cells that aren't null or empty the branch's commits added."`
	Candidates int64  `json:"candidates" jsonschema:"How many of them have the kind's shape."`
	Matches    int64  `json:"matches" jsonschema:"How many of those also pass its check digit, if it has one."`
}

// RemovedTag is a tag that a column has lost.
type RemovedTag struct {
	Table  string `json:"table" jsonschema:"The table."`
	Column string `json:"column" jsonschema:"The column, with dots for a nested field."`
	Tag    string `json:"tag" jsonschema:"The tag."`
}

// HITL holds the facts of the hitl gate.
type HITL struct {
	Losses []Loss `json:"losses" jsonschema:"The tables from which the branch removes real rows."`
}

func (h HITL) samples() (all []SampleOf) {
	for _, l := range h.Losses {
		all = append(all, SampleOf{Table: l.Table, Rule: "rows_removed", Subject: l.Table, Sample: l.Sample})
		if l.DeletedSample != nil {
			all = append(all, SampleOf{Table: l.Table, Sample: l.DeletedSample})
		}
	}
	return all
}

// Loss describes the rows that a table loses.
type Loss struct {
	Table   string   `json:"table" jsonschema:"The table."`
	Keyed   bool     `json:"keyed" jsonschema:"Whether the table has a key. Without one, a changed row counts as deleted."`
	Changed int64    `json:"changed" jsonschema:"Removed rows whose key an added row has."`
	Deleted int64    `json:"deleted" jsonschema:"The other removed rows."`
	Routine *Routine `json:"routine" nodigest:"clock" jsonschema:"How they compare with the table's routine; null if it has none."`
	Sample  *Sample  `json:"sample" jsonschema:"A few removed rows, masked. It is null if all meet the routine's where, or their files are large."`
	// These are for a finding's fields of the same names.
	SampleOf      string  `json:"-"`
	DeletedSample *Sample `json:"-"`
}

// Routine sets the removed rows against a table's routine.
type Routine struct {
	Outside    int64  `json:"outside" jsonschema:"Removed rows that don't meet the routine's where."`
	MaxChanged *Share `json:"max_changed" jsonschema:"The limit of changed rows, and their amount in its unit; null if none is set."`
	MaxDeleted *Share `json:"max_deleted" jsonschema:"The same for deleted rows."`
}

// Share is an amount beside its limit.
type Share struct {
	Amount  Number `json:"amount" jsonschema:"The amount, in the limit's unit."`
	Limit   Number `json:"limit" jsonschema:"The limit."`
	Percent bool   `json:"percent" jsonschema:"Whether both are in percent, and not in rows: of main's rows that meet a routine's where, or of all that a branch brought."`
}

// Expectations holds the facts of the expectations gate.
type Expectations struct {
	Checks []*Check `json:"checks" jsonschema:"The checks that bear on this change, sorted by table and name."`
}

func (e Expectations) samples() (all []SampleOf) {
	for _, c := range e.Checks {
		all = append(all, SampleOf{Table: c.Table, Rule: c.Kind, Subject: c.Table + " " + c.Name, Sample: c.Sample})
	}
	return all
}

// Check is the result of one expectation, or of one column of a not_null.
type Check struct {
	Table    string `json:"table" jsonschema:"The table."`
	Kind     string `json:"kind" jsonschema:"One of not_null, unique, in_set, between, matches, references, sql, fresh and row_count."`
	Name     string `json:"name" jsonschema:"The check as a person reads it, which is unique within its table."`
	Severity string `json:"severity" jsonschema:"deny or warn."`
	Scope    string `json:"scope" jsonschema:"Which rows were judged: added or table."`
	Missing  string `json:"missing" jsonschema:"A column that the check reads and that this change takes away; if it is set, nothing was measured."`

	Rows       int64   `json:"rows" jsonschema:"The rows judged."`
	Failing    int64   `json:"failing" jsonschema:"The rows that break the check."`
	FailingPct Number  `json:"failing_pct" jsonschema:"Their share, in percent, rounded up."`
	AllowedPct Number  `json:"allowed_pct" jsonschema:"The share that may fail: 100 less the check's mostly."`
	Bound      *Bound  `json:"bound" jsonschema:"For fresh and row_count: the amount and its bounds."`
	Sample     *Sample `json:"sample" jsonschema:"A few failing rows, masked."`
	Place      Place   `json:"place" jsonschema:"Where the config has the check."`
}

// Bound is an amount and the range that it must lie in.
type Bound struct {
	Amount *int64 `json:"amount" jsonschema:"Rows, or for fresh the age in seconds of the newest value; null if the column has none."`
	Min    *int64 `json:"min" jsonschema:"The least allowed, if any."`
	Max    *int64 `json:"max" jsonschema:"The most allowed, if any."`
	Text   string `json:"text" nodigest:"text" jsonschema:"The amount as a person reads it."`
	// IsAge reports that the amount grows with the clock, which keeps the bound out of the digest.
	IsAge bool `json:"-"`
}

// Schema holds the facts of the schema gate.
type Schema struct {
	Changes []SchemaChange `json:"changes" jsonschema:"How the tables that have the branch differ from their last sealed schema, else from the one that main's snapshot records."`
}

// SchemaChange is one difference in a table's columns or partitioning.
type SchemaChange struct {
	Table     string   `json:"table" jsonschema:"The table."`
	Kind      string   `json:"kind" jsonschema:"One of added, dropped, renamed, retyped, relaxed, tightened, partitioning and gone_null."`
	Column    string   `json:"column" jsonschema:"The column by its earlier name, with dots for a nested field; empty for partitioning."`
	From      string   `json:"from" jsonschema:"The earlier name, type or partitioning."`
	To        string   `json:"to" jsonschema:"The new one. For an added column, its type."`
	Required  bool     `json:"required" jsonschema:"Whether the column is required on the branch."`
	Live      bool     `json:"live" jsonschema:"Whether readers of main see it already: a schema belongs to the table, so another engine's change can't wait on a branch."`
	Replaced  bool     `json:"replaced" jsonschema:"For retyped, whether the publish gives main a type that is not just wider, as CREATE OR REPLACE can."`
	Loosened  bool     `json:"loosened" jsonschema:"For renamed, whether the config makes the new name volatile, or gives it a wider tolerance than the old one."`
	Rows      int64    `json:"rows" jsonschema:"For gone_null, the added rows, in all of which the column is null."`
	NullPct   *Number  `json:"null_pct" jsonschema:"For gone_null, the share of main's rows in which it is null, in percent."`
	KPIs      []string `json:"kpis" jsonschema:"The KPIs that read the column."`
	Broken    []string `json:"broken" jsonschema:"Those of them that can no longer be measured."`
	Rebound   []string `json:"rebound" jsonschema:"Those of them that read it by a name which now means another column. Their figures for main are of that other column."`
	Consumers []string `json:"consumers" jsonschema:"The consumers that depend on the column, or on the whole table."`
}
