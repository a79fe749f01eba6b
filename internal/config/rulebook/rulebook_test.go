package rulebook

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/lists"
)

const shop = `
tables:
  sales.orders:
    owner: finance
    watch: {column: at}
    expect: [{not_null: [id, at]}, {in_set: {column: buyer, values: [secret-1, secret-2]}}, {between: {column: n, min: 0}}]
  web.*: {owner: growth}
kpis:
  sales: {table: sales.orders, sql: sum(n * price), max_change: 5%, by: [country, shop]}
  visits: {table: web.visits, sql: count(*)}
  yield: {expr: sales / visits}
gates:
  own: {params: {max_refund: 100, vip: 4711123, token: secret-3}}
checks:
  scan: {command: [scan, secret-4], query: SELECT 1}
`

// bookOf returns the book of shop, with some of its text replaced.
func bookOf(t *testing.T, edits ...string) Book {
	t.Helper()
	cfg, err := config.ParseRules([]byte(strings.NewReplacer(edits...).Replace(shop)), config.FileName)
	if err != nil {
		t.Fatal(err)
	}
	return Of(cfg, map[string][]string{"sales": {"sales.orders"}, "visits": {"web.visits"}, "yield": {"sales.orders", "web.visits"}}, nil)
}

func wantChanges(t *testing.T, got []report.DefinitionChange, want ...string) {
	t.Helper()
	if texts := lists.Map(got, func(c report.DefinitionChange) string { return c.Text }); !slices.Equal(texts, want) {
		t.Errorf("got  %q\nwant %q", texts, want)
	}
}

func TestEachEditReadsAsASentence(t *testing.T) {
	for _, c := range []struct{ old, text, want string }{
		{"5%", "50%", "The setting max_change of the KPI sales was 5%, and is now 50%."},
		{"max_change: 5%, ", "", "The setting max_change of the KPI sales is removed. It was 5%."},
		{"{column: at}", "false", "The setting watch of sales.orders was {column: at}, and is now {enabled: false}."},
		{"[id, at]", "[id]", "The expectation not_null(at) of sales.orders is removed. It was {not_null: [at]}."},
		{"min: 0}", "min: 0}, severity: warn", "The expectation between(n) of sales.orders was {between: {column: n, min: 0}}, and is now {between: {column: n, min: 0}, severity: warn}."},
		{"secret-2", "secret-5", "The expectation in_set(buyer) of sales.orders has changed in a value that isn't shown: {in_set: {column: buyer, values: […, …]}}."},
		{"max_refund: 100", "max_refund: 900", "The setting params.max_refund of the gate own was 100, and is now 900."},
		{"4711123", "4711124", "The setting params.vip of the gate own has changed."},
		{"own: {", "own: {tables: {web.visits: warn}, ", "The gate own is now set to warn for web.visits. It was run as for other tables."},
		{"secret-4", "secret-6", "The check scan has changed."},
		{"gates:", "timezone: Asia/Tokyo\ngates:", "The setting timezone was UTC, and is now Asia/Tokyo."},
		{"  yield", "  take", "The KPI yield is renamed to take. Its definition is the same."},
	} {
		wantChanges(t, bookOf(t, c.old, c.text).Changes(bookOf(t)), c.want)
	}
}

func TestADerivedKPIChangesWithAnInputsMeaningAndNotItsName(t *testing.T) {
	wantChanges(t, bookOf(t, "count(*)", "count(id)").Changes(bookOf(t)),
		"The KPI visits is redefined: it was count(*) over web.visits, and is now count(id) over web.visits.",
		"The KPI yield is redefined through visits: it is still sales / visits.")
	wantChanges(t, bookOf(t, "  sales:", "  gross:", "sales / ", "gross / ", "5%", "6%").Changes(bookOf(t)),
		"The KPI sales is renamed to gross. Its definition is the same.", "The setting max_change of the KPI gross was 5%, and is now 6%.")
}

func TestSpellingIsNoChange(t *testing.T) {
	respelt := bookOf(t, "sum(n * price)", `'SUM("N"*price) /* a /* nested */ remark */ -- and another'`, "5%", "5.0%, title: Sales, format: currency",
		"[country, shop]", "[shop, country]", "{not_null: [id, at]}", "{not_null: at}, {not_null: id, severity: deny}",
		"secret-1, secret-2", "secret-2, secret-1", "{column: at}", "{grain: day, column: at}", "own: {", "own: {mode: enforce, ")
	wantChanges(t, respelt.Changes(bookOf(t)))
	if respelt.Digest() != bookOf(t).Digest() {
		t.Error("the digests differ")
	}
}

func TestAChangeBearsOnlyOnItsTables(t *testing.T) {
	was, now := bookOf(t), bookOf(t, "5%", "6%", "growth", "data", "  web.*", "  new.table: {owner: data}\n  web.*")
	wantChanges(t, now.ChangesOn("sales.orders", was), "The setting max_change of the KPI sales was 5%, and is now 6%.")
	wantChanges(t, now.ChangesOn("web.clicks", was), "The setting owner of web.* was growth, and is now data.")
	wantChanges(t, now.ChangesOn("new.table", was))
	wantChanges(t, now.ChangesOn("web.visits", was.After(now.ChangesOn("web.clicks", was), now)))
}

func TestWhatItsOwnTableMayNeverPublishBearsOnOthers(t *testing.T) {
	const webOnly = "  visits: {table: web.visits, sql: count(*)}\n  yield: {expr: sales / visits}\n"
	wantChanges(t, bookOf(t, "  web.*: {owner: growth}\n", "", webOnly, "").ChangesOn("sales.orders", bookOf(t)),
		"The KPI visits is removed. It was count(*) over web.visits.", "The KPI yield is removed. It was sales / visits.", "The config no longer governs web.*.")
	wantChanges(t, bookOf(t).ChangesOn("sales.orders", bookOf(t, "  web.*", "  web.visits: {}\n  web.*")))

	guarded := bookOf(t, "{owner: growth}", "{owner: growth, expect: [{references: {column: sale, table: sales.orders, to: id}}]}")
	wantChanges(t, bookOf(t).ChangesOn("sales.orders", guarded),
		"The expectation references(sale) of web.* is removed. It was {references: {column: sale, table: sales.orders, to: id}}.")
}

func TestSQLIsShownWithoutItsValues(t *testing.T) {
	for sql, want := range map[string]string{
		"sum(x)\n  * 1.074 / 100":                 "sum(x) * 1.074 / 100",
		"a = 'it''s' AND b IN (17, -2.5e3, 0, 1)": "a = … AND b IN (…, -…, 0, 1)",
		`a = E'x\'y' OR b = $t$ $$ ' $t$ OR c`:    "a = … OR b = … OR c",
		"a /* x /* y */ z */ + b -- z\n+ 'open":   "a + b + …",
		`"it's" || '--' || x'ff'`:                 `"it's" || … || x…`,
	} {
		if got := shownSQL(sql); got != want {
			t.Errorf("%s is shown as %s, want %s", sql, got, want)
		}
	}
}

func TestASealedBookHoldsNoValueNorADigestToGuessOneBy(t *testing.T) {
	book := bookOf(t, "count(*)", "count(*) FILTER (WHERE id <> 4711123)")
	sealed, err := json.Marshal(book.Salted([]byte("salt")))
	if err != nil {
		t.Fatal(err)
	}
	rules := book.index()
	for _, leak := range []string{"secret", "4711123", rules[key{kind: "kpi", subject: "visits"}].Digest, rules[key{kind: "kpi", subject: "yield"}].Digest} {
		if strings.Contains(string(sealed), leak) {
			t.Errorf("%q is in %s", leak, sealed)
		}
	}
}

// If this fails, an upgrade would report changes that nobody made.
func TestTheDigestsArePinned(t *testing.T) {
	if got, want := bookOf(t).Salted([]byte("salt")).Digest(), "sha256:8196f490876ec926d9e63208d322faa3dbf16154ac06e0a1ef2c89f3fb4d589d"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
