package server

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"golang.org/x/time/rate"

	"github.com/wapgate/wapgate/internal/present/page"
)

// guard keeps other sites from using a visitor's browser against the server.
func (s *generation) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", page.Policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		switch {
		// A site whose name was pointed at 127.0.0.1 is its own origin, but it sends its own
		// name as the host. With a login, it has neither the token nor the cookie.
		case !s.logins.required && (!isLoopback(hostOf(r.Host)) || r.Header.Get("X-Forwarded-For")+r.Header.Get("Forwarded") != ""):
			s.refuse(w, r, &problem{http.StatusForbidden, "not_local",
				"this server has no login, so it answers only at localhost and not through a proxy; set server.tokens or server.oidc"})
		case origins.Check(r) != nil:
			s.refuse(w, r, &problem{http.StatusForbidden, "cross_site", "another site made this request, so it is refused"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return strings.Trim(address, "[]")
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// admit identifies the caller and holds them to the rate limit. Failed logins
// are counted by address, so that they use up nobody's share.
func (s *generation) admit(r *http.Request) (caller, *problem) {
	c, p := s.logins.identify(r)
	key := "caller " + c.key()
	if p != nil {
		key = addressKey(r)
	}
	noteCaller(r, c)
	if tooFast := s.throttle(key); tooFast != nil {
		return c, tooFast
	}
	return c, p
}

func addressKey(r *http.Request) string { return "address " + hostOf(r.RemoteAddr) }

func (s *generation) throttle(key string) *problem {
	perSecond := s.cfg.Server.Rate
	limiter, ok := s.limiters.Get(key)
	if !ok || limiter.Limit() != rate.Limit(perSecond) {
		limiter = rate.NewLimiter(rate.Limit(perSecond), 2*perSecond)
		s.limiters.Add(key, limiter)
	}
	if limiter.Allow() {
		return nil
	}
	return &problem{http.StatusTooManyRequests, "rate_limited", fmt.Sprintf("over the limit of %d requests a second; slow down", perSecond)}
}

// loggedIn answers for a handler whose caller must be known.
func (s *generation) loggedIn(next func(http.ResponseWriter, *http.Request, caller)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c, p := s.admit(r)
		if p != nil {
			s.send(w, p.reply())
			return
		}
		next(w, r, c)
	}
}

// endpoint answers one route of the API.
type endpoint func(*http.Request, caller) reply

func (s *generation) api(answer endpoint) http.HandlerFunc {
	return s.loggedIn(func(w http.ResponseWriter, r *http.Request, c caller) { s.send(w, answer(r, c)) })
}

// forPeople refuses the action to an agent.
func forPeople(action string, next endpoint) endpoint {
	return func(r *http.Request, c caller) reply {
		if c.agent {
			return notForAgents(action).reply()
		}
		return next(r, c)
	}
}
