package flow_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/measure/flow"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/sql"
)

var (
	integer, long, text = iceberg.PrimitiveTypes.Int32, iceberg.PrimitiveTypes.Int64, iceberg.PrimitiveTypes.String

	tables = flow.Tables{
		"sales":    {{Name: "basket", Type: long}, {Name: "sku", Type: integer}, {Name: "qty", Type: integer}, {Name: "region", Type: text}},
		"products": {{Name: "sku", Type: long}, {Name: "category", Type: text}, {Name: "cost", Type: integer}},
		"aisles":   {{Name: "category", Type: text}, {Name: "aisle", Type: text}},
		"regions":  {{Name: "region", Type: text}},
	}
)

type parser struct {
	*scan.DB
	t *testing.T
}

func newParser(t *testing.T) parser {
	db, err := scan.Open(t.Context(), scan.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return parser{db, t}
}

// flowOf returns the flow of sales into a FROM clause, and an expression over that.
func (p parser) flowOf(from, expr string) (*flow.Flow, sql.Expr) {
	p.t.Helper()
	parsed, err := p.ParseQuery(p.t.Context(), "SELECT "+expr+" FROM "+from)
	if err != nil {
		p.t.Fatal(err)
	}
	query := parsed.(*sql.SelectQuery)
	return flow.Of(query, "sales", tables), query.List[0]
}

func (p parser) print(exprs ...sql.Expr) string {
	p.t.Helper()
	var texts []string
	for _, e := range exprs {
		if e == nil {
			continue
		}
		text, err := sql.PrintExpr(p.t.Context(), p, e)
		if err != nil {
			p.t.Fatal(err)
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, ", ")
}

func TestRowsThatDependOnAllOthersHaveNoFlow(t *testing.T) {
	p := newParser(t)
	for _, from := range []string{
		"products",
		"sales a JOIN sales b USING (basket)",
		"sales WHERE qty > (SELECT avg(qty) FROM sales)",
		"products WHERE sku IN (SELECT sku FROM sales)",
		"products LEFT JOIN sales USING (sku)",
		"products SEMI JOIN sales USING (sku)",
		"products ASOF JOIN sales USING (sku)",
		"sales FULL JOIN products USING (sku)",
		"sales POSITIONAL JOIN products",
		"sales AS s(a, b)",
		"(FROM sales LIMIT 3)",
		"(FROM sales UNION ALL FROM products)",
		"(WITH s AS (FROM sales) FROM s)",
		"(SELECT rank() OVER (ORDER BY qty) FROM sales)",
		"(FROM sales QUALIFY row_number() OVER (PARTITION BY basket) = 1)",
		"(SELECT DISTINCT ON (basket) qty FROM sales)",
		"(SELECT geomean(qty) FROM sales)",
		"(SELECT 1 FROM sales ORDER BY sum(qty))",
		"(SELECT 1 FROM sales GROUP BY ())",
		"(SELECT sum(qty) FROM sales GROUP BY ROLLUP (region))",
		"(SELECT sum(qty) FROM sales JOIN products USING (sku) GROUP BY category)",
	} {
		if f, _ := p.flowOf(from, "1"); f != nil {
			t.Errorf("%s has a flow", from)
		}
	}
}

func TestGroupsAreTakenWhole(t *testing.T) {
	p := newParser(t)
	for from, want := range map[string]string{
		"products RIGHT JOIN sales USING (sku)":                                             "",
		"(SELECT qty FROM sales ORDER BY qty)":                                              "",
		"(SELECT sum(qty) FROM sales GROUP BY basket, region)":                              "basket, region",
		"(SELECT sum(qty), basket % 2 FROM sales GROUP BY 2)":                               "(basket % 2)",
		"(SELECT basket % 2 AS odd FROM sales GROUP BY odd)":                                "(basket % 2)",
		"(SELECT basket % 2 AS basket FROM sales GROUP BY basket)":                          "basket",
		"(SELECT basket, category, sum(qty) FROM sales, products GROUP BY ALL)":             "basket",
		"(SELECT DISTINCT region, 1 FROM sales)":                                            "region",
		"(SELECT r FROM (SELECT region AS r, basket FROM sales GROUP BY ALL) GROUP BY r)":   "region",
		"(SELECT r FROM (SELECT region AS r, count(*) AS n FROM sales GROUP BY r) WHERE n)": "region",
	} {
		if f, _ := p.flowOf(from, "1"); f == nil {
			t.Errorf("%s has no flow", from)
		} else if got := p.print(f.Keys...); got != want {
			t.Errorf("the keys of %s are %q, want %q", from, got, want)
		}
	}
}

func TestOwnIsWhatTheDriverAloneDetermines(t *testing.T) {
	p := newParser(t)
	for _, c := range []struct{ from, expr, want string }{
		{"sales s, products p", "s.qty + basket", "(qty + basket)"},
		{"sales s, products p", "qty * cost", ""},
		{"sales s, products p", "p.sku", ""},
		{"sales", "(SELECT qty)", ""},
		{"sales JOIN products USING (sku)", "sku", "sku"},
		{"regions JOIN sales USING (region)", "region", "region"},
		{"products JOIN sales USING (sku)", "sku", ""},
		{"products NATURAL JOIN sales", "sku", ""},
		{"products JOIN sales s USING (sku)", "s.sku", "sku"},
		{"(SELECT qty + 1 AS basket FROM sales)", "basket", "(qty + 1)"},
		{"(SELECT qty + 1 AS more, more * 2 AS most FROM sales)", "most", ""},
		{"(SELECT * FROM sales) t", "t.qty", "qty"},
		{"(SELECT * REPLACE (1 AS qty) FROM sales)", "qty", ""},
		{"(SELECT * FROM products, sales)", "sku", ""},
		{"(SELECT qty, sku AS qty, basket AS qty_1 FROM sales)", "qty_1", ""},
		{"(SELECT unnest({'qty': 1}), qty FROM sales)", "qty", ""},
		{"(SELECT sum(qty) AS qty FROM sales GROUP BY basket)", "qty", ""},
	} {
		f, expr := p.flowOf(c.from, c.expr)
		if got := p.print(f.Own(expr)); got != c.want {
			t.Errorf("%s over %s is %q, want %q", c.expr, c.from, got, c.want)
		}
	}
}

func TestLinksLeadToTheDriver(t *testing.T) {
	p := newParser(t)
	const products, aisles = "products[sku]=sales[sku]", "aisles[category]=products[category] "
	for from, want := range map[string]string{
		"sales JOIN products USING (sku)":                                              products,
		"products JOIN sales USING (sku)":                                              products,
		"sales ANTI JOIN products USING (sku)":                                         products,
		"sales s, products p WHERE s.sku = p.sku AND qty > 0":                          products,
		"(SELECT sku AS item FROM sales) JOIN products ON item = sku":                  products,
		"sales LEFT JOIN products USING (sku) LEFT JOIN aisles USING (category)":       aisles + products,
		"sales s JOIN products p ON s.sku = p.sku AND qty = cost":                      "products[sku cost]=sales[sku qty]",
		"sales s JOIN products p ON s.sku = p.sku OR qty = cost":                       "",
		"sales s JOIN products p ON s.sku IS NOT DISTINCT FROM p.sku":                  "",
		"sales LEFT JOIN (SELECT sku AS id FROM products WHERE cost > 0) ON sku = id":  products,
		"sales s SEMI JOIN (FROM products) p ON s.sku = p.sku":                         products,
		"sales JOIN (SELECT sku + 1 AS sku FROM products) USING (sku)":                 "",
		"sales JOIN (SELECT sku FROM products LIMIT 3) USING (sku)":                    "",
		"sales JOIN (SELECT max(sku) AS sku FROM products GROUP BY cost) USING (sku)":  "",
		"sales JOIN products ON region = cost":                                         "",
		"sales ASOF JOIN products USING (sku)":                                         "",
		"sales CROSS JOIN products LEFT JOIN regions ON qty = cost":                    "",
		"sales JOIN products USING (sku) WHERE qty < (SELECT max(cost) FROM products)": "",
	} {
		f, _ := p.flowOf(from, "1")
		var links []string
		for _, name := range slices.Sorted(maps.Keys(f.Links)) {
			link := f.Links[name]
			links = append(links, fmt.Sprintf("%s%v=%s%v", name, link.Columns, link.Parent, link.ParentColumns))
		}
		if got := strings.Join(links, " "); got != want {
			t.Errorf("the links of %s are %q, want %q", from, got, want)
		}
	}
}
