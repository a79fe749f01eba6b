package config

import (
	"encoding/pem"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a zone must load on machines that have no zone files
)

// Version is the newest version of the file that this package reads.
const Version = 1

func (c *Config) check(s *scope) {
	if c.Version != Version {
		s.errorf("version", "the version must be %d", Version)
	}
	if c.TaggedPublishes < 0 {
		s.errorf("tagged_publishes", "it can't be negative; 0 sets no tags")
	}
	c.StateIsDefault = !s.has("state")
	if s.has("state") {
		// `state: ${STATE}` with an empty variable falls back to the default too.
		text, _ := s.d.scalar(s.keys["state"])
		c.StateIsDefault = text == ""
	}
	var err error
	if c.Location, err = time.LoadLocation(c.Timezone); err != nil || c.Timezone == "Local" {
		s.errorf("timezone", "%q is not a time zone that all machines agree on; write one like UTC or Europe/London", c.Timezone)
	}
	if s.has("catalog") {
		checkCatalog(s, c.Catalog)
	}
	for _, entry := range s.entries("tables") {
		if !IsTablePattern(entry.key) {
			s.d.fail(entry, "write a table as namespace.table, or a whole namespace as namespace.*")
		}
	}
	c.checkSideTables(s)
	for _, entry := range s.entries("kpis") {
		for _, other := range c.kpiOrder {
			if strings.EqualFold(other, entry.key) {
				s.d.fail(entry, "SQL can't tell this name from %q; rename one", other)
			}
		}
		c.AddKPI(entry.key, c.KPIs[entry.key])
	}
}

// IsTablePattern reports whether name is namespace.table or namespace.*.
func IsTablePattern(name string) bool {
	parts := strings.Split(name, ".")
	return len(parts) > 1 && !slices.Contains(parts, "") && !strings.Contains(strings.TrimSuffix(name, ".*"), "*")
}

func checkTableName(s *scope, key, name string) {
	if name != "" && (!IsTablePattern(name) || strings.HasSuffix(name, "*")) {
		s.errorf(key, "write the table %q as namespace.table", name)
	}
}

func checkPattern(s *scope, key, pattern string) {
	if _, err := regexp.Compile(pattern); err != nil {
		s.errorf(key, "%v; patterns use RE2 syntax", err)
	}
}

func checkNames(s *scope, key string, names []string) {
	for i, name := range names {
		if strings.TrimSpace(name) == "" {
			s.errorf(key, "an entry is empty")
		} else if slices.Contains(names[:i], name) {
			s.errorf(key, "%q is listed twice", name)
		}
	}
}

func (t *Table) check(s *scope) { checkNames(s, "key", t.Key) }

func (r *Routine) check(s *scope) {
	if r.Where == "" && r.MaxChanged == nil && r.MaxDeleted == nil {
		s.errorf("", "say what is routine, with where, max_changed or max_deleted")
	}
}

func (c *Column) check(s *scope) {
	for i, tag := range c.Tags {
		c.Tags[i] = strings.ToLower(strings.TrimSpace(tag))
	}
	checkNames(s, "tags", c.Tags)
	checkPattern(s, "mask_pattern", c.MaskPattern)
	if c.MaskPattern != "" && c.Mask == MaskOnRead {
		s.errorf("mask_pattern", "mask_pattern describes stored masks, but with `mask: on_read` the files hold plain values; keep one")
	}
	if c.IsVolatile() && c.Tolerates() > 0 {
		s.errorf("tolerance", "a volatile column may differ by any amount, so it takes no tolerance; keep one")
	}
	if c.Ratio != "" && !strings.Contains(c.Ratio, "/") {
		s.errorf("ratio", "write a ratio as numerator / denominator")
	}
}

func (k *KPI) check(s *scope) {
	switch {
	case k.Expr != "" && k.SQL+k.Table+k.From != "":
		s.errorf("expr", "a KPI with expr is worked out from other KPIs, and takes no sql, table or from")
	case k.Expr != "":
	case strings.TrimSpace(k.SQL) == "":
		s.errorf("", "a KPI needs sql (with table or from), or expr")
	case (k.Table == "") == (k.From == ""):
		s.errorf("", "a KPI with sql needs either table or from, and not both")
	}
	checkTableName(s, "table", k.Table)
	checkNames(s, "by", k.By)
	if key := k.KeyWithoutSegments(); key != "" {
		s.errorf(key, "there are no segments to limit; add `by: [column]`")
	}
}

func (p *Period) check(s *scope) {
	if p.Window < 1 {
		s.errorf("window", "the window must hold at least 1 period")
	}
	switch {
	case p.Segments == nil:
	case *p.Segments && p.SegmentLimit() == nil:
		s.errorf("segments", "the segments have no limit; give the period a max_change or a max_segment_change")
	case !*p.Segments && p.MaxSegmentChange != nil:
		s.errorf("segments", "it switches max_segment_change off; keep one")
	}
}

func (d *Drift) check(s *scope) {
	if d.Publishes < 1 {
		s.errorf("publishes", "drift is summed over at least 1 publish")
	}
}

func (c *Consumer) check(s *scope) { checkNames(s, "depends_on", c.DependsOn) }

func (p *Person) check(s *scope) {
	checkNames(s, "roles", p.Roles)
	switch {
	case p.Key != "" && p.Identity+p.Issuer != "":
		s.errorf("", "a person has a key, or an identity and an issuer, but not both")
	case p.Key != "":
		p.Key, p.PublicKey = readPublicKey(s, "key", p.Key)
	case (p.Identity == "") != (p.Issuer == ""):
		s.errorf("", "identity and issuer go together; add the missing one")
	}
}

// readPublicKey resolves a key that is given as a file, a KMS reference or PEM
// text, and returns the reference and the PEM text.
func readPublicKey(s *scope, key, ref string) (string, []byte) {
	text := ref
	if !strings.Contains(ref, "-----BEGIN") {
		if ref = s.path(ref); urlText.MatchString(ref) {
			return ref, nil
		}
		data, err := os.ReadFile(ref)
		if err == nil {
			text, err = PlainText(ref, data)
		}
		if err != nil {
			s.errorf(key, "%v; `wapgate key generate NAME` makes a key pair", err)
			return ref, nil
		}
	}
	switch block, _ := pem.Decode([]byte(text)); {
	case block == nil:
		s.errorf(key, "this is not a PEM public key; name the .pub file of `wapgate key generate`")
	case strings.Contains(block.Type, "PRIVATE"):
		s.errorf(key, "this is a private key; name the .pub file, and keep the private one out of the config")
	default:
		return ref, pem.EncodeToMemory(block)
	}
	return ref, nil
}

func (e *Expectation) check(s *scope) {
	checks := ExpectationKinds()
	given := slices.DeleteFunc(slices.Clone(checks), func(key string) bool { return !s.has(key) })
	switch {
	case len(given) == 0:
		s.errorf("", "name a check: one of %s", strings.Join(checks, ", "))
	case len(given) > 1:
		s.errorf(given[1], "%s share one entry; start each check with its own `-`", strings.Join(given, " and "))
	case e.Kind() == "":
		s.errorf(given[0], "the check is empty")
	case e.Mostly != nil && !e.JudgesRows():
		s.errorf("mostly", "%s judges no single rows, so it takes no mostly", given[0])
	case e.NullsEqual && given[0] != "unique":
		s.errorf("nulls_equal", "%s compares no keys; only unique takes nulls_equal", given[0])
	case e.Mostly != nil && e.Mostly.overHundred():
		s.errorf("mostly", "a share of the rows can't be over 100%%")
	}
	checkNames(s, "not_null", e.NotNull)
	checkNames(s, "unique", e.Unique)
	if e.Severity == "error" { // dbt's word
		e.Severity = "deny"
	}
}

func (b *Between) check(s *scope) {
	if b.Min == nil && b.Max == nil {
		s.errorf("", "give min, max or both")
	}
	if b.Min == nil || b.Max == nil {
		return
	}
	low, errLow := parseDecimal(*b.Min)
	high, errHigh := parseDecimal(*b.Max)
	if errLow == nil && errHigh == nil && low.GreaterThan(high) {
		s.errorf("min", "min is above max, so no value could pass")
	}
}

func (m *Matches) check(s *scope) { checkPattern(s, "pattern", m.Pattern) }

func (r *References) check(s *scope) { checkTableName(s, "table", r.Table) }

func (r *RowCount) check(s *scope) {
	crossed := func(low, high *int64) bool { return low != nil && high != nil && *low > *high }
	switch {
	case *r == RowCount{}:
		s.errorf("", "give one of min_added, max_added, max_removed, min and max")
	case crossed(r.MinAdded, r.MaxAdded), crossed(r.Min, r.Max):
		s.errorf("", "the minimum is above the maximum, so no branch could pass")
	}
}
