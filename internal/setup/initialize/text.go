package initialize

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/support/lists"
)

const preface = `# Drafted by ` + "`wapgate init`" + ` from a profile of the tables. Review it, then make it stricter:
#   - take "severity: warn" off the checks that should block;
#   - give the KPIs that matter a limit;
#   - name each table's owner, who signs deletes and updates, and list the people who hold the roles.
`

const peopleHint = `# Each person makes a key with ` + "`wapgate key generate NAME`" + `. A KPI past its limit needs two executives.
# people:
#   cfo: {key: keys/cfo.pub, roles: [executive, finance]}
#   coo: {key: keys/coo.pub, roles: [executive]}
#   ciso: {key: keys/ciso.pub, roles: [security]}
`

// releaser is the role that releases a held load on a table with no owner.
const releaser = "data"

const releaserHint = "#   data-lead: {key: keys/data-lead.pub, roles: [" + releaser + "]}\n"

// Draft is a config that is ready to be written out.
type Draft struct {
	// Head is the file's text without its tables and KPIs.
	Head string
	// Patterns are governed without a profile: namespaces, and tables yet to be made.
	Patterns []string
	Tables   []*profiledTable
	// roles are held by somebody who can sign.
	roles []string
}

// Text returns the file.
func (d Draft) Text() string {
	var b strings.Builder
	if len(d.Tables) > 0 {
		b.WriteString(preface + "\n")
	}
	b.WriteString(strings.TrimSpace(strings.NewReplacer(preface, "", peopleHint, "", releaserHint, "").Replace(d.Head)) + "\n\ntables:\n")
	for _, pattern := range d.Patterns {
		fmt.Fprintf(&b, "  %s: {}", scalar(pattern))
		if strings.HasSuffix(pattern, "*") {
			b.WriteString("  # every table of the namespace, new ones too")
		}
		b.WriteString("\n")
	}
	for _, t := range d.Tables {
		t.writeRules(&b, d.roles)
	}
	if len(d.Tables) > 0 {
		b.WriteString("\nkpis:\n")
	}
	taken := map[string]bool{}
	for _, t := range d.Tables {
		t.writeKPIs(&b, taken)
	}
	if _, hasPeople := withoutKeys(d.Head, "people"); !hasPeople {
		b.WriteString("\n" + peopleHint + releaserHint)
	}
	return b.String()
}

func (t *profiledTable) writeRules(b *strings.Builder, roles []string) {
	var body, questions strings.Builder
	if t.owner != "" {
		fmt.Fprintf(&body, "    owner: %s\n", scalar(t.owner))
	}
	if t.key != nil {
		fmt.Fprintf(&body, "    key: %s\n", list(names(t.key)))
	}
	t.writeWatch(&body, roles)
	heading := "    columns:\n"
	for _, r := range t.rules {
		if r.question != "" {
			fmt.Fprintf(&questions, "    # %s %s\n", scalar(r.column), r.question)
			continue
		}
		fmt.Fprintf(&body, "%s      %s: {%s}  # %s\n", heading, scalar(r.column), r.settings(), r.reason)
		heading = ""
	}
	empty := ""
	if body.Len()+len(t.checks) == 0 {
		empty = " {}"
	}
	fmt.Fprintf(b, "  %s:%s  # %s\n", scalar(t.Name), empty, t.extent())
	if empty == "" && t.owner == "" {
		b.WriteString("    # owner: finance\n")
	}
	b.WriteString(body.String() + questions.String())
	heading = "    expect:\n"
	for _, check := range t.checks {
		fmt.Fprintf(b, "%s      - {%s, severity: warn}\n", heading, check)
		heading = ""
	}
	if c := t.watch.column; t.watch.grain == "day" && len(t.checks) > 0 {
		fmt.Fprintf(b, "      # - fresh: {column: %s, within: 26h}\n", scalar(c.Name))
	}
}

func (t *profiledTable) writeWatch(b *strings.Builder, roles []string) {
	w := t.watch
	if !w.enabled {
		return
	}
	var settings strings.Builder
	if w.column != nil {
		fmt.Fprintf(&settings, "      column: %s  # %s\n      grain: %s\n", scalar(w.column.Name), w.reason, w.grain)
	}
	if ignored := t.ignored(); len(ignored) > 0 {
		fmt.Fprintf(&settings, "      ignore: %s  # stamped by the load\n", list(names(ignored)))
	}
	if t.owner == "" {
		fmt.Fprintf(&settings, "      approvers: {role: %s}\n", releaser)
	}
	switch {
	case w.column != nil:
		b.WriteString("    watch:  # holds a load that is unlike the table's history\n")
	case settings.Len() > 0:
		fmt.Fprintf(b, "    watch:  # %s\n", w.reason)
	default:
		fmt.Fprintf(b, "    watch: true  # %s\n", w.reason)
	}
	b.WriteString(settings.String())
	if w.offZone {
		b.WriteString("      # To do: set `timezone` to where these rows happen. Until then, a change of the clocks can hold good loads.\n")
	}
	if role := t.releaser(); !slices.Contains(roles, role) {
		fmt.Fprintf(b, "      # To do: give someone under `people` the role %s. Until then, nobody can release a held load.\n", scalar(role))
	}
}

// releaser returns the role that releases the table's held loads.
func (t *profiledTable) releaser() string { return cmp.Or(t.owner, releaser) }

func (r rule) settings() string {
	var parts []string
	if len(r.tags) > 0 {
		parts = append(parts, "tags: "+list(r.tags))
	}
	switch {
	case r.ratio != "":
		parts = append(parts, "ratio: "+scalar(r.ratio))
	case r.onRead:
		parts = append(parts, "mask: on_read")
	case r.pattern != "":
		parts = append(parts, "mask_pattern: "+scalar(r.pattern))
	default:
		parts = append(parts, "mask: stored")
	}
	return strings.Join(parts, ", ")
}

func (t *profiledTable) writeKPIs(b *strings.Builder, taken map[string]bool) {
	for i, k := range t.kpis {
		name := kpiName(t.shortName(), k.name)
		for n := 1; taken[name] || name == "revenue" || name == ""; n++ {
			name = kpiName(t.Name, k.name)
			if n > 1 {
				name += fmt.Sprint("_", n)
			}
		}
		taken[name] = true
		fmt.Fprintf(b, "  %s:\n    table: %s\n    sql: %s\n", scalar(name), scalar(t.Name), scalar(k.sql))
		if k.format != format.Number {
			fmt.Fprintf(b, "    format: %s\n", k.format)
		}
		if i == 0 {
			b.WriteString("    # max_change: 8.5%\n")
		}
	}
}

// extent says how much of the table was profiled.
func (t *profiledTable) extent() string {
	switch {
	case !t.Whole:
		return "profiled in part: " + format.Plural(t.Rows, "row")
	case t.Rows == 0:
		return "empty"
	}
	return format.Plural(t.Rows, "row")
}

// bare matches text that YAML reads as it stands, also inside brackets.
var bare = regexp.MustCompile(`^(?:[\pL_]|\(\pL)(?:[\pL\pN_./*() +-]|:/)*$`)

// scalar writes text as one YAML value, on one line, in which no variable is expanded.
func scalar(text string) string {
	quoted := strconv.Quote(text)
	switch {
	case bare.MatchString(text) && !strings.HasSuffix(text, " ") && !slices.Contains([]string{"null", "true", "false"}, strings.ToLower(text)):
		return text
	case !strings.Contains(text, "${") && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return strings.ReplaceAll(quoted, "${", `\x24{`)
}

func list(items []string) string { return "[" + strings.Join(lists.Map(items, scalar), ", ") + "]" }

var topKey = regexp.MustCompile(`^["']?(\w+)["']?\s*:`)

// withoutKeys returns a config's text less some top-level keys, and whether it had any of them.
func withoutKeys(text string, keys ...string) (rest string, had bool) {
	var b strings.Builder
	dropping := false
	for line := range strings.Lines(text) {
		if m := topKey.FindStringSubmatch(line); m != nil {
			dropping = slices.Contains(keys, m[1])
		}
		had = had || dropping
		if !dropping || strings.HasPrefix(line, "#") {
			b.WriteString(line)
		} else if strings.TrimSpace(line) == "" && !strings.HasSuffix(b.String(), "\n\n") {
			b.WriteString(line)
		}
	}
	return b.String(), had
}
