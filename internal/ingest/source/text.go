package source

import (
	"bytes"
	"fmt"
	"io"
)

// blockSize is about how many bytes of text make a block.
const blockSize = 1 << 20

const byteOrderMark = "\ufeff"

// textReader cuts a text file into runs of whole records.
type textReader struct {
	r       io.Reader
	charset charset
	layout  *Layout
	// buf holds what is read and not yet handed out. It starts at line.
	buf  []byte
	line int64
	eof  bool
}

// run is whole records, in UTF-8.
type run struct {
	data []byte
	// line is the first of its lines, which are no more than lines.
	line  int64
	lines int
	last  bool
}

func newTextReader(content io.Reader, head []byte, r Reading) (*textReader, error) {
	t := &textReader{layout: r.Layout, line: 1}
	var err error
	if t.r, err = t.charset.widen(content, head, r.Encoding); err != nil {
		return nil, err
	}
	if err := t.fill(blockSize); err != nil {
		return nil, err
	}
	for bytes.HasPrefix(t.buf, []byte(byteOrderMark)) {
		t.buf = t.buf[len(byteOrderMark):]
	}
	return t, nil
}

// fill reads until buf holds size bytes, or the file ends. It never writes
// over bytes that were handed out.
func (t *textReader) fill(size int) error {
	if t.eof || len(t.buf) >= size {
		return nil
	}
	t.buf = append(make([]byte, 0, size), t.buf...)
	for len(t.buf) < size {
		// Short reads are hashed while they are still in the processor's cache.
		n, err := t.r.Read(t.buf[len(t.buf):min(size, len(t.buf)+128<<10)])
		t.buf = t.buf[:len(t.buf)+n]
		if err == io.EOF {
			// DOS ended its files with Ctrl-Z.
			t.eof, t.buf = true, bytes.TrimSuffix(t.buf, []byte{0x1a})
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// grow reads on, until cut finds the end of a record.
func (t *textReader) grow(cut func([]byte) int) (int, error) {
	for size := blockSize; ; size = min(2*len(t.buf), MaxLine+2) {
		if err := t.fill(size); err != nil {
			return 0, err
		}
		if t.eof && len(t.buf) <= MaxLine {
			return len(t.buf), nil
		}
		if n := cut(t.buf); n > 0 {
			return n, nil
		}
		if len(t.buf) > MaxLine {
			return 0, fmt.Errorf("line %d is over the limit of %d MiB; look there for a quote that is never closed", t.line, MaxLine>>20)
		}
	}
}

func (t *textReader) skip(n int) {
	t.line += countLines(t.buf[:n])
	t.buf = t.buf[n:]
}

// runs hands out the rest of the file. The last run is never a short
// remainder, so that it holds any footer whole.
func (t *textReader) runs(cut func([]byte) int, emit func(run) error) error {
	var held run
	for !held.last {
		n, err := t.grow(cut)
		if err != nil {
			return err
		}
		next := run{line: t.line, last: t.eof && n == len(t.buf)}
		if next.data, err = t.charset.decode(t.buf[:n:n], t.line); err != nil {
			return err
		}
		t.skip(n)
		next.lines = int(t.line-next.line) + 1
		switch {
		case held.data == nil:
			held = next
		case next.last:
			held.data, held.lines, held.last = append(held.data, next.data...), held.lines+next.lines, true
		default:
			if err := emit(held); err != nil {
				return err
			}
			held = next
		}
	}
	if line := t.charset.legacyLine; line != 0 {
		t.notice("read as Windows-1252, since line %d is not UTF-8; pass --encoding if that is wrong", line)
	}
	return emit(held)
}

func (t *textReader) notice(format string, args ...any) {
	t.layout.Notices = append(t.layout.Notices, fmt.Sprintf(format, args...))
}

// countLines counts line ends: LF, CRLF or CR.
func countLines(data []byte) int64 {
	n := bytes.Count(data, []byte{'\n'})
	for {
		i := bytes.IndexByte(data, '\r')
		if i < 0 {
			return int64(n)
		}
		if data = data[i+1:]; len(data) == 0 || data[0] != '\n' {
			n++
		}
	}
}

// afterLastLine returns the offset after the last line end in data[from:to],
// or 0. A CR that ends data doesn't count, as its LF may be yet to come.
func afterLastLine(data []byte, from, to int) int {
	for i := to - 1; i >= from; i-- {
		if data[i] == '\n' || data[i] == '\r' && i < len(data)-1 {
			return i + 1
		}
	}
	return 0
}

// afterLineEnd returns the offset after the line end at i.
func afterLineEnd(data []byte, i int) int {
	if data[i] == '\r' && i+1 < len(data) && data[i+1] == '\n' {
		return i + 2
	}
	return i + 1
}
