package rulebook

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// SQL is compared by its tokens. DuckDB's tree would do, but its form changes with
// DuckDB's version, and an upgrade must not pass for a redefinition.

type tokenKind int

const (
	symbol tokenKind = iota
	identifier
	numeral
	quotedText
)

// token is a piece of SQL that is neither space nor a comment.
type token struct {
	kind tokenKind
	text string
	// spaced reports that space or a comment comes before it.
	spaced bool
}

var (
	blank       = regexp.MustCompile(`^(?:\s+|--[^\r\n]*)`)
	dollarQuote = regexp.MustCompile(`^\$(?:[\pL_][\pL\d_]*)?\$`)
	bareName    = regexp.MustCompile(`^[\pL_][\pL\d_$]*$`)
	// lexicon is tried in order. An unclosed quote runs to the end.
	lexicon = []struct {
		kind    tokenKind
		pattern *regexp.Regexp
	}{
		{quotedText, regexp.MustCompile(`^(?s:[eE]'(?:[^'\\]|\\.|'')*'?|'(?:[^']|'')*'?)`)},
		{identifier, regexp.MustCompile(`^(?:"(?:[^"]|"")*"?|[\pL_][\pL\d_$]*)`)},
		{numeral, regexp.MustCompile(`^\.?\d[\w.]*`)},
		{symbol, regexp.MustCompile(`^(?s:.)`)},
	}
)

func tokensOf(sql string) (tokens []token) {
	spaced := false
	for sql != "" {
		if skipped := max(len(blank.FindString(sql)), commentLength(sql)); skipped > 0 {
			sql, spaced = sql[skipped:], true
			continue
		}
		t := firstToken(sql)
		t.spaced = spaced && len(tokens) > 0
		tokens, sql, spaced = append(tokens, t), sql[len(t.text):], false
	}
	return tokens
}

// commentLength measures the /* comment */ that sql starts with, if any. Such comments nest.
func commentLength(sql string) int {
	depth := 0
	for at := 0; at < len(sql); at++ {
		switch {
		case strings.HasPrefix(sql[at:], "/*"):
			depth, at = depth+1, at+1
		case depth > 0 && strings.HasPrefix(sql[at:], "*/"):
			depth, at = depth-1, at+1
			if depth == 0 {
				return at + 1
			}
		case depth == 0:
			return 0
		}
	}
	return len(sql)
}

func firstToken(sql string) token {
	if quote := dollarQuote.FindString(sql); quote != "" {
		if inside, _, closed := strings.Cut(sql[len(quote):], quote); closed {
			sql = quote + inside + quote
		}
		return token{kind: quotedText, text: sql}
	}
	for _, entry := range lexicon {
		if text := entry.pattern.FindString(sql); text != "" {
			return token{kind: entry.kind, text: text}
		}
	}
	return token{text: sql}
}

// word is the token as DuckDB understands it: a name has no case, and needs no quotes unless it could be taken for a value.
func (t token) word() string {
	if t.kind != identifier {
		return t.text
	}
	word := strings.ToLower(t.text)
	bare := strings.Trim(word, `"`)
	if !bareName.MatchString(bare) || slices.Contains([]string{"null", "true", "false"}, bare) {
		return word
	}
	return bare
}

// exactSQL is the same for texts that differ only in space, comments, and the case and quoting of names.
func exactSQL(tokens []token) string {
	words := make([]string, len(tokens))
	for i, t := range tokens {
		words[i] = strconv.Quote(t.word())
	}
	return strings.Join(words, " ")
}

// shownSQL puts SQL on one line, without its comments and the values that could be cells.
func shownSQL(sql string) string {
	var line strings.Builder
	tokens := tokensOf(sql)
	for i, t := range tokens {
		if t.spaced {
			line.WriteString(" ")
		}
		if t.kind == quotedText || t.kind == numeral && t.text != "0" && t.text != "1" && !isFactor(tokens, i) {
			line.WriteString(hidden)
		} else {
			line.WriteString(t.text)
		}
	}
	return line.String()
}

// isFactor reports a number that something is multiplied or divided by.
func isFactor(tokens []token, i int) bool {
	return i > 0 && (tokens[i-1].text == "*" || tokens[i-1].text == "/")
}
