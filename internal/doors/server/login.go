package server

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/expirable"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/guard"
	"github.com/wapgate/wapgate/internal/support/address"
)

const minTokenBytes = 16

// caller is who made a request. The name is the engine's actor.
type caller struct {
	name  string
	agent bool
	proof proof
}

// key is the same for every request of one caller.
func (c caller) key() string { return address.Key(c.name) }

// proof is what a caller logged in with: a token's SHA-256, or an identity and
// who vouched for it. A session lasts only while the config would take that.
type proof struct {
	token                             string
	issuer, clientID, claim, identity string
}

// logins knows callers by token, by OIDC or by a browser's session.
type logins struct {
	// tokens is keyed by SHA-256, so that a look-up's timing says nothing of a token.
	tokens   map[string]caller
	oidc     *provider
	sessions *expirable.LRU[string, session]
	// required stays set once a config has had a login. Removing the last token must not let everybody in.
	required bool
	// local is every caller of a server that has no login.
	local caller
	// secure keeps cookies off plain http.
	secure bool
	// wanted, if set, are the logins of a newer config that could not be served.
	// They let nobody in, but a caller whom they no longer take is refused.
	wanted atomic.Pointer[logins]
}

// newLogins takes over the sessions of previous, which may be nil.
func newLogins(ctx context.Context, cfg *config.Config, log *slog.Logger, previous *logins) (l *logins, err error) {
	if previous == nil {
		previous = &logins{sessions: expirable.NewLRU[string, session](4096, nil, sessionLife)}
	}
	l = &logins{sessions: previous.sessions}
	if l.tokens, err = readTokens(cfg.Server.Tokens); err != nil {
		return nil, err
	}
	if cfg.Server.OIDC != nil {
		if l.oidc, err = newProvider(ctx, cfg, log, previous.oidc); err != nil {
			return nil, err
		}
	}
	l.required = previous.required || l.possible()
	return l, nil
}

func readTokens(tokens map[string]config.Token) (map[string]caller, error) {
	known := map[string]caller{}
	for name, t := range tokens {
		sum := strings.ToLower(t.SHA256)
		if sum == "" {
			text, err := t.Token.Value()
			if err != nil {
				return nil, err
			}
			if text = strings.TrimSpace(text); len(text) < minTokenBytes {
				return nil, fmt.Errorf("server.tokens.%s is under %d characters; make one with `openssl rand -hex 32`", name, minTokenBytes)
			}
			sum = tokenSum(text)
		}
		if other, taken := known[sum]; taken {
			return nil, fmt.Errorf("server.tokens: %s and %s have the same token; give each its own", min(name, other.name), max(name, other.name))
		}
		known[sum] = caller{name, t.Agent, proof{token: sum}}
	}
	return known, nil
}

func tokenSum(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

func (l *logins) possible() bool { return len(l.tokens) > 0 || l.oidc != nil }

func (l *logins) byToken(token string) (caller, bool) {
	token = strings.TrimSpace(token)
	c, ok := l.tokens[tokenSum(token)]
	return c, ok && len(token) >= minTokenBytes
}

// identify says who made the request.
func (l *logins) identify(r *http.Request) (caller, *problem) {
	if !l.required {
		return l.local, nil
	}
	c, p := l.prove(r)
	if wanted := l.wanted.Load(); p == nil && wanted != nil && !wanted.stillTakes(c) {
		return caller{}, unauthorized("this login was removed from the config, or changed")
	}
	return c, p
}

// prove checks a request's token or session. A bad token is never made good by a cookie.
func (l *logins) prove(r *http.Request) (caller, *problem) {
	if r.Header.Get("Authorization") != "" {
		token, ok := guard.BearerToken(r)
		if !ok {
			return caller{}, unauthorized("the Authorization header must read `Bearer TOKEN`")
		}
		if c, ok := l.byToken(token); ok {
			return c, nil
		}
		if l.oidc != nil && strings.Count(token, ".") == 2 {
			// It may be an access token that is made like an ID token, and then UserInfo takes it.
			return l.oidc.identify(r.Context(), token, token, "")
		}
		return caller{}, unauthorized("the token is not one of server.tokens")
	}
	if cookie, err := r.Cookie(sessionCookie); err == nil {
		if found, ok := l.sessions.Get(tokenSum(cookie.Value)); ok && l.stillTakes(found.caller) {
			return found.caller, nil
		}
		return caller{}, unauthorized("the session has ended; log in again")
	}
	return caller{}, unauthorized("log in first: send the header `Authorization: Bearer TOKEN`")
}

// groupRoles returns the roles that a request's token has by its groups.
func (l *logins) groupRoles(r *http.Request) ([]string, error) {
	token, _ := guard.BearerToken(r)
	if _, own := l.byToken(token); own || l.oidc == nil {
		return nil, nil
	}
	return l.oidc.roles(r.Context(), token)
}

// stillTakes reports whether a caller's proof would log the same caller in now.
func (l *logins) stillTakes(c caller) bool {
	if c.proof.token != "" {
		return l.tokens[c.proof.token] == c
	}
	if l.oidc == nil || c.proof != l.oidc.proofOf(c.proof.identity) {
		return false
	}
	now, p := l.oidc.allowed.admit(c.proof.identity)
	return p == nil && now.agent == c.agent && now.key() == c.key()
}

func unauthorized(message string) *problem {
	return &problem{http.StatusUnauthorized, "unauthorized", message}
}
