// Package engines tests unmodified engines that write a branch through the guarded
// catalog's view of it, and the recipes in docs that say how.
package engines
