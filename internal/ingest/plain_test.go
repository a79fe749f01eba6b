package ingest

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/ingest/source"
)

// nearlyPlain returns a number or a time, now and then with one byte wrong.
func nearlyPlain(random *rand.Rand) string {
	digits := func(most int) (out string) {
		for range 1 + random.IntN(most) {
			out += string("0001259"[random.IntN(7)])
		}
		return out
	}
	var text string
	switch sign := []string{"", "", "-"}[random.IntN(3)]; random.IntN(6) {
	case 0:
		text = sign + digits(17)
	case 1, 2:
		text = sign + digits(4) + "." + digits(4)
	case 3:
		text = sign + digits(9) + "." + digits(9)
	default:
		text = fmt.Sprintf("%04d-%02d-%02d", 1960+random.IntN(80), random.IntN(14), random.IntN(33))
		text += []string{"", "", " 00:00:00", "T23:59:01", " 24:00:00"}[random.IntN(5)]
	}
	if at := random.IntN(4 * len(text)); at < len(text) {
		wrong := []string{".", ",", "-", "+", "e", " ", "/", ":", "é"}
		text = text[:at] + wrong[random.IntN(len(wrong))] + text[at+1:]
	}
	return text
}

// withGrid hands over the grid of a file whose second column holds the cells.
func withGrid(t *testing.T, cells []string, use func(*source.Grid)) {
	t.Helper()
	s := &site{t: t, dir: t.TempDir()}
	path := s.file("cells.csv", "id|x\n1|"+strings.Join(cells, "\n1|")+"\n")
	files, err := source.Finder{}.Find(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	rows := 0
	err = files[0].Read(t.Context(), source.Reading{
		Options: source.Options{Delimiter: '|'}, Layout: &source.Layout{}, Content: &strings.Builder{}, Advance: func(int64) {},
		Emit: func(block source.Block) error {
			g := source.GridOf(block)
			rows += len(g.Lines)
			use(g)
			return nil
		},
	})
	if err != nil || rows != len(cells) {
		t.Fatalf("%d rows of %d: %v", rows, len(cells), err)
	}
}

func TestShapesTellTheSurveyWhatEveryCellWould(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for round := range 300 {
		cells := make([]string, 100)
		for i := range cells {
			cells[i] = nearlyPlain(random)
		}
		expected := []*expectation{nil, expect(iceberg.Float64Type{}), expect(iceberg.DateType{})}[round%3]
		s := &surveyor{options: &[]Options{{}, {}, {Decimal: '.'}, {Decimal: ','}, {Strip: []string{"9"}}}[round%5]}
		withGrid(t, cells, func(g *source.Grid) {
			got, want := &profile{expected: expected}, &profile{expected: expected}
			s.observeColumn(got, g.Column(1), g.Lines)
			for row, line := range g.Lines {
				s.line, s.times = line, 1
				if v := textValue(g.Column(1).Cell(row)); s.observe(want, &v) != nil {
					t.Fatal("a cell of text can't fail")
				}
			}
			// Which strays are amounts depends on their runs, with shapes or without.
			got.amounts, want.amounts = tally{}, tally{}
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("round %d, cells %q:\ngot  %+v\nwant %+v", round, cells, got, want)
			}
		})
	}
}

func TestAPlainCellConvertsAsTheUsualRulesWould(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	cells := []string{"-0", "-0.0", "0", "2147483647", "2147483648", "-2147483649", "999.99", "1000.00", "0.001", ""}
	for range 20_000 {
		cells = append(cells, nearlyPlain(random))
	}
	for typ, as := range map[iceberg.Type]arrow.DataType{
		iceberg.Int32Type{}: arrow.PrimitiveTypes.Int32, iceberg.Int64Type{}: arrow.PrimitiveTypes.Int64,
		iceberg.Float64Type{}: arrow.PrimitiveTypes.Float64, iceberg.DateType{}: arrow.FixedWidthTypes.Date32,
		iceberg.DecimalTypeOf(5, 2):   &arrow.Decimal128Type{Precision: 5, Scale: 2},
		iceberg.DecimalTypeOf(38, 12): &arrow.Decimal128Type{Precision: 38, Scale: 12},
		iceberg.TimestampType{}:       &arrow.TimestampType{Unit: arrow.Microsecond},
	} {
		cv, c, p := &converter{importer: &importer{}}, &column{NestedField: iceberg.NestedField{Type: typ}}, &profile{}
		plain := 0
		withGrid(t, cells, func(g *source.Grid) {
			for row := range g.Lines {
				text := g.Column(1).Cell(row)
				got := cv.plainColumn(c, p, func(int) []byte { return text }, 1, as)
				if got == nil {
					continue
				}
				plain++
				b, v := array.NewBuilder(memory.DefaultAllocator, as), textValue(text)
				err := cv.value(c, p, b)(&v)
				if want := b.NewArray(); err != nil || !array.Equal(got, want) || got.String() != want.String() {
					t.Fatalf("%q as %s is %v; want %v, %v", v.Text, typ, got, want, err)
				}
			}
		})
		if plain < len(cells)/50 {
			t.Errorf("only %d cells were plain as %s", plain, typ)
		}
	}
}
