package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/ingest/setting"
	"github.com/wapgate/wapgate/internal/support/option"
)

// table is the shape of one delimited file.
type table struct {
	dialect
	options Options
	// names has an entry for each cell of a row: "" for one that must be empty.
	names []string
	// header is the header's cells, to know it again in files that were joined.
	header [][]byte
}

func readCSV(text *textReader, ext string, r Reading) error {
	t := &table{options: r.Options}
	if err := t.readTop(text, ext); err != nil {
		return err
	}
	r.Layout.Delimiter, r.Layout.FirstLine = t.delimiter, text.line
	return text.runs(t.cut, func(run run) error { return r.Emit(csvBlock{t, run}) })
}

// readTop consumes all that comes before the first row of data.
func (t *table) readTop(text *textReader, ext string) error {
	o := &t.options
	if err := skipPreamble(text, o); err != nil {
		return err
	}
	// The delimiter isn't known yet, so look at whole lines: enough for a header and a row.
	n, err := text.grow(func(data []byte) int {
		if end := afterLastLine(data, 0, len(data)); countLines(data[:end]) > 1 || len(data) > MaxLine {
			return end
		}
		return 0
	})
	if err != nil {
		return err
	}
	s := chooseSample(text.buf[:n], text.line, ext, o)
	switch {
	case s.err != nil && (len(s.rows) == 0 || errors.Is(s.err, errTooWide)):
		return s.err
	case len(s.rows) == 0:
		return errors.New("the file is empty, without even a header; the export may have failed")
	}
	t.dialect = s.dialect
	if o.Columns != nil {
		t.names, t.spaced = o.Columns, isSpaced(text.buf[s.rows[0].start:s.rows[0].end], s.delimiter)
	} else if err := t.readHeader(text, s); err != nil {
		return err
	}
	for skip := o.SkipRows; skip > 0 && len(text.buf) > 0; {
		n, err := text.grow(t.cut)
		if err != nil {
			return err
		}
		r := records{dialect: t.dialect, data: text.buf[:n], line: text.line}
		for ; skip > 0 && r.more(); skip-- {
			if err := r.next(); err != nil {
				return fmt.Errorf("line %d: %w", r.line, err)
			}
		}
		text.skip(r.at)
	}
	return nil
}

// skipPreamble consumes Excel's "sep=;" line, and the lines before a given header.
func skipPreamble(text *textReader, o *Options) error {
	if b := text.buf; len(b) > 5 && bytes.EqualFold(b[:4], []byte("sep=")) && (b[5] == '\r' || b[5] == '\n') {
		o.Delimiter = cmp.Or(o.Delimiter, b[4])
		text.skip(afterLineEnd(b, 5))
	}
	for text.line < int64(o.HeaderLine) {
		if _, err := text.grow(func(data []byte) int { return afterLastLine(data, 0, len(data)) }); err != nil {
			return err
		}
		end := bytes.IndexAny(text.buf, "\r\n")
		if end < 0 {
			return option.Errorf("%s is %d, but the file ends at line %d", setting.HeaderLine, o.HeaderLine, text.line)
		}
		text.skip(afterLineEnd(text.buf, end))
	}
	return nil
}

func (t *table) readHeader(text *textReader, s *sample) error {
	at, err := s.header(&t.options)
	if err != nil {
		return err
	}
	row, below := s.rows[at], s.rows[at+1:]
	if at > 0 {
		text.notice("the header is taken to be line %d, and the lines above it are skipped; pass --header-line if that is wrong", row.line)
	}
	raw, err := text.charset.decode(text.buf[row.start:row.end], row.line)
	if err != nil {
		return err
	}
	r := records{dialect: s.dialect, data: raw}
	if err := r.next(); err != nil {
		return fmt.Errorf("line %d: %w", row.line, err)
	}
	for _, c := range r.cells {
		t.header = append(t.header, bytes.TrimSpace(c))
	}
	if t.names, err = names(t.header, below, row.line); err != nil {
		return err
	}
	t.spaced = isSpaced(raw, s.delimiter) && !slices.ContainsFunc(below, func(row sampled) bool {
		return len(row.cells) > 1 && !bytes.Contains(text.buf[row.start:row.end], []byte{s.delimiter, ' '})
	})
	t.fitTrailing(below)
	text.skip(row.end)
	return nil
}

// fitTrailing allows for a delimiter that ends every row but the header, or
// the header alone. One that ends only some rows may be a stray in a cell.
func (t *table) fitTrailing(below []sampled) {
	if len(below) == 0 {
		return
	}
	width := len(below[0].cells)
	for _, row := range below {
		if len(row.cells) != width || !allBlank(row.cells[min(width, len(t.names)):]) {
			return
		}
	}
	for len(t.names) > width && t.names[len(t.names)-1] == "" {
		t.names = t.names[:len(t.names)-1]
	}
	for len(t.names) < width {
		t.names = append(t.names, "")
	}
}

type csvBlock struct {
	*table
	run run
}

func (b csvBlock) Rows(visit func(int64, []Value) error) error {
	data, err := b.withoutFooter()
	if err != nil {
		return err
	}
	r := records{dialect: b.dialect, data: data, line: b.run.line}
	var row []Value
	for _, name := range b.names {
		if name != "" {
			row = append(row, Value{Name: name})
		}
	}
	for r.more() {
		line, start := r.line, r.at
		if err := r.next(); err != nil {
			return fmt.Errorf("line %d, column %s: %w", line, b.label(len(r.cells)), err)
		}
		if allBlank(r.cells) || b.isHeader(r.cells) {
			continue
		}
		if len(r.cells) != len(b.names) && !b.options.Ragged {
			return b.errWidth(line, len(r.cells), b.run.last && len(bytes.TrimSpace(data[r.at:])) == 0)
		}
		if err := b.fill(row, r.cells, line, r.at-start); err != nil {
			return err
		}
		if err := visit(line, row); err != nil {
			return err
		}
	}
	return nil
}

func (t *table) fill(row []Value, cells [][]byte, line int64, size int) error {
	plain := !t.options.Trim && len(t.options.Nulls) == 0 && size <= MaxCell
	next := 0
	for i, text := range cells {
		if i >= len(t.names) || t.names[i] == "" {
			if !blank(text) {
				return fmt.Errorf("line %d, column %d: the header has no name for this cell; add one, or quote a cell that holds %s", line, i+1, delimiterName(t.delimiter))
			}
			continue
		}
		if !plain {
			if len(text) > MaxCell {
				return fmt.Errorf("line %d, column %s: %w", line, t.names[i], errLargeCell)
			}
			if t.options.isNull(text) {
				text = nil
			} else if t.options.Trim {
				text = bytes.TrimSpace(text)
			}
		}
		v := &row[next]
		v.Kind, v.Text = Text, text
		if len(text) == 0 {
			v.Kind = Null
		}
		next++
	}
	for ; next < len(row); next++ {
		row[next].Kind = Null
	}
	return nil
}

// isHeader knows the header again where files were joined end to end. With
// one column, a cell could as well be spelling its name.
func (t *table) isHeader(cells [][]byte) bool {
	if len(cells) != len(t.header) || len(cells) < 2 {
		return false
	}
	last := len(cells) - 1
	if len(cells[last]) < len(t.header[last]) {
		return false
	}
	return slices.EqualFunc(cells, t.header, func(cell, name []byte) bool {
		return bytes.Equal(bytes.TrimSpace(bytes.TrimPrefix(cell, []byte(byteOrderMark))), name)
	})
}

func (t *table) label(i int) string {
	if i < len(t.names) && t.names[i] != "" {
		return t.names[i]
	}
	return fmt.Sprint(i + 1)
}

func (t *table) errWidth(line int64, cells int, last bool) error {
	hint := option.Errorf("if rows may leave out empty cells at their end, pass %s", setting.Ragged)
	switch {
	case cells > len(t.names):
		hint = option.Errorf("a cell that holds %s must be in quotes; for another delimiter, pass %s", delimiterName(t.delimiter), setting.Delimiter)
	case last:
		hint = option.Errorf("the file may be cut off; if the line is a footer, pass %s 1", setting.SkipFooter)
	}
	return fmt.Errorf("line %d: the header has %d columns, but this row has %d; %w", line, len(t.names), cells, hint)
}

func delimiterName(delimiter byte) string {
	if delimiter == '\t' {
		return "a tab"
	}
	return fmt.Sprintf("%q", string(delimiter))
}

// withoutFooter drops the rows that the user said are a footer. If the user
// said nothing it refuses a row of totals, which would double every sum.
func (b csvBlock) withoutFooter() ([]byte, error) {
	data := b.run.data
	if !b.run.last {
		return data, nil
	}
	var starts []int
	var totals int64
	r := records{dialect: b.dialect, data: data, line: b.run.line}
	for r.more() {
		start, line := r.at, r.line
		if r.next() != nil {
			return data, nil // Rows reports it.
		}
		if allBlank(r.cells) {
			continue
		}
		starts, totals = append(starts, start), 0
		if isTotals(r.cells) && len(starts) > 1 {
			totals = line
		}
	}
	switch skip := b.options.SkipFooter; {
	case skip == nil && totals != 0:
		return nil, option.Errorf("line %d looks like a row of totals; pass %s 1 to drop it, or %s 0 to keep it", totals, setting.SkipFooter, setting.SkipFooter)
	case skip == nil || *skip == 0 || len(starts) == 0:
		return data, nil
	case *skip > len(starts):
		return nil, option.Errorf("%s %d is more than the %d rows at the end of the file", setting.SkipFooter, *skip, len(starts))
	default:
		return data[:starts[len(starts)-*skip]], nil
	}
}

func isTotals(cells [][]byte) bool {
	first := cells[slices.IndexFunc(cells, func(c []byte) bool { return !blank(c) })]
	if len(first) > 20 {
		return false
	}
	switch strings.Trim(strings.ToLower(string(first)), " :") {
	case "total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "totale", "totaal", "total general", "total général":
		return true
	}
	return false
}
