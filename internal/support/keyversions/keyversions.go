// Package keyversions gives wapgate the older versions of a key in Vault, which the API of signing leaves out.
package keyversions

// Earlier takes a *signing.Signer and returns a []*signing.Signer, newest first. Other keys than Vault's have none.
// That package sets it, and so can't be named here.
var Earlier func(signer any) any
