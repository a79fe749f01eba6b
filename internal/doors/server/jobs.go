package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// job is one piece of work. Its result may be read once done is closed.
type job struct {
	id      string
	started atomic.Bool
	done    chan struct{}
	reply   atomic.Pointer[reply]

	// A job that is kept for polling has an owner, and the era in which it began. Once another has begun, its reply is erased.
	owner  string
	era    ledger.Era
	erased atomic.Bool
}

func (j *job) result() reply { return *j.reply.Load() }

func (j *job) finished() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// wait reports whether the job finished within the time, and before ctx ended.
func (j *job) wait(ctx context.Context, limit time.Duration) bool {
	select {
	case <-j.done:
	case <-ctx.Done():
	case <-time.After(limit):
	}
	return j.finished()
}

// start queues work that outlives its request, and keeps it for polling.
func (s *generation) start(r *http.Request, c caller, do work) (*job, *problem) {
	era := s.era(r.Context())
	j, p := s.heavy.submit(context.WithoutCancel(r.Context()), func(ctx context.Context) reply {
		answer := do(ctx)
		if fault, failed := answer.body.(*problem); failed {
			// The generation that is polled may not know this one's secrets.
			fault.message = s.secrets.Replace(fault.message)
		}
		return answer
	})
	if p != nil {
		return nil, p
	}
	j.owner, j.era = c.key(), era
	s.jobs.Add(j.id, j)
	s.hold() // The request holds it too, so this can't fail.
	go func() {
		<-j.done
		s.release()
	}()
	return j, nil
}

// keyed is the job that an idempotency key started, and the request that it was for.
type keyed struct {
	request string
	job     *job
}

// startOnce is start for a request that may have an idempotency key. A repeat
// gets the same job, unless that failed: a publish that needed approval may
// be asked for again.
func (s *generation) startOnce(r *http.Request, c caller, body request, do work) (*job, *problem) {
	key := r.Header.Get("Idempotency-Key")
	if key == "" {
		return s.start(r, c, do)
	}
	if len(key) > 255 {
		return nil, badRequest("the Idempotency-Key is over 255 bytes")
	}
	encoded, _ := json.Marshal(body) // It came from JSON.
	key, fingerprint := fmt.Sprintf("%q %q", c.key(), key), tokenSum(r.Pattern+string(encoded))

	s.keying.Lock()
	defer s.keying.Unlock()
	if earlier, ok := s.keys.Get(key); ok {
		if earlier.request != fingerprint {
			return nil, &problem{http.StatusConflict, "key_reused", "this Idempotency-Key was used for a different request; use a new one"}
		}
		if j := earlier.job; !j.finished() || j.result().status == http.StatusOK {
			s.jobs.Add(j.id, j)
			s.eraseReply(r.Context(), j, s.era(r.Context()))
			return j, nil
		}
	}
	j, p := s.start(r, c, do)
	if p == nil {
		s.keys.Add(key, keyed{fingerprint, j})
	}
	return j, p
}

func wantsAsync(r *http.Request) bool {
	return strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Prefer"), ",")), "respond-async")
}

// jobReply is a job's reply when it is done, or the job at once if the caller would rather poll.
func jobReply(r *http.Request, j *job, p *problem) reply {
	switch {
	case p != nil:
		return p.reply()
	case wantsAsync(r):
		return reply{http.StatusAccepted, j}
	}
	<-j.done
	return j.result()
}

func (s *generation) describe(j *job) map[string]any {
	switch {
	case j.finished():
		return map[string]any{"id": j.id, "state": "done", "status": j.result().status, "result": s.public(j.result().body)}
	case j.started.Load():
		return map[string]any{"id": j.id, "state": "running"}
	}
	return map[string]any{"id": j.id, "state": "queued"}
}

// jobOf finds a caller's own job.
func (s *generation) jobOf(ctx context.Context, c caller, id string) (*job, bool) {
	// Polling an old job must not push out a newer one, which may still be running.
	j, ok := s.jobs.Peek(id)
	if !ok || j.owner != c.key() {
		return nil, false
	}
	s.eraseReply(ctx, j, s.era(ctx))
	return j, true
}

func (s *generation) poll(r *http.Request, c caller) reply {
	seconds, p := queryNumber(r, "wait", 0, 0, 60)
	j, ok := s.jobOf(r.Context(), c, r.PathValue("id"))
	if p == nil && !ok {
		p = &problem{http.StatusNotFound, "no_such_job", "you have no job with this id; it may be old, or from before a restart, so send the request again"}
	}
	if p != nil {
		return p.reply()
	}
	j.wait(r.Context(), time.Duration(seconds)*time.Second)
	return reply{http.StatusOK, s.describe(j)}
}

// recorded logs and counts how an audit, a publish or a rollback ends.
func (s *generation) recorded(action string, c caller, do work) work {
	return func(ctx context.Context) reply {
		r := do(ctx)
		s.cardQueued.ring()
		log, result := s.log.With("actor", c.name), ""
		switch body := r.body.(type) {
		case *report.Report:
			log, result = log.With("branch", body.Branch, "digest", body.Digest), string(body.Verdict)
			if body.Block != nil {
				log = log.With("block", *body.Block)
			}
		case *problem:
			log, result = log.With("error", s.secrets.Replace(body.message)), body.code
		}
		log.Info(action, "outcome", result)
		s.metrics.verdicts.WithLabelValues(action, result).Inc()
		return r
	}
}
