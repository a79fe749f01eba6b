package rulebook

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
)

// hidden stands for a value that could be a cell or a secret.
const hidden = "…"

// The keys whose text is SQL, and those whose text names a role, a table or a column.
// Any other text is hidden, so a new key is safe until it is listed here.
var (
	sqlKeys  = []string{"sql", "from", "expr", "where", "by", "ratio", "query", "column"}
	nameKeys = []string{"role", "owner", "table", "to", "key", "ignore", "tags", "not_null", "unique"}
)

var (
	number = regexp.MustCompile(`^[-+]?\d+(\.\d+)?$`)
	// boundName tells a limit from a number that may identify somebody.
	boundName = regexp.MustCompile(`(?i)(^|_)(min|max|minimum|maximum|limit|threshold|tolerance|pct|percent|days|hours|count)($|_)`)
)

// shownText is the [config.Speller] for reading.
func shownText(key, text string) string {
	switch {
	case slices.Contains(sqlKeys, key):
		return shownSQL(text)
	case slices.Contains(nameKeys, key), boundName.MatchString(key) && number.MatchString(text):
		return text
	}
	return hidden
}

// exactText is the [config.Speller] for digests.
func exactText(key, text string) string {
	if slices.Contains(sqlKeys, key) {
		text = exactSQL(tokensOf(text))
	}
	return strconv.Quote(text)
}

// withParam gives a rule the value of a gate's parameter.
func (r Rule) withParam(name string, value any) Rule {
	exact, _ := json.Marshal(value) // It was decoded from YAML as JSON would be.
	if _, isBool := value.(bool); isBool || boundName.MatchString(name) && number.Match(exact) {
		return r.with(string(exact), string(exact))
	}
	return r.with(hidden, string(exact))
}
