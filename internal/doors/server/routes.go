package server

import (
	"context"
	_ "embed"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/mcp"
	"github.com/wapgate/wapgate/internal/present/page"
)

//go:embed openapi.yaml
var openAPI []byte

func (s *generation) routes(ctx context.Context) (http.Handler, error) {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for pattern, handler := range map[string]http.HandlerFunc{
		"POST /v1/hooks/pre-merge":     s.api(s.preMerge),
		"POST /v1/audits":              s.api(withBody(s.audit)),
		"GET /v1/diff":                 s.api(s.diff),
		"GET /v1/jobs/{id}":            s.api(s.poll),
		"GET /v1/inbox":                s.api(s.inbox),
		"GET /v1/branches":             s.api(s.branches),
		"POST /v1/branches":            s.api(withBody(s.createBranch)),
		"POST /v1/receipts":            s.api(withBody(s.receipt)),
		"POST /v1/approvals/prepare":   s.api(forPeople("approve", withBody(s.prepareApproval))),
		"POST /v1/approvals":           s.api(forPeople("approve", withBody(s.approve))),
		"POST /v1/publish":             s.api(withBody(s.publish)),
		"POST /v1/rollback":            s.api(forPeople("roll back", withBody(s.rollback))),
		"GET /v1/ledger":               s.api(s.blocks),
		"GET /v1/ledger/refused":       s.api(s.refused),
		"GET /v1/kpis":                 s.api(s.kpis),
		"GET /v1/blocks/{number}":      s.api(s.block),
		"GET /v1/blocks/{number}/undo": s.api(s.undoPlan),
		"POST /mcp":                    s.loggedIn(s.mcp),
		"GET /metrics":                 s.loggedIn(func(w http.ResponseWriter, r *http.Request, _ caller) { s.metrics.handler.ServeHTTP(w, r) }),

		"GET /{$}":                   s.page(s.inboxPage),
		"GET /publishing":            s.page(s.publishingPage),
		"GET /review":                s.page(s.reviewPage),
		"GET /changes":               s.page(s.changesPage),
		"GET /changes.csv":           s.page(s.downloadChanges),
		"GET /ledger":                s.page(s.ledgerPage),
		"GET /ledger/refused":        s.page(s.refusedPage),
		"GET /kpis":                  s.page(s.kpisPage),
		"GET /blocks/{number}":       s.page(s.blockPage),
		"GET /blocks/{number}/undo":  s.page(s.undoPage),
		"POST /blocks/{number}/undo": s.page(s.startUndo),
		"GET /login":                 s.page(func(v visit) { http.Redirect(v.w, v.r, "/", http.StatusSeeOther) }),
		"POST /login":                s.logInByToken,
		"GET /login/oidc":            s.logInByOIDC,
		"GET " + callbackPath:        s.oidcCallback,
		"POST /logout":               s.logOut,

		"GET /healthz":       s.health,
		"GET /assets/{file}": http.FileServerFS(page.Assets).ServeHTTP,
		"GET /openapi.yaml":  func(w http.ResponseWriter, _ *http.Request) { write(w, http.StatusOK, "application/yaml", openAPI) },
	} {
		mux.Handle(pattern, bounded(handler))
		method, path, _ := strings.Cut(pattern, " ")
		methods[path] = append(methods[path], method)
	}
	// The mux's own 404 and 405 are plain text.
	for path, allowed := range methods {
		mux.Handle(path, bounded(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			s.refuse(w, r, &problem{http.StatusMethodNotAllowed, "method_not_allowed", "use " + strings.Join(allowed, " or ") + " at this address"})
		}))
	}
	mux.Handle("/", bounded(func(w http.ResponseWriter, r *http.Request) {
		s.refuse(w, r, &problem{http.StatusNotFound, "not_found", "nothing is at this address. For programs, /openapi.yaml lists the API"})
	}))

	catalog, err := s.engine.GuardedCatalog(ctx, engine.GuardOptions{
		Login: s.catalogLogin, Roles: s.logins.groupRoles, Admit: s.heavy.hold, Timeout: time.Duration(s.fixed.Timeout),
	})
	if err != nil {
		return nil, err
	}
	mux.Handle("/iceberg/", catalog)
	return mux, nil
}

func (s *generation) health(w http.ResponseWriter, _ *http.Request) {
	if s.heavy.draining() {
		s.send(w, shuttingDown().reply())
		return
	}
	s.send(w, reply{http.StatusOK, map[string]string{"status": "ok"}})
}

// catalogLogin names the caller of the guarded catalog. A commit there can
// publish, so it is for neither agents nor a browser's session.
func (s *generation) catalogLogin(r *http.Request) (string, error) {
	if !s.logins.required {
		// The catalog lets a name stand for its roles, and --as is only a claim.
		return "", nil
	}
	if r.Header.Get("Authorization") == "" {
		return "", errors.New("log in first: set the catalog's `token` to one of server.tokens")
	}
	c, p := s.logins.identify(r)
	noteCaller(r, c)
	if p == nil && c.agent {
		p = notForAgents("use the guarded catalog")
	}
	if p != nil {
		return "", p
	}
	return c.name, nil
}

func (s *generation) mcp(w http.ResponseWriter, r *http.Request, c caller) {
	mcp.Handler(s.engine.As(c.name), mcp.Options{
		Version: s.opts.Version, Underscores: s.opts.MCPUnderscores,
		Run: func(ctx context.Context, call func(context.Context) error) error {
			// The SDK's goroutine can outlive the request.
			if !s.hold() {
				return context.Canceled
			}
			defer s.release()
			defer s.cardQueued.ring()
			answer := s.heavy.do(ctx, func(ctx context.Context) reply { return outcome(ctx, http.StatusOK, nil, call(ctx)) })
			if p, failed := answer.body.(*problem); failed {
				return errors.New(s.secrets.Replace(p.message))
			}
			return nil
		},
	}).ServeHTTP(w, r)
}
