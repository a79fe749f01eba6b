// Package server is the door of `wapgate serve`: the HTTP API, the pre-merge
// hook, the review page, MCP and the guarded catalog. It knows who calls and
// how much work it takes on; every decision is the engine's.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/config"
)

const (
	maxConnections = 1024
	maxHeaderBytes = 32 << 10
	// grace is how long a shutdown lets work finish. Kubernetes kills a pod after 30 seconds.
	grace = 25 * time.Second
)

// Options are what a server needs besides its config.
type Options struct {
	// Engine opens the engine, at the start and at each reload.
	Engine engine.Options
	// Reload, if set, has the files read again though none has changed.
	Reload <-chan os.Signal
	// Actor is who acts on a server that has no login.
	Actor   string
	Version string
	// MCPUnderscores writes the tools' names without dots.
	MCPUnderscores bool
	Log            *slog.Logger
}

// Server serves one lake. It holds what outlasts a reload, and a [generation] holds the rest.
type Server struct {
	opts     Options
	log      *slog.Logger
	metrics  *metrics
	current  atomic.Pointer[generation]
	reloader *reloader
	// fixed are the settings at the start, which the listener and the queues keep.
	fixed config.Server

	// Quick reads have a queue of their own, so that long audits don't hold up the branch list.
	heavy, light *queue
	limiters     *expirable.LRU[string, *rate.Limiter]
	jobs         *expirable.LRU[string, *job]
	// keying makes it one step to look up an idempotency key, or a comparison, and to start its job.
	keying sync.Mutex
	keys   *expirable.LRU[string, keyed]
	// downloads sends files, and comparisons holds the jobs that previews of a diff have started.
	downloads   *queue
	comparisons *expirable.LRU[string, *job]
	// cardQueued wakes the card sender, and inboxSeen the inbox's audits.
	cardQueued, inboxSeen bell
}

// bell wakes a goroutine that waits on it. Rings that come while that is busy count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// New reads the config and returns a server, which must be closed. It fails
// if a login's secret is missing, or its provider can't be reached.
func New(ctx context.Context, opts Options) (*Server, error) {
	var err error
	if opts.Engine.Config, err = config.Locate(opts.Engine.Config); err != nil {
		return nil, err
	}
	r := &reloader{}
	cfg, err := r.readConfig(opts.Engine.Config)
	if err != nil {
		return nil, err
	}
	settings := cfg.Server
	timeout, mostJobs := time.Duration(settings.Timeout), settings.Workers+settings.Queue
	s := &Server{
		opts: opts, log: opts.Log, fixed: settings, reloader: r,
		heavy:       newQueue(settings.Workers, settings.Queue, timeout, opts.Log),
		light:       newQueue(4, 64, timeout, opts.Log),
		downloads:   newQueue(2, 8, timeout, opts.Log),
		limiters:    expirable.NewLRU[string, *rate.Limiter](4096, nil, time.Hour),
		jobs:        expirable.NewLRU[string, *job](256+mostJobs, nil, time.Hour+timeout),
		keys:        expirable.NewLRU[string, keyed](1024, nil, 24*time.Hour),
		comparisons: expirable.NewLRU[string, *job](mostJobs, nil, timeout),
		cardQueued:  newBell(),
		inboxSeen:   newBell(),
	}
	s.metrics = newMetrics(s.heavy)
	r.Server = s
	first, err := s.open(ctx, cfg, nil)
	if err != nil {
		return nil, err
	}
	s.current.Store(first)
	return s, nil
}

// Close releases the catalog and the state, once the work that uses them has ended.
func (s *Server) Close() { s.current.Load().release() }

// Listen opens the address, or else the config's, and returns the URL that
// reaches it. A server with no login refuses any address but loopback.
func (s *Server) Listen(address string) (l net.Listener, url string, err error) {
	address = cmp.Or(address, s.fixed.Listen)
	logins := s.current.Load().logins
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, "", fmt.Errorf("can't listen on %q: %w; write HOST:PORT, such as 127.0.0.1:8470", address, err)
	}
	if !logins.required && !resolved.IP.IsLoopback() {
		return nil, "", fmt.Errorf("with no login, anyone who reached %s could publish; listen on 127.0.0.1, or set server.tokens or server.oidc", address)
	}
	var secure *tls.Config
	if s.fixed.TLSCert != "" {
		pair, err := tls.LoadX509KeyPair(s.fixed.TLSCert, s.fixed.TLSKey)
		if err != nil {
			return nil, "", fmt.Errorf("server.tls_cert and tls_key: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	if l, err = net.ListenTCP("tcp", resolved); err != nil {
		return nil, "", fmt.Errorf("%w; choose another address with --listen", err)
	}
	l = netutil.LimitListener(l, maxConnections)
	if secure != nil {
		return tls.NewListener(l, secure), "https://" + l.Addr().String(), nil
	}
	if !resolved.IP.IsLoopback() && !logins.secure {
		s.log.Warn("tokens will cross the network in the clear; set server.tls_cert, or put an https proxy in front and set server.url")
	}
	return l, "http://" + l.Addr().String(), nil
}

// Serve answers until ctx ends. It then takes no new work, and gives the work
// that it has a grace period before cancelling it.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	web := &http.Server{
		Handler: http.HandlerFunc(s.answer), MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var running sync.WaitGroup
	var failure error
	running.Go(func() { s.sendCards(ctx) })
	running.Go(func() { s.watchEras(ctx) })
	running.Go(func() { s.fillInbox(ctx) })
	running.Go(func() { s.reloader.watch(ctx) })
	running.Go(func() {
		defer stop()
		if err := web.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			failure = err
		}
	})
	<-ctx.Done()

	s.log.Info("shutting down", "jobs", len(s.heavy.places))
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	// The port stays open meanwhile, so that a job's owner can still collect its result.
	s.heavy.drain(deadline)
	s.light.drain(deadline)
	s.downloads.drain(deadline)
	replies, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if web.Shutdown(replies) != nil {
		_ = web.Close() // Only peers that stalled are left.
	}
	running.Wait()
	return failure
}
