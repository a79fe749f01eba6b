package publish

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// patience is how long one publisher's turn may last before others go ahead without theirs.
const patience = 15 * time.Second

// TakeTurn queues behind the other publishers that share a state folder, and
// returns the function that ends the turn. Rebasing publishers that race each
// audit again whenever one of them wins; in a queue each does so once. Nothing
// but speed depends on it, so it never fails: it stops waiting.
func TakeTurn(ctx context.Context, stateDir string) (end func()) {
	path := filepath.Join(stateDir, "publish.lock")
	if os.MkdirAll(stateDir, 0o777) != nil {
		return func() {}
	}
	turn, gaveUp := make(chan func()), make(chan struct{})
	defer close(gaveUp)
	go func() {
		unlock, err := lockedfile.MutexAt(path).Lock()
		if err != nil {
			unlock = func() {}
		}
		now := time.Now()
		_ = os.Chtimes(path, now, now) // shows those who wait that the queue moves
		select {
		case turn <- unlock:
		case <-gaveUp:
			unlock()
		}
	}()
	for {
		select {
		case end := <-turn:
			return end
		case <-ctx.Done():
			return func() {}
		case <-time.After(time.Second):
			if info, err := os.Stat(path); err != nil || time.Since(info.ModTime()).Abs() > patience {
				return func() {}
			}
		}
	}
}
