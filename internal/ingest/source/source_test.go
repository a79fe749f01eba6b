package source

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/test/testenv"
)

func fileOf(name string, open func() io.Reader) *File {
	return &File{Name: name, open: func() (stored, error) {
		return struct {
			io.ReadCloser
			io.ReaderAt
		}{io.NopCloser(open()), strings.NewReader("")}, nil
	}}
}

type row struct {
	line  int64
	cells []string
}

func readAll(t *testing.T, f *File, o Options) (rows []row, blocks int, err error) {
	err = f.Read(t.Context(), Reading{Options: o, Layout: &Layout{}, Content: io.Discard, Advance: func(int64) {}, Emit: func(b Block) error {
		blocks++
		first := len(rows)
		err := b.Rows(func(line int64, values []Value) error {
			r := row{line: line}
			for _, v := range values {
				r.cells = append(r.cells, string(v.Text))
			}
			rows = append(rows, r)
			return nil
		})
		if g := GridOf(b); g != nil {
			defer g.Release()
			if got := gridRows(g); err != nil || !slices.EqualFunc(got, rows[first:], func(a, b row) bool { return a.line == b.line && slices.Equal(a.cells, b.cells) }) {
				t.Fatalf("the grid has %.200v, and the rows are %.200v, %v", got, rows[first:], err)
			}
		}
		return err
	}})
	return rows, blocks, err
}

func gridRows(g *Grid) []row {
	rows := make([]row, len(g.Lines))
	for c := range g.Names {
		for at := range rows {
			rows[at] = row{g.Lines[at], append(rows[at].cells, string(g.Column(c).Cell(at)))}
		}
	}
	return rows
}

// readAll compares the two whenever there is a grid.
func TestAGridHoldsWhatRowsGivesOrIsNotMade(t *testing.T) {
	testenv.Sweep(t)
	random := rand.New(rand.NewPCG(9, 10))
	cells := []string{"1", "1", "1", "x", "", " ", "a", "b", "\ufeffa", `""`, `"q"`, `"q""r"`, `"q\"r"`, "\"\r\n\"", `"q" `, `"`, `x"`, "Total"}
	for range 1500 {
		text := "a,b\n"
		for range random.IntN(4) {
			text += cells[random.IntN(len(cells))] + []string{",", ",", ",", ",", ",", "", ",,"}[random.IntN(7)] +
				cells[random.IntN(len(cells))] + []string{"\n", "\n", "\r\n", "\r", ""}[random.IntN(5)]
		}
		o := Options{Delimiter: ',', HeaderLine: 1, Quote: []string{"", "", QuoteBackslash, QuoteNone}[random.IntN(4)]}
		_, _, _ = readAll(t, fileOf("a.csv", func() io.Reader { return strings.NewReader(text) }), o)
	}
	made := false
	err := fileOf("a.csv", func() io.Reader { return strings.NewReader("a,b\r\n1,\"x\"\"\"\r\n") }).Read(t.Context(), Reading{
		Layout: &Layout{}, Content: io.Discard, Advance: func(int64) {}, Emit: func(b Block) error { made = GridOf(b) != nil; return nil }})
	if err != nil || !made {
		t.Errorf("a regular file has no grid: %v", err)
	}
}

// Blocks are cut by one scanner and parsed by another, which must agree on
// where records end and on which line each starts.
func TestRowsThatEncodingCSVWroteComeBackAcrossBlocks(t *testing.T) {
	for _, crlf := range []bool{false, true} {
		random := rand.New(rand.NewPCG(5, 6))
		pieces := []string{"a", "é", `"`, ",", "\n", " ", `""`, ";", "some longer text", `\`}
		var text bytes.Buffer
		w := csv.NewWriter(&text)
		w.UseCRLF = crlf
		_ = w.Write([]string{"id", "x", "y"})
		var want []row
		for line := int64(2); text.Len() < 4*blockSize; {
			r := row{line, []string{fmt.Sprint(len(want)), "", ""}}
			for range random.IntN(12) {
				r.cells[1+random.IntN(2)] += pieces[random.IntN(len(pieces))]
			}
			_ = w.Write(r.cells)
			line += 1 + int64(strings.Count(r.cells[1]+r.cells[2], "\n"))
			for i := 1; i < 3 && crlf; i++ {
				r.cells[i] = strings.ReplaceAll(r.cells[i], "\n", "\r\n")
			}
			want = append(want, r)
		}
		w.Flush()
		got, blocks, err := readAll(t, fileOf("a.csv", func() io.Reader { return bytes.NewReader(text.Bytes()) }), Options{})
		if err != nil || blocks < 3 || len(got) != len(want) {
			t.Fatalf("%d of %d rows in %d blocks: %v", len(got), len(want), blocks, err)
		}
		for i := range want {
			if got[i].line != want[i].line || !slices.Equal(got[i].cells, want[i].cells) {
				t.Fatalf("got %+v, want %+v", got[i], want[i])
			}
		}
	}
}

// endless is a file that is never read to its end: a limit must stop the reading.
type endless struct {
	fill byte
	read *int
}

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.fill
	}
	*e.read += len(p)
	return len(p), nil
}

func TestPastALimitReadingStopsAtOnce(t *testing.T) {
	testenv.Sweep(t)
	for _, c := range []struct {
		name, start string
		fill        byte
		want        string
	}{
		{"a.csv", "a,b\n1,2\n3,", 'x', "line 3 is over the limit of 64 MiB"},
		{"a.csv", "a,b\n1,2\n3,\"", '\n', "line 3 is over the limit of 64 MiB"},
		{"a.csv", "", 'x', "line 1 is over the limit of 64 MiB"},
		{"a.jsonl", `{"a":"`, 'x', "line 1 is over the limit of 64 MiB"},
		{"a.csv", "a" + strings.Repeat(",b", MaxColumns) + "\n", '\n', "line 1: the row is over the limit of 10000 columns"},
		{"a.csv", "a,b\n1," + strings.Repeat("x", MaxCell+1) + "\n", '\n', "line 2, column b: the cell is over the limit of 16 MiB"},
		{"a.jsonl", `{"b":"` + strings.Repeat("x", MaxCell+1) + "\"}\n", '\n', "line 1, column b: the cell is over the limit of 16 MiB"},
		{"a.jsonl", `{"b":` + strings.Repeat("[", 100), '\n', "nested past the limit of 64 levels"},
	} {
		read := 0
		_, _, err := readAll(t, fileOf(c.name, func() io.Reader { return io.MultiReader(strings.NewReader(c.start), endless{c.fill, &read}) }), Options{})
		if err == nil || !strings.Contains(err.Error(), c.want) || read > MaxLine+2*blockSize {
			t.Errorf("after %d bytes: %v; want %s", read, err, c.want)
		}
	}
}
