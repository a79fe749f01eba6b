// Package plurals spares the command's start the rules of English plurals.
//
// Package inflection compiles some 200 regular expressions while it initializes.
// The SQL catalog's library, bun, uses them only to name a table whose model gives
// no name, and Iceberg's two models both give theirs. So most rules are left out.
//
// This package imports nothing, so that Go initializes it before package regexp,
// which inflection must wait for. The command's tests hold that.
package plurals

import _ "unsafe" // for go:linkname

// The slices' elements are of other types, which doesn't matter to an empty one.

//go:linkname plural github.com/jinzhu/inflection.pluralInflections
var plural []struct{}

//go:linkname singular github.com/jinzhu/inflection.singularInflections
var singular []struct{}

func init() { plural, singular = nil, nil }
