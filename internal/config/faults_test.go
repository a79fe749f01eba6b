package config

import (
	"encoding/binary"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

func TestBadInputNamesItsLineAndTheNextStep(t *testing.T) {
	const kpi = "kpis:\n  k:\n    table: sales.orders\n    sql: sum(x)\n"
	for _, c := range []struct{ more, want string }{
		{"polices: [p]", `:4: unknown key "polices"; did you mean "policies"?`},
		{"    onwer: x", `:4: tables.sales.orders: unknown key "onwer"; did you mean "owner"?`},
		{"    columns: {x: {tolerance: -1e-9}}", ":4: tables.sales.orders.columns.x.tolerance: the tolerance -1e-9 is negative"},
		{"    columns: {x: {tolerance: 1}}", "100% of the value or more"},
		{"    columns: {x: {tolerance: 1e900}}", "100% of the value or more"},
		{"    columns: {x: {tolerance: 100%}}", "100% of the value or more"},
		{"    columns: {x: {tolerance: .nan}}", `".nan" is not a tolerance`},
		{"    columns: {x: {tolerance: true}}", "a fraction like 1e-9, or a percentage like 0.1%"},
		{"    columns: {x: {volatile: true, tolerance: 1e-9}}", "it takes no tolerance; keep one"},
		{kpi + "    max_chnage: 5%", `:8: kpis.k: unknown key "max_chnage"; did you mean "max_change"?`},
		{"kpis: {k: {table: sales.orders, sql: round(sum(x), 2)}}", "quote SQL that holds one"},
		{kpi + "    max_change: 0.085", `:8: kpis.k.max_change: "0.085" is not a percentage`},
		{kpi + "    max_change: -5%", "no minus"},
		{kpi + "    format: money", `"money" is not one of number, currency`},
		{kpi + "    expr: a / b", ":8: kpis.k.expr: a KPI with expr"},
		{kpi + "    from: a.b JOIN c.d", "either table or from"},
		{kpi + "    max_segment_change: 5%", "add `by: [column]`"},
		{kpi + "    new_segments: warn", "kpis.k.new_segments: there are no segments"},
		{kpi + "    by: [c]\n    new_segments: alow", `did you mean "allow"?`},
		{kpi + "    min_change: 5%", `"5%" is not an amount`},
		{kpi + "    min_change: -5", "no minus"},
		{kpi + "    max_change: learned", `"learned" is not a percentage`},
		{kpi + "    approvers: {role: finance, count: 0}", "at least 1 must sign"},
		{kpi + "    period: {column: d, max_change: learnt}", "or write `learned`"},
		{kpi + "    period: {column: d, max_segment_change: 5%}", "add `by: [column]`"},
		{kpi + "    by: [c]\n    period: {column: d, segments: true}", "the segments have no limit"},
		{kpi + "    by: [c]\n    period: {column: d, segments: false, max_segment_change: 5%}", "keep one"},
		{kpi + "    period: {grain: day}", `:8: kpis.k.period: "column" is required`},
		{kpi + "    period: {column: d, window: 0}", "at least 1 period"},
		{kpi + "    drift: {publishes: 5}", `"max_change" is required`},
		{kpi + "  K: {expr: k}", `SQL can't tell this name from "k"`},
		{kpi + "  k: {expr: k}", `:8: kpis: the key "k" is already on line 5`},
		{"kpis: {k: {table: orders, sql: sum(x)}}", "namespace.table"},
		{"query_max_bytes: 512", `:4: query_max_bytes: "512" is not a size`},
		{"sql_max_scratch: 0GB", "not a size above 0"},
		{"sql_timeout: 0s", ":4: sql_timeout: the time-out must be above 0"},
		{"query_max_rows: 0", ":4: query_max_rows: the limit must be above 0"},
		{"policy_timeout: 0s", ":4: policy_timeout: the time-out must be above 0"},
		{"policy_max_rows: 0", ":4: policy_max_rows: the limit must be above 0"},
		{"checks: {c: {command: x, query: q, timeout: 0s}}", ":4: checks.c.timeout: the time-out must be above 0"},
		{"kpis: {k: }", "needs sql"},
		{"kpis: [a]", ":4: kpis: expected keys and values"},
		{"  orders: {}", ":4: tables.orders: write a table as namespace.table"},
		{"  sales.ord*: {}", "namespace.*"},
		{"    owner: [a, b]", "expected a single value"},
		{"    key: [id, id]", "listed twice"},
		{"    routine: {}", "say what is routine"},
		{"    routine: {max_deleted: 1.5}", "neither a number of rows"},
		{"    direct_writes: alow", `did you mean "allow"?`},
		{"    columns: {c: {mask_pattern: '('}}", "RE2"},
		{"    columns: {c: {mask: on_read, mask_pattern: x}}", "keep one"},
		{"    columns: {c: {ratio: margin}}", "numerator / denominator"},
		{"    expect:\n      - severity: warn", ":5: tables.sales.orders.expect[0]: name a check"},
		{"    expect:\n      - not_null: a\n        unique: a", ":6: tables.sales.orders.expect[0].unique: not_null and unique share one entry"},
		{"    expect: [not_null: []]", "the check is empty"},
		{"    expect: [{not_null: a, mostly: 101%}]", "over 100%"},
		{"    expect: [in_set: {column: a, values: [x, null]}]", "the value is missing"},
		{"    expect: [between: {column: a}]", "give min, max or both"},
		{"    expect: [between: {column: a, min: 10, max: 9.5}]", "min is above max"},
		{"    expect: [fresh: {column: a, within: 26}]", "is not a duration"},
		{"    expect: [row_count: {min_added: -1}]", "0 or more"},
		{"    expect: [row_count: {min: 2, max: 1}]", "minimum is above"},
		{"rebase: maybe", "neither true nor false"},
		{"timezone: Local", "all machines agree on"},
		{"timezone: Mars/Olympus", ":4: timezone:"},
		{"version: 2\nnew_key: 1", "version 2 is newer"},
		{"state: ${NOT_SET}", ":4: state: the environment variable NOT_SET is not set"},
		{"people: {cfo: {key: keys/cfo.pub}}", "wapgate key generate"},
		{"people: {cfo: {identity: cfo@example.com}}", "identity and issuer go together"},
		{"gates: {hitl: of}", `did you mean "off"?`},
		{"checks: {a: {query: SELECT 1}}", `"command" is required`},
		{"\towner: x", ":4: this line is indented with a tab"},
		{"    owner: x\n\tkey: [id]", ":5: this line is indented with a tab"},
		{"    owner:\u00a0x\n    key: [id]", ":4: this line has a no-break space"},
		{"```", ":4: this line is a Markdown fence"},
		{"    owner: caf\xe9", ":4: this line is not UTF-8"},
		{"    key: [id", "not valid YAML"},
		{"---\nrebase: true", ":4: a second YAML document"},
		{"gates: {g: {params: &p {a: *p}}}", "contain themselves"},
	} {
		_, err := Parse([]byte(minimal+c.more), "wapgate.yaml")
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.HasPrefix(err.Error(), "wapgate.yaml:") || strings.Contains(err.Error(), "\n") {
			t.Errorf("for %q got %v, want one fault with %q", c.more, err, c.want)
		}
	}
}

func TestAFileWithoutTheRequiredKeys(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "the file is empty",
		"# nothing\n":                    "the file is empty",
		"- a":                            "expected keys and values",
		"tables: {a.b: {}}":              `"catalog" is required`,
		"catalog: {name: x}\ntables: {}": `"tables" is required`,
		"catalog: {type: rst}\ntables: {a.b: {}}": `did you mean "rest"?`,
	} {
		if _, err := Parse([]byte(text), "wapgate.yaml"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("for %q got %v, want %q", text, err, want)
		}
	}
}

func TestOneRunListsEveryFault(t *testing.T) {
	_, err := Parse([]byte(minimal+"    onwer: x\nrebase: 2\nrollback_window: soon"), "wapgate.yaml")
	if err == nil || strings.Count(err.Error(), "wapgate.yaml:") != 3 {
		t.Errorf("got %v", err)
	}
}

func TestAPrivateKeyIsRefusedAndNotShown(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "cfo.key"), pemOf("ENCRYPTED SIGSTORE PRIVATE KEY", "secret"))
	_, err := Load(write(t, filepath.Join(dir, FileName), []byte(minimal+"people: {cfo: {key: cfo.key}}")))
	if err == nil || !strings.Contains(err.Error(), "this is a private key") || strings.Contains(err.Error(), "c2VjcmV0") {
		t.Errorf("got %v", err)
	}
}

func TestBrokenYAMLShowsNoSecret(t *testing.T) {
	for more, want := range map[string]string{
		"server:\n  tokens:\n    ci: *s3cret":                          ":6: a value that starts with *",
		"server: {tokens: {ci:s3cret}}":                                ":4: server.tokens.ci:…: give either token",
		"server: {tokens: {ci: {token:s3cret}}}":                       ":4: server.tokens.ci: a key has no value",
		"server: {tokens: {ci: {token: abc,s3cret}}}":                  "quote a value that holds a comma",
		"notify: {ops: {type: slack, url:https://example.com/s3cret}}": "put a space after each colon",
		"spark: {remote:sc://host/;token=s3cret}":                      `unknown key "remote:…"`,
	} {
		_, err := Parse([]byte(minimal+more), "wapgate.yaml")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("for %q got %v, want %q and no secret", more, err, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	text := minimal + "    owner: \"fin€nce 😀\"\t# a tab\nkpis:\n  k:\n    table: sales.orders\n    sql: |\n      sum(\n      \tx)\n"
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	wide := func(order binary.AppendByteOrder, text string) (data []byte) {
		for _, unit := range utf16.Encode([]rune(text)) {
			data = order.AppendUint16(data, unit)
		}
		return data
	}
	want := parse(t, text)
	for name, data := range map[string][]byte{
		"BOM": []byte("\ufeff" + text), "CRLF": []byte(windows), "--- at both ends": []byte("---\n" + text + "---\n"),
		"UTF-16LE": wide(binary.LittleEndian, "\ufeff"+windows), "UTF-16BE": wide(binary.BigEndian, "\ufeff"+text),
		"UTF-16 with no BOM": wide(binary.LittleEndian, text),
	} {
		equal(t, name, parse(t, string(data)).Digest(), want.Digest())
	}
	equal(t, "owner", want.Tables["sales.orders"].Owner, "fin€nce 😀")
}

func TestRulesLoadWithoutTheConnectionsVariables(t *testing.T) {
	c, err := LoadRules(write(t, filepath.Join(t.TempDir(), FileName), []byte("catalog: {token: ${NOT_SET}}\nstate: ${NOT_SET}\ntables: {a.b: {owner: x}}")))
	if err != nil || c.Tables["a.b"].Owner != "x" {
		t.Errorf("got %v, %v", c, err)
	}
}

func TestDamagedTextNeverPanics(t *testing.T) {
	pieces := []string{"", "\n", "  ", ": ", "- ", "[", "]", "{", "}", "&a ", "*a", "<<: ", "~", "${X:-", "\ue0009\ue001", "!!int ", "? "}
	rapid.Check(t, func(t *rapid.T) {
		text := full
		for range 3 {
			at := rapid.IntRange(0, len(text)).Draw(t, "at")
			cut := rapid.IntRange(0, min(30, len(text)-at)).Draw(t, "cut")
			text = text[:at] + rapid.SampledFrom(pieces).Draw(t, "piece") + text[at+cut:]
		}
		if c, err := Parse([]byte(text), "wapgate.yaml"); err == nil {
			c.Digest()
		} else if !strings.HasPrefix(err.Error(), "wapgate.yaml:") {
			t.Fatalf("no place in %v", err)
		}
	})
}
