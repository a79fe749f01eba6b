package server

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/config"
)

// generation is the server under one reading of the config. A request, and the
// job that it starts, keep the generation that they began with.
type generation struct {
	*Server
	engine  *engine.Engine
	cfg     *config.Config
	logins  *logins
	secrets *strings.Replacer
	handler http.Handler
	boards  boards
	// users counts its requests and jobs, and the server for as long as it is the current one.
	users atomic.Int64
}

// open makes the generation that follows previous, which is nil for the first.
func (s *Server) open(ctx context.Context, cfg *config.Config, previous *generation) (opened *generation, err error) {
	g := &generation{Server: s, cfg: cfg, secrets: secretsOf(cfg), boards: newBoards()}
	var before *logins
	if previous != nil {
		before = previous.logins
	}
	if g.logins, err = newLogins(ctx, cfg, s.log, before); err != nil {
		return nil, err
	}
	defer func() {
		// Taking a login away must not wait for a KMS, the catalog or a mended policy.
		if opened == nil && before != nil {
			before.wanted.Store(g.logins)
			g.logins.endLapsedSessions()
		}
	}()
	g.logins.local = caller{name: s.opts.Actor}
	g.logins.secure = s.fixed.TLSCert != "" || strings.HasPrefix(cfg.Server.URL, "https:")
	options := s.opts.Engine
	options.Warn = func(message string) { s.log.Warn(g.secrets.Replace(message)) }
	if g.engine, err = engine.Open(ctx, options); err != nil {
		return nil, err
	}
	routes, err := g.routes(ctx)
	if err == nil {
		err = g.preload(ctx, previous)
	}
	if err != nil {
		return nil, errors.Join(err, g.engine.Close())
	}
	g.handler = g.observe(g.surviving(g.refuseOtherSites(routes)))
	g.users.Store(1)
	return g, nil
}

// preload reads the policies and keys, so that a later edit can't reach this generation.
// A fault in them is refused only if there is a sound generation to keep: a server
// that can't audit must still be able to drop a token.
func (s *generation) preload(ctx context.Context, previous *generation) error {
	err := s.engine.Preload(ctx)
	if err == nil || previous != nil && previous.engine.Preload(ctx) == nil {
		return err
	}
	s.log.Warn("audits or publishes will fail until this is mended", "error", s.secrets.Replace(err.Error()))
	return nil
}

// hold keeps the engine open until release. It fails if that is closed already.
func (s *generation) hold() bool {
	for users := s.users.Load(); users > 0; users = s.users.Load() {
		if s.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
	return false
}

func (s *generation) release() {
	if s.users.Add(-1) == 0 {
		_ = s.engine.Close() // What it did is done, whether or not it hangs up well.
	}
}

// using calls use with the current generation, and reports false if the server is closed.
func (s *Server) using(use func(*generation)) bool {
	g := s.current.Load()
	for !g.hold() {
		newer := s.current.Load()
		if newer == g {
			return false
		}
		g = newer
	}
	defer g.release()
	use(g)
	return true
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	if !s.using(func(g *generation) { g.handler.ServeHTTP(w, r) }) {
		s.current.Load().send(w, shuttingDown().reply())
	}
}
