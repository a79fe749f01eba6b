// Package startup keeps the command's start short.
//
// Go initializes a package as soon as its imports allow, so with so few this one
// comes before the libraries. Only the command imports it: a program that embeds
// wapgate keeps its own settings, and all of iceberg-go.
package startup

import (
	"embed"
	"runtime/debug"
	_ "unsafe" // for go:linkname
)

// While it initializes, iceberg-go parses the YAML that defines Substrait's
// functions, which takes as long as all the rest of a start. It needs them only
// to filter rows in its own scanner, and wapgate reads rows with DuckDB. The
// library has no switch for this, so it is given an empty set of definitions.
// A row filter then fails with an error. The command's tests hold all of this.
//
//go:linkname substraitDefinitions github.com/substrait-io/substrait.substraitExtensionsFS
var substraitDefinitions embed.FS

//go:embed extensions
var noDefinitions embed.FS

func init() { substraitDefinitions = noDefinitions }

// What packages allocate while they initialize mostly stays, so collecting then is wasted.
var gcPercent = debug.SetGCPercent(-1)

// Done lets garbage be collected again. A program that imports this package calls it first in main.
func Done() { debug.SetGCPercent(gcPercent) }
