package config

import (
	"path/filepath"
	"strings"
	"testing"
)

const full = `catalog: {type: sql, uri: 'sqlite:///c.db'}
tables:
  sales.orders:
    owner: finance
    routine: {max_deleted: 0}
    columns: {email: {tags: [pii, sox]}}
    expect:
      - not_null: [id, at]
      - between: {column: n, min: 1}
kpis:
  revenue: {table: sales.orders, sql: sum(x), by: [a, b]}
  units: {table: sales.orders, sql: sum(n), max_change: 5%}
gates: {refunds: {params: {limit: 10, order: [a, b]}}}
`

func TestTheDigestFollowsMeaningOnly(t *testing.T) {
	want := parse(t, full).Digest()
	rewritten := parse(t, `# The same rules.
version: 1
gates: {refunds: {params: {order: [a, b], limit: 10}}}
kpis:
  units: {<<: &on {table: sales.orders}, max_change: 5.00%, sql: "sum(n)", format: number}
  revenue: {<<: *on, by: [b, a], sql: sum(x), max_change: 8.5%}
tables:
  sales.orders:
    expect: [between: {min: 1, column: n}, not_null: [at, id]]
    columns: {email: {tags: [SOX, pii]}}
    routine: {max_deleted: 0}
    owner: finance
    key: []
catalog: {type: rest, uri: 'https://catalog.example', token: abc}
state: s3://bucket/state
signer: elsewhere.key
policies: [moved]
rollback_window: 168h
policy_timeout: 1m
spark: {remote: 'sc://spark.example'}
server: {listen: '127.0.0.1:1'}
`)
	equal(t, "digest", rewritten.Digest(), want)

	for _, edit := range [][2]string{
		{"5%", "5.01%"}, {"sum(x)", "sum(y)"}, {"finance", "sales"}, {"pii, sox", "pii"}, {"min: 1", "max: 1"},
		{"max_deleted: 0", "max_deleted: 0%"}, {"max_deleted", "max_changed"}, {"limit: 10", "limit: '10'"},
		{"order: [a, b]", "order: [b, a]"}, {"{params", "{mode: warn, params"}, {"kpis:", "timezone: Asia/Tokyo\nkpis:"},
		{"kpis:", "  sales.more:\nkpis:"}, {"kpis:", "require_author: true\nkpis:"},
	} {
		if parse(t, strings.Replace(full, edit[0], edit[1], 1)).Digest() == want {
			t.Errorf("changing %q to %q keeps the digest", edit[0], edit[1])
		}
	}
}

func TestTheDigestHoldsAColumnsLeewayHoweverItIsWritten(t *testing.T) {
	digest := func(setting string) string {
		return parse(t, strings.Replace(full, "{tags:", "{"+setting+"tags:", 1)).Digest()
	}
	for _, same := range []string{"1e-3", "0.1%", "'0.10 %'", "1.0E-03", ".001"} {
		equal(t, same, digest("tolerance: "+same+", "), digest("tolerance: 0.001, "))
	}
	distinct := map[string]bool{}
	for _, setting := range []string{"", "tolerance: 0.001, ", "tolerance: 0.0011, ", "volatile: true, "} {
		distinct[digest(setting)] = true
	}
	equal(t, "distinct digests", len(distinct), 4)
}

func TestTheDigestHoldsKeysByContent(t *testing.T) {
	digest := func(file string, key []byte) string {
		dir := t.TempDir()
		write(t, filepath.Join(dir, file), key)
		c, err := Load(write(t, filepath.Join(dir, FileName), []byte(full+"people: {cfo: {roles: [finance], key: "+file+"}}")))
		if err != nil {
			t.Fatal(err)
		}
		return c.Digest()
	}
	key := pemOf("PUBLIC KEY", "one")
	equal(t, "a moved key with CRLF", digest("keys/b.pub", []byte(strings.ReplaceAll(string(key), "\n", "\r\n"))), digest("a.pub", key))
	if digest("a.pub", pemOf("PUBLIC KEY", "two")) == digest("a.pub", key) {
		t.Error("a swapped key keeps the digest")
	}
}
