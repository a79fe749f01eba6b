// Package cli holds wapgate's commands: flags in, exit code out.
package cli
