package ingest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/wapgate/wapgate/internal/config"
)

func TestTheMaskIsNeverStoredOverAValue(t *testing.T) {
	s := newSite(t, "id long, note string, name string, cost decimal(9,2), born date, scan binary, email string, pin string, "+
		"home struct<city string>, who struct<age int, phone string>, cc list<string>, extra map<string, string>")
	columns := map[string]config.Column{"email": {Tags: []string{"pii"}}, "pin": {Tags: []string{"pii"}, MaskPattern: `^\*+$`}}
	for _, name := range []string{"name", "cost", "born", "scan", "home", "who.phone", "cc.element", "extra.key", "later"} {
		columns[name] = config.Column{Tags: []string{"pii"}, Mask: config.MaskOnRead}
	}
	o := Options{MaskKey: []byte("k"), Rules: config.Table{Columns: columns}}

	for _, name := range []string{"name", "cost", "born", "scan", "email", "home", "later"} {
		for _, file := range []string{
			s.file("a.csv", "id,"+name+"\n"+strings.Repeat("1,\n", 300)+"2,***\n"),
			s.file("a.tsv", "id\t"+name+"\n2\t\"***\"\n"),
			s.file("a.csv.gz", gzipped("id,"+name+"\n2,***\n")),
			s.file("a.jsonl", `{"id":2,"`+name+`":"***"}`),
			s.textParquet(name, "***"),
		} {
			message := s.refuses(o, []string{file}, "column "+name+":", "the mask that `query` shows")
			if strings.Contains(message, "--null") {
				t.Errorf("it advises storing nulls over the values: %s", message)
			}
		}
	}
	for column, line := range map[string]string{
		"who.phone": `{"who":{"age":3,"phone":"***"}}`, "cc.element": `{"cc":[null,"***"]}`, "extra.key": `{"extra":{"***":"v"}}`,
	} {
		s.refuses(o, []string{s.file("a.jsonl", line)}, "column "+column+":", "the mask")
	}
	plain := o
	plain.NoTokens = true
	s.refuses(plain, []string{s.file("a.csv", "id,email\n1,***\n")}, "column email:", "the mask")

	s.load(o, s.file("a.csv", "id,note,name,pin\n1,***,****,***\n"))
	s.wantRows("1|***|****|null|null|null|null|***|null|null|null|null")
}

func TestAWrongKeyIsRefusedForTokensInsideACellOfJSON(t *testing.T) {
	s := newSite(t, "id long, who struct<age int, phone string>, cc list<string>")
	pii := config.Column{Tags: []string{"pii"}}
	o := Options{MaskKey: []byte("k"), Rules: config.Table{Columns: map[string]config.Column{"who.phone": pii, "cc": pii}}}
	o.AdmitKey = func(_ context.Context, use KeyUse) ([]string, error) {
		return nil, fmt.Errorf("wrong key for %s, of %d", use.Fields[0].Path, len(use.Fields))
	}
	s.refuses(o, []string{s.file("a.csv", "id,who\n"+`1,"{""phone"":""555""}"`+"\n")}, "wrong key for who.phone, of 1")
	s.refuses(o, []string{s.file("b.csv", "id,cc\n"+`1,"[""555""]"`+"\n")}, "wrong key for cc.element, of 1")
	if done := s.load(o, s.file("c.jsonl", `{"id":1,"who":{"age":3}}`)); len(done.Tokenized) > 0 {
		t.Errorf("no cell is restricted, but it made tokens in %v", done.Tokenized)
	}
}

// textParquet writes a file of an id and one text cell.
func (s *site) textParquet(column, text string) string {
	s.t.Helper()
	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: column, Type: arrow.BinaryTypes.String}}, nil)
	rows, err := array.TableFromJSON(memory.DefaultAllocator, schema, []string{`[{"id":1,"` + column + `":"` + text + `"}]`})
	if err != nil {
		s.t.Fatal(err)
	}
	file, err := os.Create(filepath.Join(s.dir, "a.parquet"))
	if err != nil {
		s.t.Fatal(err)
	}
	if err := pqarrow.WriteTable(rows, file, 1, nil, pqarrow.DefaultWriterProps()); err != nil {
		s.t.Fatal(err)
	}
	return file.Name()
}
