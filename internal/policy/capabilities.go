package policy

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// refused reports whether a built-in could reach outside the audit, or give two
// people different answers.
func refused(b *ast.Builtin) bool {
	if b == nil || b.Name == ast.NowNanos.Name || strings.HasPrefix(b.Name, "rego.metadata.") {
		return false // the time is pinned, and metadata is the policy's own text
	}
	// Schemas may name files and URLs in $ref, and certificates are checked against the wall clock.
	return b.Nondeterministic || strings.HasPrefix(b.Name, "crypto.x509.parse_and_verify") ||
		b.Name == ast.JSONMatchSchema.Name || b.Name == ast.JSONSchemaVerify.Name
}

func capabilities() *ast.Capabilities {
	caps := ast.CapabilitiesForThisVersion()
	caps.Builtins = slices.DeleteFunc(slices.Clone(caps.Builtins), refused)
	caps.AllowNet = []string{}
	return caps
}
