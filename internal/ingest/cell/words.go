package cell

import (
	"bytes"
	"math"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Tidy prepares a cell that is to be read as anything but text: it drops
// surrounding spaces and narrows full-width digits.
func Tidy(text []byte) []byte {
	if n := len(text); n == 0 || visible(text[0]) && visible(text[n-1]) {
		return text
	}
	text = bytes.TrimSpace(text)
	if bytes.IndexByte(text, 0xef) >= 0 {
		return width.Fold.Bytes(text)
	}
	return text
}

func visible(c byte) bool { return c > ' ' && c < utf8.RuneSelf }

// IsProse is a quick test for most text. If it holds, the cell is no number,
// date, truth value, placeholder or amount; if not, it may still be none.
func IsProse(text []byte) bool {
	if len(text) < 3 || !isLetter(text[0]) || !isLetter(text[1]) || !isLetter(text[2]) {
		return false
	}
	switch start := [3]byte{text[0] | 0x20, text[1] | 0x20, text[2] | 0x20}; string(start[:]) {
	case "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
		"mon", "tue", "wed", "thu", "fri", "sat", "sun",
		"tru", "fal", "yes", "nan", "inf", "nul", "non", "nil", "nat":
		return false
	}
	return true
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// lower folds a short ASCII word into buf. A longer one comes back empty.
func lower(buf *[10]byte, text []byte) []byte {
	if len(text) > len(buf) {
		return nil
	}
	for i, c := range text {
		if c-'A' < 26 {
			c |= 0x20
		}
		buf[i] = c
	}
	return buf[:len(text)]
}

// Bool reads a truth value. Only true and false are sure to be one; yes, n and
// 1 could be anything in a column of unknown type.
func Bool(text []byte) (value, sure, ok bool) {
	var buf [10]byte
	switch string(lower(&buf, text)) {
	case "true":
		return true, true, true
	case "false":
		return false, true, true
	case "t", "yes", "y", "1", "1.0":
		return true, false, true
	case "f", "no", "n", "0", "0.0":
		return false, false, true
	}
	return false, false, false
}

// NonFinite reads NaN and the infinities.
func NonFinite(text []byte) (float64, bool) {
	var buf [10]byte
	switch string(lower(&buf, text)) {
	case "nan":
		return math.NaN(), true
	case "inf", "+inf", "infinity", "+infinity", "∞":
		return math.Inf(1), true
	case "-inf", "-infinity", "-∞":
		return math.Inf(-1), true
	}
	return 0, false
}

// IsPlaceholder reports a word that tools and people write for "no value", or
// a spreadsheet's error.
func IsPlaceholder(text []byte) bool {
	var buf [10]byte
	switch string(lower(&buf, text)) {
	case "null", "(null)", "none", "nil", "na", "n/a", "n.a.", "<na>", "nat", `\n`, "-", "--", "–", "—", "?",
		"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!":
		return true
	}
	return false
}

// Currency returns the currency sign at either end of a number, or "".
func (n *Number) Currency(text []byte) string {
	first, _ := utf8.DecodeRune(bytes.TrimLeft(text, "-("))
	last, _ := utf8.DecodeLastRune(text)
	for _, r := range [...]rune{first, last} {
		if r == '$' || r >= utf8.RuneSelf && unicode.Is(unicode.Sc, r) {
			if rest := Strip(text, []string{string(r)}); n.Parse(rest, '.') || n.Parse(rest, ',') {
				return string(r)
			}
		}
	}
	return ""
}

// Strip removes one of the units from the start or end of a number. A minus
// or a bracket may stand outside it.
func Strip(text []byte, units []string) []byte {
	for _, unit := range units {
		before, after, found := bytes.Cut(text, []byte(unit))
		if found && (len(bytes.Trim(before, "-(")) == 0 || len(bytes.Trim(after, ")")) == 0) {
			return append(bytes.Clone(bytes.TrimSpace(before)), bytes.TrimSpace(after)...)
		}
	}
	return text
}
