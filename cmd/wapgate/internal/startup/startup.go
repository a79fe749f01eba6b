// Package startup keeps the command's start short.
//
// Go initializes a package as soon as its imports allow, so with so few this one
// comes before the libraries. Only the command imports it: a program that embeds
// wapgate keeps its own settings, and all of iceberg-go.
package startup

import (
	"embed"
	"runtime"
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

// firstCollection puts the first garbage collection at a heap of 64 MB, in place of
// Go's 4 MB. A warm audit ends before that, and would otherwise collect several times.
const firstCollection = 1600

func init() {
	usual := debug.SetGCPercent(firstCollection)
	// A cleanup runs after the collection that frees its object.
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
