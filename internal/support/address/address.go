// Package address compares the names of people. An e-mail address is the same
// in any case. Any other name, such as a workflow's URL, must match exactly.
package address

import (
	"regexp"
	"strings"
	"unicode"
)

// The gate abac has this pattern too, and a test holds the two to one answer.
var shape = regexp.MustCompile(`^[^@/: ]+@[^@/: ]+$`)

// Is reports whether a name has the shape of an e-mail address.
func Is(name string) bool { return shape.MatchString(name) }

// Same reports whether two names are one.
func Same(a, b string) bool { return Key(a) == Key(b) }

// Key is equal for names that are the [Same], and for no others.
func Key(name string) string {
	if !Is(name) {
		return name
	}
	return Lower(name)
}

// Lower puts text in lower case, but leaves a sign that is not its letter's own
// capital. Otherwise an address with a Kelvin sign would pass for one with a k.
func Lower(text string) string {
	return strings.Map(func(r rune) rune {
		if lower := unicode.ToLower(r); unicode.ToUpper(lower) == unicode.ToUpper(r) {
			return lower
		}
		return r
	}, text)
}
