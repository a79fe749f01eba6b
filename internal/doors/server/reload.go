package server

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/support/panics"
)

const (
	// pollInterval is how often the files are read. Unlike the system's notices
	// of changes, that works on network shares and on a config map's swapped links.
	pollInterval = time.Second
	// settleTime is how long changed files must rest, so that none is taken half written.
	settleTime = 250 * time.Millisecond
	// retryInterval is for a failure that no file's change would end, such as an outage of the catalog.
	retryInterval = 10 * time.Second
)

// reloader replaces the server's generation. One goroutine uses it.
type reloader struct {
	*Server
	// files are those of the last config that could be parsed, and read is what they held at the last try.
	files []string
	read  contents
	// fault is why the last try failed, and "" if it didn't.
	fault string
	tried time.Time
}

// watch reloads on a signal, and when the files change, until ctx ends.
func (r *reloader) watch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.opts.Reload:
			r.fault = ""
			r.reload(ctx)
		case <-time.After(pollInterval):
			r.poll(ctx)
		}
	}
}

func (r *reloader) poll(ctx context.Context) {
	now := contentsOf(r.files)
	if !maps.Equal(now, r.read) {
		time.Sleep(settleTime)
		if maps.Equal(now, contentsOf(r.files)) {
			r.fault = ""
			r.reload(ctx)
		}
	} else if r.fault != "" && time.Since(r.tried) >= retryInterval {
		r.reload(ctx)
	}
}

func (r *reloader) reload(ctx context.Context) {
	previous := r.current.Load()
	next, err := panics.Value(func() (*generation, error) { return r.load(ctx, previous) })
	r.tried = time.Now()
	switch {
	case err != nil && ctx.Err() != nil:
	case err != nil:
		r.refuse(previous.secrets.Replace(err.Error()))
	case !maps.Equal(r.read, contentsOf(next.cfg.Files())):
		// The files changed while they were read, so the next poll reads them again.
		next.release()
		r.read = nil
	default:
		r.fault = ""
		r.replace(previous, next)
	}
}

// readConfig notes what the files hold before any of them is used.
func (r *reloader) readConfig(path string) (*config.Config, error) {
	r.read = contentsOf(r.files)
	cfg, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	r.files = cfg.Files()
	r.read = contentsOf(r.files)
	// The first reading only said which files count.
	return config.Load(path)
}

func (r *reloader) load(ctx context.Context, previous *generation) (*generation, error) {
	cfg, err := r.readConfig(r.opts.Engine.Config)
	if err != nil {
		return nil, err
	}
	next, err := r.open(ctx, cfg, previous)
	if err != nil {
		return nil, errors.New(secretsOf(cfg).Replace(err.Error()))
	}
	return next, nil
}

// refuse reports a fault, unless a retry has only found it again.
func (r *reloader) refuse(fault string) {
	if fault == r.fault {
		return
	}
	r.fault = fault
	r.metrics.reloads.WithLabelValues("failed").Inc()
	r.metrics.stale.Set(1)
	r.log.Error("the config was not reloaded, so the last good one is still served", "error", fault)
}

func (r *reloader) replace(previous, next *generation) {
	r.current.Store(next)
	next.logins.endLapsedSessions()
	previous.release()
	r.cardQueued.ring()
	if keys := needRestart(r.fixed, next.cfg.Server); len(keys) > 0 {
		r.log.Warn("these settings change only with a restart", "keys", keys)
	}
	if next.logins.required && !next.logins.possible() {
		r.log.Warn("the config has no login any more, so everybody is refused; to serve without logins, restart")
	}
	r.metrics.stale.Set(0)
	r.metrics.reloads.WithLabelValues("ok").Inc()
	r.log.Info("the config was reloaded")
}

// needRestart lists the keys that differ, of those that the listener and the queues are made from.
func needRestart(fixed, wanted config.Server) (keys []string) {
	for _, setting := range []struct {
		key  string
		same bool
	}{
		{"server.listen", fixed.Listen == wanted.Listen},
		{"server.tls_cert", fixed.TLSCert == wanted.TLSCert},
		{"server.tls_key", fixed.TLSKey == wanted.TLSKey},
		{"server.workers", fixed.Workers == wanted.Workers},
		{"server.queue", fixed.Queue == wanted.Queue},
		{"server.timeout", fixed.Timeout == wanted.Timeout},
	} {
		if !setting.same {
			keys = append(keys, setting.key)
		}
	}
	return keys
}
