package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"
)

// Spare work that has found no worker for spareWait borrows one for spareLoan.
const (
	spareWait = 15 * time.Second
	spareLoan = 5 * time.Second
)

// queue runs a few jobs at once, lets a few more wait, and refuses the rest.
// That is what bounds the server's memory.
type queue struct {
	places  chan struct{}
	workers chan struct{}
	timeout time.Duration
	log     *slog.Logger

	mu     sync.Mutex
	closed bool
	jobs   sync.WaitGroup
	// giveWay, if set, cancels the last work that was given a spare worker.
	giveWay context.CancelFunc
	// denied is when spare work first went without a worker, since its last loan. Only spare's caller uses it.
	denied time.Time
	// aborted ends when a shutdown has waited long enough.
	aborted context.Context
	abort   context.CancelFunc
}

// work is what a job does.
type work func(context.Context) reply

func newQueue(workers, waiting int, timeout time.Duration, log *slog.Logger) *queue {
	q := &queue{places: make(chan struct{}, workers+waiting), workers: make(chan struct{}, workers), timeout: timeout, log: log}
	q.aborted, q.abort = context.WithCancel(context.Background())
	return q
}

// submit queues work, which is cancelled when ctx ends.
func (q *queue) submit(ctx context.Context, do work) (*job, *problem) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return nil, shuttingDown()
	}
	select {
	case q.places <- struct{}{}:
	default:
		return nil, &problem{http.StatusTooManyRequests, "queue_full",
			fmt.Sprintf("the server is busy with %d requests, which is its limit; try again shortly", cap(q.places))}
	}
	if q.giveWay != nil && !q.hasSpare() {
		q.giveWay()
	}
	j := &job{id: rand.Text(), done: make(chan struct{})}
	q.jobs.Go(func() {
		defer close(j.done)
		defer func() { <-q.places }()
		j.reply.Store(new(q.run(ctx, j, do)))
	})
	return j, nil
}

func (q *queue) run(ctx context.Context, j *job, do work) (r reply) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(q.aborted, cancel)()
	select {
	case q.workers <- struct{}{}:
		defer func() { <-q.workers }()
	case <-ctx.Done():
		return (&problem{http.StatusServiceUnavailable, "cancelled", "the request was cancelled before it began"}).reply()
	}
	j.started.Store(true)
	ctx, stop := context.WithTimeout(ctx, q.timeout)
	defer stop()
	if survive(q.log.With("job", j.id), "a job", func() { r = do(ctx) }) {
		return r
	}
	return (&problem{http.StatusInternalServerError, "internal", "wapgate has a bug; the server's log has job " + j.id}).reply()
}

// do submits work and waits for it.
func (q *queue) do(ctx context.Context, do work) reply {
	j, p := q.submit(ctx, do)
	if p != nil {
		return p.reply()
	}
	<-j.done
	return j.result()
}

// hold takes a worker for work that runs elsewhere, until release is called.
func (q *queue) hold(ctx context.Context) (release func(), err error) {
	held, released := make(chan struct{}), make(chan struct{})
	j, p := q.submit(ctx, func(context.Context) reply {
		close(held)
		select {
		case <-released:
		case <-q.aborted.Done():
		}
		return reply{}
	})
	if p != nil {
		return nil, p
	}
	select {
	case <-held:
	case <-j.done:
		if !j.started.Load() {
			return nil, context.Canceled
		}
	}
	return sync.OnceFunc(func() { close(released) }), nil
}

// hasSpare reports that the jobs leave a worker unused.
func (q *queue) hasSpare() bool { return len(q.places) < cap(q.workers) }

// spare runs a step of work that nobody waits for, if a worker is unused. The step takes no place, and is cancelled
// as soon as the jobs need every worker. If that goes on, it borrows one. Only one goroutine may call it.
func (q *queue) spare(ctx context.Context, step func(context.Context) (more bool)) {
	if q.runUnused(ctx, step) {
		return
	}
	if q.denied.IsZero() {
		q.denied = time.Now()
	} else if time.Since(q.denied) >= spareWait {
		q.borrow(ctx, step)
		q.denied = time.Time{}
	}
}

// runUnused reports whether a step ran to its end on a worker that no job needed.
func (q *queue) runUnused(ctx context.Context, step func(context.Context) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, q.timeout)
	defer cancel()
	q.mu.Lock()
	unused := !q.closed && q.hasSpare()
	q.giveWay = cancel
	q.mu.Unlock()
	if unused {
		step(ctx)
	}
	return unused && !errors.Is(ctx.Err(), context.Canceled)
}

// borrow waits for a worker behind the jobs that wait already, and runs as many steps as fit in the loan.
func (q *queue) borrow(ctx context.Context, step func(context.Context) bool) {
	select {
	case q.workers <- struct{}{}:
		defer func() { <-q.workers }()
	case <-ctx.Done():
		return
	}
	// A deadline would read as the step's own failure.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(spareLoan, cancel).Stop()
	for more := true; more && ctx.Err() == nil; {
		more = step(ctx)
	}
}

func shuttingDown() *problem {
	return &problem{http.StatusServiceUnavailable, "shutting_down", "the server is shutting down; try again"}
}

func (q *queue) draining() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.closed
}

// drain refuses new jobs and waits for the others, cancelling them if ctx ends first.
func (q *queue) drain(ctx context.Context) {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	defer q.abort()
	defer context.AfterFunc(ctx, q.abort)()
	q.jobs.Wait()
}
