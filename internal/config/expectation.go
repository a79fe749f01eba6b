package config

// Expectation is one entry of a table's `expect` list. Exactly one check is set.
type Expectation struct {
	NotNull    []string    `yaml:"not_null"`
	Unique     []string    `yaml:"unique"`
	InSet      *InSet      `yaml:"in_set"`
	Between    *Between    `yaml:"between"`
	Matches    *Matches    `yaml:"matches"`
	References *References `yaml:"references"`
	Fresh      *Fresh      `yaml:"fresh"`
	RowCount   *RowCount   `yaml:"row_count"`
	SQL        string      `yaml:"sql"`

	Severity string   `yaml:"severity"`
	Mostly   *Percent `yaml:"mostly"`
	Scope    string   `yaml:"scope"`
	Place    Place    `yaml:"-"`
}

// InSet allows only the listed values, kept as they were typed.
type InSet struct {
	Column string   `yaml:"column"`
	Values []string `yaml:"values"`
}

// Between bounds a column on one side or both, inclusively.
type Between struct {
	Column string  `yaml:"column"`
	Min    *string `yaml:"min"`
	Max    *string `yaml:"max"`
}

// Matches holds a column to a regular expression.
type Matches struct {
	Column  string `yaml:"column"`
	Pattern string `yaml:"pattern"`
}

// References is a foreign key.
type References struct {
	Column string `yaml:"column"`
	Table  string `yaml:"table"`
	To     string `yaml:"to"`
}

// Fresh bounds the age of a column's newest value.
type Fresh struct {
	Column string   `yaml:"column"`
	Within Duration `yaml:"within"`
}

// RowCount bounds the rows that a branch adds or removes, and the table's size.
type RowCount struct {
	MinAdded   *int64 `yaml:"min_added"`
	MaxAdded   *int64 `yaml:"max_added"`
	MaxRemoved *int64 `yaml:"max_removed"`
	Min        *int64 `yaml:"min"`
	Max        *int64 `yaml:"max"`
}
