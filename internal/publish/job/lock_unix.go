//go:build unix

package job

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Lock keeps a retry from starting while an earlier attempt on this machine
// can still write the branch. The command inherits it, so it outlasts a wapgate
// that was killed. Where no lock can be made it is empty, and the run goes ahead.
type Lock struct{ file *os.File }

func lockPath(config, branch string) string {
	config, _ = filepath.Abs(config) // Without a working folder, the branch decides.
	return filepath.Join(os.TempDir(), fmt.Sprintf("wapgate-run-%.12x.lock", sha256.Sum256([]byte(config+"\x00"+branch))))
}

// Running reports that a run of the branch under that config's path, or its command, holds the lock.
func Running(config, branch string) bool {
	file, err := os.OpenFile(lockPath(config, branch), os.O_RDONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// TakeLock fails if the branch is Running.
func TakeLock(config, branch string) (Lock, error) {
	path := lockPath(config, branch)
	for {
		file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE|syscall.O_NOFOLLOW, 0o644)
		if err != nil {
			return Lock{}, nil
		}
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil && stillAt(file, path) {
			return Lock{file}, nil
		}
		_ = file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return Lock{}, fmt.Errorf("an earlier run of %s, or its command, is still running and holds %s; wait for it or end it", branch, path)
		} else if err != nil {
			return Lock{}, nil
		}
	}
}

// stillAt is false if the last holder removed the file between our open and our lock.
func stillAt(file *os.File, path string) bool {
	opened, err := file.Stat()
	named, _ := os.Stat(path)
	return err != nil || os.SameFile(opened, named)
}

// Files are for the command to inherit.
func (l Lock) Files() []*os.File {
	if l.file == nil {
		return nil
	}
	return []*os.File{l.file}
}

// Release frees the branch. After an interrupt the command's children may still
// be writing, so the lock stays theirs; otherwise what is left of them are daemons.
func (l Lock) Release(interrupted bool) {
	if l.file == nil {
		return
	}
	if !interrupted {
		_ = os.Remove(l.file.Name())
	}
	_ = l.file.Close()
}
