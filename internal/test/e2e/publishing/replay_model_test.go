package publishing

import (
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/csv"
	"encoding/hex"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"
)

// A sale is a line of the retail data, with its cells as text. An empty cell is null.
type sale struct {
	invoice, stockCode, description, quantity, at, price string
	// customer is restricted, so the tables hold its token.
	customer string
	country  string
	// account names one customer in ten. Nobody tagged it, so reports and caches hold it as it is.
	account string
}

var saleColumns = []string{"InvoiceNo", "StockCode", "Description", "Quantity", "InvoiceDate", "UnitPrice", "CustomerID", "Country", "Account"}

func (s sale) cells() []string {
	return []string{s.invoice, s.stockCode, s.description, s.quantity, s.at, s.price, s.customer, s.country, s.account}
}

// key is what must be unique.
func (s sale) key() [5]string { return [5]string{s.at, s.invoice, s.stockCode, s.quantity, s.price} }

// readSales reads a day's file. It spells a customer's number as a word, since five digits turn up in any file by chance.
func readSales(path string) (sales []sale) {
	file := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))
	for _, c := range must(csv.NewReader(file).ReadAll())[1:] {
		price := decimal.RequireFromString(c[5]).StringFixed(3)
		s := sale{invoice: c[0], stockCode: c[1], description: c[2], quantity: c[3], at: c[4], price: price, country: c[7]}
		if number := strings.TrimSuffix(c[6], ".0"); number != "" {
			s.customer = "customer-" + number
			if strings.HasSuffix(number, "0") {
				s.account = "account-" + number
			}
		}
		sales = append(sales, s)
	}
	return sales
}

func salesCSV(sales []sale) []byte {
	records := [][]string{saleColumns}
	for _, s := range sales {
		records = append(records, s.cells())
	}
	return csvOf(records)
}

func csvOf(records [][]string) []byte {
	var text bytes.Buffer
	if err := csv.NewWriter(&text).WriteAll(records); err != nil {
		panic(err)
	}
	return text.Bytes()
}

// token follows docs/restricted-data.md.
func token(key, value string) string {
	if value == "" {
		return ""
	}
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(value))
	return "wgt1_" + hex.EncodeToString(mac.Sum(nil)[:16])
}

const misspeltCountry = "Untied Kingdom"

// spoil puts up to three faults of each kind into a day's sales. It also sends some rows twice, and one of those that main has.
func spoil(random *rand.Rand, sales []sale, main []storedSale) []sale {
	for _, fault := range []func(*sale){
		func(s *sale) { s.description = "" },
		func(s *sale) { s.price = "-1.250" },
		func(s *sale) { s.invoice = "#" + s.invoice },
		func(s *sale) { s.country = misspeltCountry },
		func(s *sale) { s.description, s.price = "", "-0.001" },
	} {
		for range random.IntN(4) {
			fault(&sales[random.IntN(len(sales))])
		}
	}
	for range random.IntN(4) {
		sales = append(sales, sales[random.IntN(len(sales))])
	}
	if len(main) > 0 {
		sales = append(sales, main[len(main)-1].sale)
	}
	return sales
}

// A storedSale is a row that a table should hold.
type storedSale struct {
	sale
	// maskKey made its token, and branch brought it.
	maskKey, branch string
	// reasons are the checks that it failed, if it is in the side table.
	reasons []string
}

// A salesModel works out what the tables should hold, from the files and the manual alone.
type salesModel struct {
	main, aside []storedSale
	countries   map[string]bool
	maskKey     string
	// grossRevenue is set once revenue is redefined to leave out cancellations.
	grossRevenue bool
}

const invoicePattern = `^C?[0-9]{6}$`

var soundInvoice = regexp.MustCompile(invoicePattern)

const (
	noDescription  = "not_null(Description)"
	negativePrice  = "between(UnitPrice: at least 0)"
	oddInvoice     = "matches(InvoiceNo: " + invoicePattern + ")"
	unknownCountry = "references(Country: sales.countries.Country)"
	repeatedSale   = "unique(InvoiceDate, InvoiceNo, Quantity, StockCode, UnitPrice)"
)

// load puts each sale on main or aside. Of those that share a key and fail nothing else, the first stays.
func (m *salesModel) load(branch string, sales []sale) {
	onMain, kept := map[[5]string]bool{}, map[[5]string]bool{}
	for _, s := range m.main {
		onMain[s.key()] = true
	}
	for _, s := range sales {
		stored := storedSale{sale: s, maskKey: m.maskKey, branch: branch}
		check := func(name string, failed bool) {
			if failed {
				stored.reasons = append(stored.reasons, name)
			}
		}
		check(negativePrice, strings.HasPrefix(s.price, "-"))
		check(oddInvoice, !soundInvoice.MatchString(s.invoice))
		check(noDescription, s.description == "")
		check(unknownCountry, !m.countries[s.country])
		check(repeatedSale, onMain[s.key()] || kept[s.key()] && stored.reasons == nil)
		if stored.reasons != nil {
			m.aside = append(m.aside, stored)
			continue
		}
		kept[s.key()] = true
		m.main = append(m.main, stored)
	}
}

// remove deletes rows from both tables.
func (m *salesModel) remove(goes func(storedSale) bool) {
	m.main, m.aside = slices.DeleteFunc(m.main, goes), slices.DeleteFunc(m.aside, goes)
}

// salesTotals are main's KPIs.
type salesTotals map[string]decimal.Decimal

func (m *salesModel) totals() salesTotals {
	var thousandths, units int64
	customers := map[string]bool{}
	for _, s := range m.main {
		quantity := whole(s.quantity)
		units += quantity
		if !m.grossRevenue || s.invoice[0] != 'C' {
			thousandths += quantity * whole(strings.Replace(s.price, ".", "", 1))
		}
		if s.customer != "" {
			customers[s.customer] = true
		}
	}
	return salesTotals{
		"revenue":   decimal.New(thousandths, -3),
		"units":     decimal.NewFromInt(units),
		"customers": decimal.NewFromInt(int64(len(customers))),
	}
}

func whole(digits string) int64 { return must(strconv.ParseInt(digits, 10, 64)) }

// storedCells are the rows as a reader of the table should find them. Those of the side table end with their reasons and branch.
func storedCells(sales []storedSale) (rows [][]string) {
	for _, s := range sales {
		s.customer = token(s.maskKey, s.customer)
		cells := s.cells()
		if s.reasons != nil {
			cells = append(cells, strings.Join(s.reasons, "\n"), s.branch)
		}
		rows = append(rows, cells)
	}
	return rows
}
