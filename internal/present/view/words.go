package view

import (
	"cmp"
	"regexp"
	"strings"
	"time"
	"unicode"
)

// Series joins names as a sentence does: "a, b and c".
func Series(names []string) string {
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}

// Moment writes a time to the minute, in UTC.
func Moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// Cell writes a table's cell, which may be null.
func Cell(value *string) string { return *cmp.Or(value, new("NULL")) }

// ShortDigest is enough of a digest to tell two audits apart.
func ShortDigest(digest string) string { return digest[:min(len(digest), len("sha256:")+12)] }

// ShellWord quotes text, if need be, for a command that the reader may paste.
func ShellWord(text string) string {
	if regexp.MustCompile(`^[\w./][\w./-]*$`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// IsControl reports whether a screen would obey r rather than show it: a control
// code, a line break or a change of writing direction.
func IsControl(r rune) bool {
	if r <= unicode.MaxLatin1 { // Every character of every page comes through here.
		return unicode.IsControl(r)
	}
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
