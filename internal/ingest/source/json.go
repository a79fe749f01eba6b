package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"
)

func readJSON(text *textReader, r Reading) error {
	if text.eof && len(bytes.TrimSpace(text.buf)) == 0 {
		return errors.New("the file is empty; the export may have failed")
	}
	if bytes.HasPrefix(bytes.TrimSpace(text.buf), []byte("[")) {
		return errors.New("this is a JSON array, not one object a line; convert it with: jq -c '.[]'")
	}
	cut := func(data []byte) int { return afterLastLine(data, 0, len(data)) }
	return text.runs(cut, func(run run) error { return r.Emit(jsonBlock{&r.Options, run}) })
}

type jsonBlock struct {
	options *Options
	run     run
}

func (b jsonBlock) Rows(visit func(int64, []Value) error) error {
	var row Value
	p := jsonParser{options: b.options, data: b.run.data, line: b.run.line, top: &row}
	for ; p.at < len(p.data); p.line++ {
		if bytes.HasPrefix(p.data[p.at:], []byte(byteOrderMark)) {
			p.at += len(byteOrderMark)
		}
		if !p.atLineEnd() {
			if err := p.row(&row); err != nil {
				return err
			}
			if err := visit(p.line, row.Items); err != nil {
				return err
			}
		}
		if p.at < len(p.data) {
			p.at = afterLineEnd(p.data, p.at)
		}
	}
	return nil
}

// ParseJSON reads one JSON value.
func ParseJSON(data []byte) (v Value, err error) {
	p := jsonParser{options: &Options{}, data: data, line: 1}
	if err = p.value(&v, 0); err == nil && (!p.atLineEnd() || p.at < len(data)) {
		err = p.expected("the end")
	}
	return v, err
}

// jsonParser is here because encoding/json loses the order and the duplicates
// of keys, quotes the input in its errors, and refuses the NaN that Python writes.
type jsonParser struct {
	options *Options
	data    []byte
	at      int
	line    int64
	// column is the top-level key being read.
	column string
	// top is the row, whose items are columns and are always kept. kept counts the items that room was made for.
	top  *Value
	kept int
}

func (p *jsonParser) row(row *Value) error {
	p.column = ""
	if p.peek() != '{' {
		return p.expected("{ (JSON Lines has one whole object on each line; `jq -c .` writes that)")
	}
	if err := p.value(row, 0); err != nil {
		return err
	}
	p.column = ""
	if !p.atLineEnd() {
		return p.expected("the end of the line")
	}
	return nil
}

// peek skips spaces and returns the next byte; the data's end reads as a line's.
func (p *jsonParser) peek() byte {
	for ; p.at < len(p.data); p.at++ {
		if c := p.data[p.at]; c != ' ' && c != '\t' {
			return c
		}
	}
	return '\n'
}

func (p *jsonParser) atLineEnd() bool { return p.peek() == '\n' || p.peek() == '\r' }

func (p *jsonParser) take(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.at++
	return true
}

func (p *jsonParser) fail(what string) error {
	if p.column != "" {
		return fmt.Errorf("line %d, column %s: %s", p.line, p.column, what)
	}
	return fmt.Errorf("line %d: %s", p.line, what)
}

func (p *jsonParser) expected(what string) error {
	if p.atLineEnd() {
		return p.fail("the line ends inside its JSON object; the file may be cut off, or need `jq -c .` to put each object on one line")
	}
	start := bytes.LastIndexAny(p.data[:p.at], "\r\n") + 1
	return p.fail(fmt.Sprintf("not valid JSON at character %d: expected %s", utf8.RuneCount(p.data[start:p.at])+1, what))
}

// value parses into v, reusing what v holds from the row before.
func (p *jsonParser) value(v *Value, depth int) (err error) {
	c := p.peek()
	start := p.at
	switch c {
	case '{', '[':
		if depth > MaxDepth {
			return p.fail(fmt.Sprintf("the value is nested past the limit of %d levels", MaxDepth))
		}
		err = p.items(v, depth)
		v.Text = p.data[start:p.at]
	case '"':
		v.Kind = String
		v.Text, err = p.text()
		if p.options.isNull(v.Text) {
			v.Kind = Null
		} else if p.options.Trim {
			v.Text = bytes.TrimSpace(v.Text)
		}
	default:
		err = p.literal(v)
	}
	if depth > 0 && p.at-start > MaxCell {
		return fmt.Errorf("line %d, column %s: %w", p.line, p.column, errLargeCell)
	}
	return err
}

func (p *jsonParser) items(v *Value, depth int) error {
	closing := byte(']')
	v.Kind, v.Items, v.unkept = List, v.Items[:0], nil
	if p.data[p.at] == '{' {
		v.Kind, closing = Object, '}'
	}
	p.at++
	if p.take(closing) {
		return nil
	}
	var item *Value
	for {
		switch n := len(v.Items); {
		case v == p.top && n == MaxColumns:
			return fmt.Errorf("line %d: %w", p.line, errTooWide)
		case v.unkept != nil: // Each item is parsed over the last.
		case n < cap(v.Items):
			v.Items = v.Items[:n+1]
			item = &v.Items[n]
		case v == p.top || p.kept < maxKept:
			v.Items = append(v.Items, Value{})
			p.kept += cap(v.Items) - n
			item = &v.Items[n]
		default:
			v.Items, v.unkept, item = v.Items[:0], p.options, &Value{}
		}
		if v.Kind == Object {
			if err := p.key(item); err != nil {
				return err
			}
			if v == p.top {
				p.column = item.Name
			}
		}
		if err := p.value(item, depth+1); err != nil {
			return err
		}
		if p.take(closing) {
			return nil
		}
		if !p.take(',') {
			return p.expected(", or " + string(closing))
		}
	}
}

func (p *jsonParser) key(item *Value) error {
	if p.peek() != '"' {
		return p.expected("a key in double quotes")
	}
	key, err := p.text()
	if err != nil {
		return err
	}
	if item.Name != string(key) {
		item.Name = string(key)
	}
	if !p.take(':') {
		return p.expected(":")
	}
	return nil
}

func (p *jsonParser) text() ([]byte, error) {
	start, escaped := p.at, false
	for i := start + 1; i < len(p.data) && p.data[i] != '\n' && p.data[i] != '\r'; i++ {
		switch p.data[i] {
		case '\\':
			escaped = true
			i++
		case '"':
			p.at = i + 1
			if escaped {
				return p.unescape(p.data[start:p.at])
			}
			return p.data[start+1 : i], nil
		}
	}
	return nil, p.fail("a quote is opened and never closed; the file may be cut off")
}

func (p *jsonParser) unescape(quoted []byte) ([]byte, error) {
	var s string
	if json.Unmarshal(quoted, &s) != nil {
		return nil, p.fail(`a string has a bad \ escape`)
	}
	// encoding/json turns half a surrogate pair into U+FFFD without a word.
	text, replacement := []byte(s), []byte("\ufffd")
	if n := bytes.Count(text, replacement); n > 0 && n > bytes.Count(quoted, replacement)+bytes.Count(bytes.ToLower(quoted), []byte(`\ufffd`)) {
		return nil, p.fail(`a string has half of a \u surrogate pair`)
	}
	return text, nil
}

func (p *jsonParser) literal(v *Value) error {
	end := p.at
	for end < len(p.data) && (p.data[end]-'0' <= 9 || (p.data[end]|0x20)-'a' < 26 || p.data[end] == '-' || p.data[end] == '+' || p.data[end] == '.') {
		end++
	}
	v.Kind, v.Text = Exact, p.data[p.at:end]
	switch string(v.Text) {
	case "null":
		v.Kind = Null
	case "true", "false":
	case "NaN", "Infinity", "-Infinity":
		if p.options.isNull(v.Text) {
			v.Kind = Null
		}
	default:
		if !json.Valid(v.Text) {
			return p.expected("a value")
		}
	}
	p.at = end
	return nil
}

// maxKept is how many nested values a reader keeps as Items. A Value takes forty times the
// bytes of "1,", so past this a list or an object is only checked, and parsed again when it is visited.
const maxKept = 1 << 15

// Each visits the items of an Object, List or Map. An item is valid until the next is visited.
func (v *Value) Each(visit func(i int, item *Value) error) error {
	if v.replay != nil {
		return v.replay(visit)
	}
	if v.unkept == nil {
		for i := range v.Items {
			if err := visit(i, &v.Items[i]); err != nil {
				return err
			}
		}
		return nil
	}
	p := jsonParser{options: v.unkept, data: v.Text, at: 1}
	var item Value
	for i := 0; i == 0 || p.take(','); i++ {
		if v.Kind == Object {
			if err := p.key(&item); err != nil {
				return err
			}
		}
		if err := p.value(&item, 1); err != nil {
			return err
		}
		if err := visit(i, &item); err != nil {
			return err
		}
	}
	return nil
}

// Fields returns the items of an Object all at once, or false if they are over MaxColumns.
func (v *Value) Fields() ([]Value, bool) {
	if v.unkept == nil {
		return v.Items, true
	}
	p := jsonParser{options: v.unkept, data: v.Text, top: &Value{}}
	err := p.value(p.top, 0)
	return p.top.Items, err == nil
}
