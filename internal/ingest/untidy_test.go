package ingest

import (
	"archive/zip"
	"encoding/base64"
	"io"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/wapgate/wapgate/internal/ingest/cell"
	"github.com/wapgate/wapgate/internal/ingest/source"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

const (
	tidyColumns = "sku string, name string, quantity long, price decimal(18,2), sold date"
	tidyTypes   = "sku: string, name: string, quantity: long, price: decimal(18,2), sold: date"
	tidyHeader  = "sku,name,quantity,price,sold\n"
	tidyBody    = "007,\"Crème, 5 €\",1200,2.5,2011-04-03\n85123A,12\" tray ,-3,1234.56,2011-04-30\n"
	tidy        = tidyHeader + tidyBody
	european    = "sku;name;quantity;price;sold\n007;Crème, 5 €;1.200;2,5;03.04.2011\n85123A;12\" tray ;-3;1.234,56;30.04.2011\n"
)

func (s *site) wantTidyRows() {
	s.t.Helper()
	s.wantRows("007|Crème, 5 €|1200|2.5|2011-04-03", "85123A|12\" tray |-3|1234.56|2011-04-30")
}

func swap(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func encoded(e encoding.Encoding, text string) string {
	out, err := e.NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return out
}

func packed(open func(io.Writer) (io.WriteCloser, error)) string {
	var out strings.Builder
	w, _ := open(&out)
	_, _ = io.WriteString(w, tidy)
	_ = w.Close()
	return out.String()
}

func zipped(names ...string) string {
	var out strings.Builder
	archive := zip.NewWriter(&out)
	for _, name := range names {
		w, _ := archive.Create(name)
		_, _ = io.WriteString(w, tidy)
	}
	_ = archive.Close()
	return out.String()
}

func TestUntidyFilesGiveTheTidyFilesRows(t *testing.T) {
	testenv.Sweep(t)
	// Go writes no bzip2, so Python's bz2 packed the tidy file.
	bzipped, _ := base64.StdEncoding.DecodeString("QlpoOTFBWSZTWTR58PMAAC9d1QAQUAd/wCgALi/+IBAAAEQIABAAIAB0GqaPSGQYgA0NPUNCJoh6T0IaeoAAAQ28kUH+SXRejXOOvqBgiBBdImbIiFamEAgSnsWIhAmIJEooZfghSVzte2Gz+A8jOHsM0FKEn24mZMPypcYxcr8XckU4UJA0efDz")
	s := newSite(t, tidyColumns)
	for name, content := range map[string]string{
		"tidy":                 tidy,
		"byte-order mark":      "\ufeff" + tidy,
		"UTF-16LE":             encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), swap(european, ";", "\t", "\n", "\r\n")),
		"UTF-16BE":             encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), tidy),
		"UTF-16 with no mark":  encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), tidy),
		"Windows-1252":         encoded(charmap.Windows1252, tidy),
		"CRLF and Ctrl-Z":      swap(tidy, "\n", "\r\n") + "\x1a",
		"CR":                   swap(tidy, "\n", "\r"),
		"no final line end":    strings.TrimSpace(tidy),
		"decimal commas":       european,
		"sep line":             "sep=|\n" + swap(european, ";", "|"),
		"thousands commas":     swap(tidy, "1200", `"1,200"`, "1234.56", `"1,234.56"`),
		"thousands spaces":     swap(european, "1.2", "1\u202f2"),
		"exponents":            swap(tidy, "2.5", "2.50E+00", "1234.56", "1.23456e+03"),
		"minus in brackets":    swap(tidy, ",-3", ",(3)"),
		"minus at the end":     swap(tidy, ",-3", ",3-"),
		"full-width digits":    swap(tidy, "2.5", "２．５"),
		"title rows":           "Sales report,,,,\nExported,2024-01-31,,,\n,,,,\n" + tidy,
		"remarks":              "# Exported: 2024-01-31\n# By: etl, nightly\n" + tidy,
		"group names":          "Item,,Sale,Money,\n" + tidy,
		"empty rows":           "\n" + swap(tidy, "03\n", "03\n\n  \n,,,,\n") + ",,,,\n\n",
		"trailing delimiters":  swap(tidy, "\n", ",\n"),
		"some trailing ones":   tidyHeader + swap(tidyBody, "\n", ",\n"),
		"spaces after commas":  swap(tidy, ", ", ", ", ",", ", "),
		"every cell in quotes": "\"sku\",\"name\",\"quantity\",\"price\",\"sold\"\n\"007\",\"Crème, 5 €\",\"1200\",\"2.5\",\"2011-04-03\"\n\"85123A\",\"12\"\" tray \",\"-3\",\"1234.56\",\"2011-04-30\"\n",
		"files joined":         swap(tidy, "03\n", "03\n\ufeff"+tidyHeader),
		"day first":            swap(tidy, "2011-04-03", "03/04/2011", "2011-04-30", "30/04/2011"),
		"month first":          swap(tidy, "2011-04-03", "4/3/2011", "2011-04-30", "4/30/2011"),
		"month names":          swap(tidy, "2011-04-03", "3-Apr-11", "2011-04-30", `"April 30, 2011"`),
		"gzip":                 gzipped(tidyHeader) + gzipped(tidyBody),
		"zstd":                 packed(func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) }),
		"xz":                   packed(func(w io.Writer) (io.WriteCloser, error) { return xz.NewWriter(w) }),
		"lz4":                  packed(func(w io.Writer) (io.WriteCloser, error) { return lz4.NewWriter(w), nil }),
		"bzip2":                string(bzipped),
		"zip":                  zipped("a.csv", "__MACOSX/._a.csv"),
		"JSON Lines": `{"sku":"007","name":"Cr\u00e8me, 5 €","quantity":1200,"price":2.5,"sold":"2011-04-03"}` + "\r\n\r\n" +
			` { "SOLD": "2011-04-30", "sku": "85123A", "name": "12\" tray ", "quantity": -3.0, "price": 1234.56 }`,
	} {
		t.Run(name, func(t *testing.T) {
			s.t = t
			file := s.file("export", content)
			s.load(Options{Overwrite: true}, file)
			s.wantTidyRows()
			fresh := newSite(t, "")
			fresh.load(Options{Create: true}, file)
			fresh.wantTypes(tidyTypes)
			fresh.wantTidyRows()
		})
	}
}

func TestAmbiguityIsRefusedWithTheFlagThatSettlesIt(t *testing.T) {
	s := newSite(t, tidyColumns)
	for _, c := range []struct {
		name, content, says string
		settled             Options
	}{
		{"footer", tidy + "2 rows\n", "line 4: the header has 5 columns, but this row has 1; the file may be cut off; if the line is a footer, pass --skip-footer 1", Options{Source: source.Options{SkipFooter: new(1)}}},
		{"totals", tidy + "Total,,1197,1237.06,\n", "line 4 looks like a row of totals; pass --skip-footer 1", Options{Source: source.Options{SkipFooter: new(1)}}},
		{"units", tidyHeader + ",,pcs,EUR,\n" + tidyBody, "--skip-rows 1", Options{Source: source.Options{SkipRows: 1}}},
		{"no header", tidyBody, "--columns", Options{Source: source.Options{Columns: strings.Split("sku,name,quantity,price,sold", ",")}}},
		{"currency", swap(tidy, "2.5", "$2.5", "1234.56", `"$1,234.56"`), "--strip '$'", Options{Strip: []string{"$"}}},
		{"serial dates", swap(tidy, "2011-04-03", "40636", "2011-04-30", "40663"), "--epoch excel", Options{Epoch: cell.Excel}},
		{"short years", swap(tidy, "2011-04-03", "03/04/11", "2011-04-30", "30/04/11"), "--date-order dmy or --date-order ymd", Options{DateOrder: cell.DayFirst}},
		{"backslashes", swap(tidy, `12" tray `, `"12\" tray "`), "--quote backslash", Options{Source: source.Options{Quote: source.QuoteBackslash}}},
		{"other delimiter", swap(european, ";", "~"), "--delimiter", Options{Source: source.Options{Delimiter: '~'}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s.t = t
			file := s.file("a.csv", c.content)
			s.refuses(Options{}, []string{file}, c.says)
			c.settled.Overwrite = true
			s.load(c.settled, file)
			s.wantTidyRows()
		})
	}
}

func TestAmbiguousDatesAndNumbersAreNeverGuessed(t *testing.T) {
	s := newSite(t, "")
	dates, numbers := s.file("a.csv", "n,day\n1,04/04/2011\n2,03/04/2011\n"), s.file("b.csv", "n;day\n1.234;2011-01-01\n")
	sure := s.file("c.csv", "n,day\n3,30/04/2011\n")
	s.refuses(Options{Create: true}, []string{sure, dates}, "a.csv: line 3, column day", `"03/04/2011"`, "--date-order dmy or --date-order mdy")
	s.refuses(Options{Create: true}, []string{numbers}, "line 2, column n", "--decimal . or --decimal ,")
	s.refuses(Options{Create: true}, []string{s.file("d.csv", "day\n30/04/2011\n29/04/2011\n04/30/2011\n")}, "line 4, column day", "another order than line 2")
	s.refuses(Options{Create: true}, []string{s.file("e.csv", "n;m\n1,5;1\n2.5;1\n3,5;1\n")}, "line 3, column n", "another decimal mark than line 2")
	s.load(Options{Create: true, DateOrder: cell.MonthFirst}, dates)
	s.load(Options{Decimal: ','}, numbers)
	s.wantRows("1|2011-04-04", "2|2011-03-04", "1234|2011-01-01")
}

func TestOneColumnSettlesAnotherOfTheSameFile(t *testing.T) {
	s := newSite(t, "")
	s.load(Options{Create: true}, s.file("a.csv", "a;b;c;d\n1.200;0,5;03/04/2011;04/30/2011\n"))
	s.wantRows("1200|0.5|2011-03-04|2011-04-30")
}

func TestDamagedAndForeignFilesAreRefused(t *testing.T) {
	s := newSite(t, tidyColumns)
	long := gzipped(tidyHeader + strings.Repeat(tidyBody, 1000))
	for says, file := range map[string][2]string{
		"damaged or cut off":                  {"a.csv.gz", long[:len(long)-20]},
		"UTF-16 text is damaged":              {"a.csv", "\xff\xfea\x00\n"},
		"line 3 is not UTF-8, though line 2":  {"a.csv", swap(tidy, "tray", "tr\xe4y")},
		"--encoding windows-1251":             {"a.csv", encoded(charmap.Windows1251, swap(tidy, "Crème", "Сливки"))},
		"line 4, column name: a quote is":     {"a.csv", tidy + "1,\"open,1,1,2011-01-01\n"},
		"line 3: the header has 5 columns":    {"a.csv", swap(tidy, "tray ", "tray, big")},
		"line 2: the header has 5":            {"a.csv", swap(tidy, ",2011-04-03", "")},
		"columns 2 and 3 have the same name":  {"a.csv", swap(tidy, "quantity", "Name")},
		"save the sheet as CSV":               {"a.xlsx", zipped("[Content_Types].xml")},
		"holds 2 files":                       {"a.zip", zipped("a.csv", "b.csv")},
		"compressed again":                    {"a.csv.gz", gzipped(gzipped(tidy))},
		"web page":                            {"a.csv", "<!DOCTYPE html><p>Sign in"},
		"not a whole Parquet file":            {"a.parquet", "PAR1\x15\x00 and no more"},
		"jq -c '.[]'":                         {"a.json", `[{"sku":"1"}]`},
		"line 2, column name: a quote":        {"a.jsonl", "{\"sku\":\"1\"}\n{\"name\":\"cut"},
		"column sku: the cell is given twice": {"a.jsonl", `{"sku":"1","sku":"2"}`},
		"half of a":                           {"a.jsonl", `{"sku":"\ud800"}`},
		"has a time of day":                   {"a.csv", swap(tidy, "04-03", "04-03 10:00")},
	} {
		s.refuses(Options{}, []string{s.file(file[0], file[1])}, file[0]+": ", says)
	}
}

func TestAReplacementCharacterIsKeptAndNeverMade(t *testing.T) {
	utf16 := func(text string) string { return encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), text) }
	// Pairs of surrogates lie across the ends of the decoder's buffers.
	cell := "\ufffd" + strings.Repeat("x😀", 5000)
	start := utf16("\ufeffnote\n" + cell)
	s := newSite(t, "note string")
	for _, broken := range []string{"\x3d\xd8", "\x3d\xd8" + utf16("x\n"), "\x00\xde" + utf16("x\n"), "\x00\xde\x00\xde", "x"} {
		s.refuses(Options{}, []string{s.file("a.csv", start+broken)}, "UTF-16 text is damaged")
	}
	s.load(Options{}, s.file("a.csv", start))
	s.wantRows(cell)
}

func TestRunsOfEqualCellsAndOfNullsKeepTheirRows(t *testing.T) {
	s := newSite(t, "id long, n int, price decimal(9,2), at timestamp, text string, yes boolean")
	s.load(Options{}, s.file("a.csv", "id,n,price,at,text,yes\n1,7,,2024-01-31,a,y\n2,7,,2024-01-31,a,y\n3,,1.5,2024-01-31,,\n4, ,1.5,,,\n5, ,2.5,,b,n\n"))
	s.wantRows("1|7|null|2024-01-31T00:00:00|a|true", "2|7|null|2024-01-31T00:00:00|a|true", "3|null|1.5|2024-01-31T00:00:00|null|null",
		"4|null|1.5|null|null|null", "5|null|2.5|null|b|false")
	s.refuses(Options{Source: source.Options{Columns: []string{"id", "id"}}}, []string{s.file("b.csv", "1,2\n")}, "given twice")
}

func TestLayoutFlags(t *testing.T) {
	s := newSite(t, "")
	content := encoded(charmap.Windows1251, "a\"b\nx\ty\tz\nname\tn\tm\n\"Сливки \t-\n b \t1\t2\n")
	s.load(Options{Create: true, Source: source.Options{Encoding: "cp1251", HeaderLine: 3, Quote: source.QuoteNone, Ragged: true, Trim: true, Nulls: []string{"-"}}}, s.file("a.tsv", content))
	s.wantRows(`"Сливки|null|null`, "b|1|2")
}

func TestInference(t *testing.T) {
	for cells, want := range map[string]string{
		"1 -2 17850.0":               "long",
		"5.00 6.00":                  "decimal(18,2)",
		"0.5 1.2345":                 "decimal(18,4)",
		"123456789012345678.5 1":     "decimal(38,2)",
		"0.30000000000000004 1":      "double",
		"1.5 NaN -inf":               "double",
		"0.12345678901234567891 1":   "decimal(38,20)",
		"12345678901234567890123 1":  "string",
		"+447700900123 +14155550123": "string",
		"TRUE false":                 "boolean",
		"yes no":                     "string",
		"10:30 23:59:59.5":           "time",
		"1.2.10 1.10.3":              "string",
		"NA US":                      "string",

		"2024-01-31 2024-01-31T10:00":  "timestamp",
		"2024-01-31T10:00Z 2024-02-01": "timestamptz",
	} {
		s := newSite(t, "")
		s.load(Options{Create: true}, s.file("a.csv", "x\n"+swap(cells, " ", "\n")))
		s.wantTypes("x: " + want)
	}
}

func TestAStrayCellDoesNotTurnAmountsIntoText(t *testing.T) {
	s := newSite(t, "")
	prices := "price\n1.5\n2.5\n3.5\n4.5\n"
	s.refuses(Options{Create: true}, []string{s.file("a.csv", prices+"about 5\n")}, "line 6, column price", "--type price=string")
	s.refuses(Options{Create: true}, []string{s.file("a.csv", "price\n£1.50\n£2\n")}, "--strip £")
	gap := s.file("a.csv", "n\n1\nN/A\n")
	s.refuses(Options{Create: true}, []string{gap}, "line 3, column n", "--null N/A")
	s.refuses(Options{Create: true, Types: map[string]string{"m": "string"}}, []string{gap}, "no column m")
	s.load(Options{Create: true, Types: map[string]string{"N": "string"}}, gap)
	s.wantRows("1", "N/A")
	s.refuses(Options{Types: map[string]string{"n": "long"}}, []string{gap}, "doesn't change a column's type")
}

func TestSerialDatesDoNotBecomeANewColumnOfNumbersUnasked(t *testing.T) {
	s := newSite(t, "")
	a := s.file("a.csv", "candidate,InvoiceDate\n40818,40818.5\n")
	s.refuses(Options{Create: true}, []string{a}, "line 2, column InvoiceDate", "--epoch excel --type InvoiceDate=timestamp")
	s.load(Options{Create: true, Epoch: cell.Excel, Types: map[string]string{"InvoiceDate": "timestamp"}}, a)
	s.wantRows("40818|2011-10-02T12:00:00")
}

func TestNumbersThatJSONQuotesStayTextWithANotice(t *testing.T) {
	s := newSite(t, "")
	result := s.load(Options{Create: true, Types: map[string]string{"n": "long"}}, s.file("a.jsonl", `{"price":"2.50","n":"7"}`))
	s.wantTypes("price: string, n: long")
	wantWords(t, strings.Join(result.Notices, "\n"), "price is text", "--type")
}

func TestTimeZones(t *testing.T) {
	london, err := time.LoadLocation("Europe/London")
	if err != nil {
		t.Fatal(err)
	}
	s := newSite(t, "instant timestamptz, wall timestamp")
	a := s.file("a.csv", "instant,wall\n2011-07-01 12:00,2011-07-01T12:00+02:00\n")
	s.refuses(Options{}, []string{a}, "column wall", "--timezone")
	s.refuses(Options{Zone: london}, []string{s.file("b.csv", "instant\n2011-10-30 01:30\n")}, "happened twice")
	s.load(Options{Zone: london}, a)
	wantWords(t, s.load(Options{}, s.file("c.csv", "instant\n2011-07-01 12:00\n")).Notices[0], "taken to be in UTC")
	s.wantRows("2011-07-01T11:00:00Z|2011-07-01T11:00:00", "2011-07-01T12:00:00Z|null")
}

func TestNestedJSON(t *testing.T) {
	s := newSite(t, "")
	s.load(Options{Create: true, PartitionBy: []string{"id"}, Types: map[string]string{"raw": "string"}}, s.file("a.jsonl",
		`{"id":1,"lines":[{"sku":"a","n":2},null],"to":{"zip":"1"},"raw":{"k": 1},"mixed":1,"empty":""}
{"id":2,"lines":[],"to":null,"mixed":[1]}`))
	s.wantTypes("id: long, lines: list<struct<sku: string, n: long>>, to: struct<zip: string>, raw: string, mixed: string, empty: string")
	s.load(Options{}, s.file("b.csv", "id,to\n3,\"{\"\"ZIP\"\":\"\"2\"\"}\"\n"))
	s.wantRows(`1|[map[n:2 sku:a] <nil>]|map[zip:1]|{"k": 1}|1|`, "2|[]|null|null|[1]|null", "3|null|map[zip:2]|null|null|null")
}
