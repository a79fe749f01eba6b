package server

import (
	"fmt"
	"net/http"

	"golang.org/x/time/rate"
)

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
