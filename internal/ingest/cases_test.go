package ingest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

func TestABadCellInTheTenthOfTenFilesLandsNothing(t *testing.T) {
	s := newSite(t, "id long, amount decimal(9,2)", laketest.PartitionBy("id"))
	for i := range 9 {
		s.file(fmt.Sprintf("0%d.csv", i), fmt.Sprintf("id,amount\n%d,1.50\n", i))
	}
	s.file("09.csv", "id,amount\n9,1.50\n\n10,lots\n")
	s.refuses(Options{}, []string{filepath.Join(s.dir, "*.csv")}, "09.csv: line 4, column amount", `"lots" is not a number`)
}

func TestABadCellAfterFilesWereWrittenLeavesNone(t *testing.T) {
	s := newSite(t, "id long, note string")
	rows := strings.Repeat("1,"+strings.Repeat("x", 997)+"\n", 24_000)
	s.refuses(Options{}, []string{s.file("a.csv", "id,note\n"+rows+"x,\n"+rows[:3000]+"y,\n")}, "line 24002, column id")
}

func TestABadCellLeavesNoNewTable(t *testing.T) {
	s := newSite(t, "")
	s.refuses(Options{Create: true, Types: map[string]string{"id": "int"}}, []string{s.file("a.csv", "id\n1\n3000000000\n")}, "line 3, column id", "out of range for int")
}

func TestAWholeNumberWithAPointIsAnIntegerAndAFractionIsNeverRounded(t *testing.T) {
	s := newSite(t, "customer int, price decimal(9,2)")
	s.refuses(Options{}, []string{s.file("a.csv", "customer,price\n17850.5,1\n")}, "line 2, column customer", "would have to be rounded")
	inexact := s.file("b.csv", "customer,price\n1,2.555\n")
	s.refuses(Options{}, []string{inexact}, "line 2, column price", "would have to be rounded", "--round")
	s.refuses(Options{}, []string{s.file("c.jsonl", `{"customer":1,"price":2.555}`)}, "line 1, column price", "rounded")
	s.load(Options{}, s.file("d.csv", "customer,price\n17850.0,2.550\n"))
	s.load(Options{Round: true}, inexact)
	s.wantRows("17850|2.55", "1|2.56")
}

func TestCodesStayTextAsTypedHoweverLateTheFirstComes(t *testing.T) {
	s := newSite(t, "")
	text := "id,a,b,c\n" + strings.Repeat("0,12345,12345,12345\n", 100_001) + "1,00123,85123A,1E5\n"
	result := s.load(Options{Create: true}, s.file("a.csv", text))
	s.wantTypes("id: long, a: string, b: string, c: string")
	wantWords(t, strings.Join(result.Notices, "\n"), "a is text", "line 100003")
	s.load(Options{Overwrite: true, Where: "id = 0"}, s.file("b.csv", "id,a,b,c\n0,1.50,7,007\n"))
	s.wantRows("1|00123|85123A|1E5", "0|1.50|7|007")
}

func TestHeadersAreMatchedByName(t *testing.T) {
	s := newSite(t, "order_id long, UnitPrice decimal(9,2), région string")
	result := s.load(Options{}, s.file("a.csv", "RE\u0301GION,unit price ,ORDER_ID\nnord,2.5,1\n"))
	s.wantRows("1|2.5|nord")
	if len(result.NewColumns)+len(result.Warnings) > 0 {
		t.Errorf("%+v", result)
	}
	s.refuses(Options{}, []string{s.file("b.csv", "order_id,Order ID\n1,2\n")}, "two of its columns are both order_id")
	s.refuses(Options{}, []string{s.file("c.csv", "name,city\nx,y\n")}, "no name on line 1 is a column", "--columns")
}

func TestANewColumnIsStagedWithTheBranchAndReported(t *testing.T) {
	s := newSite(t, "id long, at struct<city string>")
	tbl := s.Table(ordersTable)
	main := tbl.Main().Append([]any{1})
	result := s.load(Options{}, s.file("a.jsonl", `{"id":2,"tip":0.5,"at":{"city":"Leeds","zip":"LS1"}}`))
	if want := []ImportedColumn{{"at.zip", "string"}, {"tip", "decimal(18,2)"}}; !slices.Equal(result.NewColumns, want) {
		t.Errorf("new columns: %v", result.NewColumns)
	}
	if now := tbl.Load(); now.Schema().NumFields() != 2 || now.CurrentSnapshot().SnapshotID != main {
		t.Errorf("readers of main see %s", now.Schema())
	}
	if again := s.load(Options{}, s.file("b.csv", "id,TIP\n3,1\n")); len(again.NewColumns) > 0 {
		t.Errorf("staged twice: %v", again.NewColumns)
	}
	s.publish(branch)
	s.wantRows("1|null|null", "2|map[city:Leeds zip:LS1]|0.5", "3|null|1")
}

func TestAMissingColumnIsAnErrorIfRequiredAndElseAWarning(t *testing.T) {
	s := newSite(t, "id long not null, note string")
	s.refuses(Options{}, []string{s.file("a.csv", "note\nx\n")}, "a.csv has no column id", "requires")
	s.refuses(Options{}, []string{s.file("b.csv", "id,note\n1,x\n ,y\n")}, "line 3, column id", "required")
	s.refuses(Options{}, []string{s.file("c.jsonl", "{\"id\":1}\n{\"note\":\"y\"}\n")}, "line 2, column id", "required")
	wantWords(t, s.load(Options{}, s.file("d.csv", "id\n1\n")).Warnings[0], "d.csv: no note")
}

func TestAHeaderWithNoRowsWarnsAndAGlobWithNoMatchFails(t *testing.T) {
	s := newSite(t, "")
	header := s.file("a.csv", "id,note\n")
	wantWords(t, strings.Join(s.load(Options{Create: true}, header).Warnings, "\n"), "a.csv has a header and no rows", "was not created")
	s.Create(ordersTable, "id long, note string")
	wantWords(t, s.load(Options{}, header).Warnings[0], "no rows")
	s.wantRows()
	s.refuses(Options{}, []string{s.file("b.csv", "id\n1\n"), filepath.Join(s.dir, "*.tsv")}, "no file matches")
	s.refuses(Options{}, []string{s.file("c.csv", "")}, "c.csv: the file is empty")
}

func TestTheSameFileTwiceIsSkippedUnlessForced(t *testing.T) {
	s := newSite(t, "")
	long := "id\n1" + strings.Repeat("\n", 300_000) // The two copies reach the hash in pieces of different sizes.
	a, copied, b := s.file("a.csv", long), s.file("copy.csv.gz", gzipped(long)), s.file("b.csv", "id\n2\n")
	wantWords(t, s.load(Options{Create: true}, a, copied).Files[1].Skipped, "the same content as", "a.csv")
	result := s.load(Options{Create: true}, a, b)
	wantWords(t, result.Files[0].Skipped, "imported already")
	s.wantRows("1", "2")
	if again := s.load(Options{}, a, b); again.Snapshot != nil || again.RowsAdded != 0 {
		t.Errorf("%+v", again)
	}
	s.load(Options{Force: true}, a)
	s.wantRows("1", "1", "2")
}

func TestAFileThatReachedMainIsSkippedOnEveryBranchEvenAfterCompaction(t *testing.T) {
	s := newSite(t, "id long")
	main := s.Table(ordersTable).Main()
	main.Append([]any{0})
	s.Table(ordersTable).Branch("older").Cut()
	a := s.file("a.csv", "id\n1\n")
	s.load(Options{Branch: "first"}, a)
	s.publish("first")
	main.Compact(laketest.All)
	for _, name := range []string{"older", branch} {
		if result := s.load(Options{Branch: name}, a); result.RowsAdded != 0 {
			t.Errorf("%s got the rows again", name)
		}
	}
	s.wantRows("0", "1")
}

func TestAFileWhoseRowsAreGoneCanBeImportedAgain(t *testing.T) {
	for name, remove := range map[string]func(*site, int64, int64){
		"rolled back": func(s *site, base, head int64) {
			uuid := s.Table(ordersTable).Load().Metadata().TableUUID().String()
			commit, err := s.lake.RollbackCommit(s.t.Context(), "undo", lake.Undo{Table: ordersTable, UUID: uuid, Base: &base, Head: &head})
			if err != nil {
				s.t.Fatal(err)
			}
			s.Commit(commit)
			s.publish("undo")
		},
		"rewritten by an erasure, and then rolled back": func(s *site, _, head int64) {
			main := s.Table(ordersTable).Main()
			main.Compact(laketest.Where("id", 1))
			main.With(lake.KeyRollback, strconv.FormatInt(head, 10)).Delete(laketest.Where("id", 1))
		},
		"deleted":     func(s *site, _, _ int64) { s.Table(ordersTable).Main().Delete(laketest.Where("id", 1)) },
		"overwritten": func(s *site, _, _ int64) { s.load(Options{Overwrite: true}, s.file("b.csv", "id\n0\n")) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "id long")
			base := s.Table(ordersTable).Main().Append([]any{0})
			a := s.file("a.csv", "id\n1\n")
			head := snapshotOf(s.load(Options{Branch: "first"}, a))
			s.publish("first")
			remove(s, base, head)
			s.load(Options{}, a)
			s.wantRows("0", "1")
		})
	}
}

func TestANewerReceiptIsRefusedByName(t *testing.T) {
	s := newSite(t, "id long")
	s.Table(ordersTable).Main().With(lake.KeyImport, `{"version":2,"files":{}}`).Append([]any{1})
	s.refuses(Options{}, []string{s.file("a.csv", "id\n1\n")}, "version 2", "upgrade")
}

func TestMainIsRefusedAndTheBranchIsCutFromItWithAnAuthor(t *testing.T) {
	s := newSite(t, "id long")
	s.Table(ordersTable).Main().Append([]any{1})
	a := s.file("a.csv", "id\n2\n")
	s.refuses(Options{Branch: "main"}, []string{a}, "never writes to main")
	result := s.load(Options{Author: "etl"}, a)
	s.wantRows("1", "2")
	if author := s.Table(ordersTable).Load().SnapshotByID(snapshotOf(result)).Summary.Properties["wapgate.author"]; author != "etl" {
		t.Errorf("the author is %q", author)
	}
}

func TestRestrictedCellsAreWrittenAsTokens(t *testing.T) {
	// From docs/restricted-data.md, where Python's hmac made it.
	buyer := documentedToken(t, "buyer@example.com")
	s := newSite(t, "id long, email string '[PII]', others list<string> '[pii]', phone string, cost decimal(9,2)")
	o := Options{MaskKey: []byte("example-key"), Rules: config.Table{Columns: map[string]config.Column{
		"phone": {Tags: []string{"pii"}, MaskPattern: "^#+$"}, "cost": {Tags: []string{"sox"}, Mask: config.MaskOnRead},
	}}}
	a := s.file("a.jsonl", `{"id":1,"email":"buyer@example.com","others":["buyer@example.com",null],"phone":"###","cost":2.5}
{"id":2,"email":"`+buyer+`","phone":"buyer@example.com"}
{"id":3}`)
	s.refuses(Options{Rules: o.Rules}, []string{a}, "line 1, column email", "WAPGATE_MASK_KEY")
	if got := s.load(o, a).Tokenized; !slices.Equal(got, []string{"email", "others.element", "phone"}) {
		t.Errorf("tokenized %v", got)
	}
	s.wantRows("1|"+buyer+"|["+buyer+" <nil>]|###|2.5", "2|"+buyer+"|null|"+buyer+"|null", "3|null|null|null|null")
}

func TestANewRestrictedColumnIsTextHoweverItsNameIsSpelt(t *testing.T) {
	s := newSite(t, "")
	rules := config.Table{Columns: map[string]config.Column{"customer_id": {Tags: []string{"pii"}}}}
	s.load(Options{Create: true, MaskKey: []byte("example-key"), Rules: rules}, s.file("a.csv", "n,Customer ID\n1,17850\n2,17850.0\n"))
	s.wantTypes("n: long, customer_id: string")
	s.wantRows("1|"+documentedToken(t, "17850"), "2|"+documentedToken(t, "17850"))
	s.load(Options{NoTokens: true, Overwrite: true, Rules: rules}, s.file("b.csv", "n,customer_id\n2,17850\n"))
	s.wantRows("2|17850")
}

func TestNoErrorQuotesARestrictedCell(t *testing.T) {
	s := newSite(t, "id long, email string '[PII]', pin long '[PII]', cost decimal(9,2), born date")
	onRead := config.Column{Tags: []string{"sox"}, Mask: config.MaskOnRead}
	o := Options{MaskKey: []byte("k"), Rules: config.Table{Columns: map[string]config.Column{"cost": onRead, "born": onRead}}}
	for secret, file := range map[string][2]string{
		"31.415":     {"a.csv", "id,cost\n1,31.415\n"},
		"03/04/1971": {"a.csv", "id,born\n1,03/04/1971\n"},
		"slipped":    {"a.csv", "id,email\nslipped@example.com,1\n"},
		"4711":       {"a.csv", "id,pin\n1,4711\n"},
		"headless":   {"a.csv", "1,headless@example.com\n"},
		"quoted":     {"a.csv", "id,email\n1,\"quoted\"@example.com\n"},
		"bare":       {"a.jsonl", `{"id":1,"email":bare@example.com}`},
	} {
		message := s.refuses(o, []string{s.file(file[0], file[1])}, "line ")
		if strings.Contains(strings.ReplaceAll(message, s.dir, ""), secret) {
			t.Errorf("%s is in: %s", secret, message)
		}
	}
}
