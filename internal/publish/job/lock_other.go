//go:build !unix

package job

import "os"

// Lock is empty where a command cannot inherit a lock.
type Lock struct{}

// Running can't tell.
func Running(_, _ string) bool { return false }

// TakeLock always succeeds.
func TakeLock(_, _ string) (Lock, error) { return Lock{}, nil }

// Files returns none.
func (Lock) Files() []*os.File { return nil }

// Release does nothing.
func (Lock) Release(bool) {}
