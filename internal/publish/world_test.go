package publish_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/storage/store"
)

// world is a catalog, a state store and a clock, shared by processes that run
// one at a time and are switched at every request, in an order that a seed decides.
type world struct {
	rand   *rand.Rand
	now    time.Time
	tables map[string]table.Metadata
	state  store.Store
	// atomic reports that the catalog has a transaction, and honest that it keeps its promise.
	atomic, honest bool
	// faultRate is the chance that a request to the catalog goes wrong.
	faultRate float64
	// delayed are commits that their senders gave up on, still on their way.
	delayed [][]table.TableCommit
	// changed is called whenever the catalog takes a new state.
	changed func()
	seen    map[string]int

	waiting []chan struct{}
	idle    chan struct{}
}

// start adds a process, which runs only when run picks it.
func (w *world) start(body func()) {
	wake := make(chan struct{})
	w.waiting = append(w.waiting, wake)
	go func() {
		<-wake
		body()
		w.idle <- struct{}{}
	}()
}

// pause lets any other process, or a delayed commit, go first.
func (w *world) pause() {
	wake := make(chan struct{})
	w.waiting = append(w.waiting, wake)
	w.idle <- struct{}{}
	<-wake
}

// run returns when every process has ended.
func (w *world) run() {
	for len(w.waiting) > 0 {
		if len(w.delayed) > 0 && w.rand.IntN(12) == 0 {
			w.deliver()
		}
		// Mostly the same process goes on, so that others stall for long stretches.
		i := len(w.waiting) - 1
		if w.rand.IntN(4) == 0 {
			i = w.rand.IntN(len(w.waiting))
		}
		wake := w.waiting[i]
		w.waiting = slices.Delete(w.waiting, i, i+1)
		w.now = w.now.Add(time.Second)
		close(wake)
		<-w.idle
	}
}

func (w *world) deliver() {
	i := w.rand.IntN(len(w.delayed))
	commits := w.delayed[i]
	w.delayed = slices.Delete(w.delayed, i, i+1)
	if w.apply(commits) == nil {
		w.seen["a delayed commit lands"]++
	} else {
		w.seen["a delayed commit fails"]++
	}
}

func (w *world) apply(commits []table.TableCommit) error {
	next := map[string]table.Metadata{}
	for _, c := range commits {
		name := strings.Join(c.Identifier, ".")
		for _, r := range c.Requirements {
			if err := r.Validate(w.tables[name]); err != nil {
				return fmt.Errorf("%w: %w", rest.ErrCommitFailed, err)
			}
		}
		var err error
		if next[name], err = table.UpdateTableMetadata(w.tables[name], c.Updates, ""); err != nil {
			return fmt.Errorf("%w: %w", rest.ErrBadRequest, err)
		}
	}
	for name, metadata := range next {
		w.tables[name] = metadata
	}
	w.changed()
	return nil
}

var errKilled = errors.New("killed")

// process is one run of a command: its view of the catalog, until it is killed.
type process struct {
	catalog.Catalog // only what a publisher calls is there
	w               *world
	// fuse counts the moments, before and after each request, until the kill. Negative: never.
	fuse int
	dead bool
	// alone is for one that the world does not schedule.
	alone bool
}

// request runs an operation, unless the process dies first; it may also die before it hears the answer.
func (p *process) request(kind string, operation func() error) error {
	if p.dead {
		return errKilled
	}
	if !p.alone {
		p.w.pause()
	}
	if p.dies("before " + kind) {
		return errKilled
	}
	err := operation()
	if p.dies("after " + kind) {
		return errKilled
	}
	return err
}

func (p *process) dies(moment string) bool {
	if p.fuse--; p.fuse == -1 {
		p.dead = true
		p.w.seen["killed "+moment]++
	}
	return p.dead
}

func (p *process) LoadTable(_ context.Context, ident table.Identifier) (t *table.Table, err error) {
	err = p.request("load", func() error {
		if p.w.rand.Float64() < p.w.faultRate/3 {
			return rest.ErrServiceUnavailable
		}
		files := func(context.Context) (iceio.IO, error) { return iceio.LocalFS{}, nil }
		t = table.New(ident, p.w.tables[strings.Join(ident, ".")], "", files, nil)
		return nil
	})
	return t, err
}

func (p *process) CommitTable(_ context.Context, ident table.Identifier, requirements []table.Requirement, updates []table.Update) (table.Metadata, string, error) {
	return nil, "", p.commit([]table.TableCommit{{Identifier: ident, Requirements: requirements, Updates: updates}})
}

func (p *process) commit(commits []table.TableCommit) error {
	w := p.w
	return p.request("commit", func() error {
		if w.rand.Float64() >= w.faultRate {
			return w.apply(commits)
		}
		faults := []string{"409", "503", "timeout", "lost reply", "409 after landing"}
		if !w.honest {
			faults = append(faults, "half a transaction")
		}
		fault := faults[w.rand.IntN(len(faults))]
		w.seen[fault]++
		switch fault {
		case "409":
			return rest.ErrCommitFailed
		case "503":
			return rest.ErrCommitStateUnknown
		case "timeout":
			w.delayed = append(w.delayed, commits)
			return context.DeadlineExceeded
		case "lost reply":
			_ = w.apply(commits)
			return errors.New("connection reset")
		case "409 after landing": // a proxy sent it twice
			_ = w.apply(commits)
			return w.apply(commits)
		}
		return w.apply(commits[:1])
	})
}

// transactional is a process whose catalog commits several tables at once.
type transactional struct{ *process }

func (p transactional) CommitTransaction(_ context.Context, commits []table.TableCommit) error {
	return p.commit(commits)
}

// mortalStore is a process's view of the state.
type mortalStore struct {
	store.Store
	p *process
}

func kindOf(verb, key string) string {
	folder, _, _ := strings.Cut(key, "/")
	return verb + " " + folder
}

func (s mortalStore) Get(ctx context.Context, key string) (data []byte, err error) {
	err = s.p.request(kindOf("get", key), func() error { data, err = s.Store.Get(ctx, key); return err })
	return data, err
}

func (s mortalStore) List(ctx context.Context, prefix string) (keys []string, err error) {
	err = s.p.request(kindOf("list", prefix), func() error { keys, err = s.Store.List(ctx, prefix); return err })
	return keys, err
}

func (s mortalStore) Put(ctx context.Context, key string, data []byte) error {
	return s.p.request(kindOf("put", key), func() error { return s.Store.Put(ctx, key, data) })
}

func (s mortalStore) Create(ctx context.Context, key string, data []byte) error {
	return s.p.request(kindOf("create", key), func() error { return s.Store.Create(ctx, key, data) })
}

func (s mortalStore) Delete(ctx context.Context, key string) error {
	return s.p.request(kindOf("delete", key), func() error { return s.Store.Delete(ctx, key) })
}
