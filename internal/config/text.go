package config

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// PlainText turns a file as editors save it (with a byte order mark, in UTF-16,
// with CRLF) into UTF-8 with line feeds. Errors start with name.
func PlainText(name string, data []byte) (string, error) {
	if order, isUTF16 := utf16Order(data); isUTF16 {
		if len(data)%2 != 0 {
			return "", fmt.Errorf("%s: the file is UTF-16 but cut short; save it again as UTF-8", name)
		}
		data, _ = unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Bytes(data) // It replaces what it can't decode.
	}
	text := strings.TrimPrefix(string(data), "\ufeff")
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", fmt.Errorf("%s:%d: this line is not UTF-8 text; save the file as UTF-8", name, i+1)
		}
	}
	return text, nil
}

func utf16Order(data []byte) (order unicode.Endianness, isUTF16 bool) {
	switch {
	case len(data) < 2:
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		return unicode.BigEndian, true
	}
	return order, false
}
