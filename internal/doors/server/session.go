package server

import (
	"crypto/rand"
	"net/http"
	"time"
)

const (
	sessionCookie = "wapgate_session"
	// browserCookie proves nothing. It ties together the sessions that one browser's tabs
	// began, of which the browser keeps only the last, so that logging out ends them all.
	browserCookie = "wapgate_browser"
	sessionLife   = 8 * time.Hour
	browserLife   = 30 * 24 * time.Hour
)

// session is a login in a browser.
type session struct {
	caller
	// browser is the SHA-256 of its browserCookie.
	browser string
}

// markBrowser gives a browser its mark, or renews it, and returns the mark's SHA-256.
func (l *logins) markBrowser(w http.ResponseWriter, r *http.Request) string {
	mark := rand.Text()
	if cookie, err := r.Cookie(browserCookie); err == nil && len(cookie.Value) == len(mark) {
		mark = cookie.Value
	}
	l.setCookie(w, browserCookie, mark, browserLife)
	return tokenSum(mark)
}

func (l *logins) startSession(w http.ResponseWriter, r *http.Request, c caller) {
	id := rand.Text()
	l.setCookie(w, sessionCookie, id, sessionLife)
	l.sessions.Add(tokenSum(id), session{c, l.markBrowser(w, r)})
}

// endSessions ends all of a browser's sessions, and the logins that it has begun.
func (l *logins) endSessions(w http.ResponseWriter, r *http.Request) {
	if cookie, err := r.Cookie(sessionCookie); err == nil {
		l.sessions.Remove(tokenSum(cookie.Value))
	}
	if cookie, err := r.Cookie(browserCookie); err == nil {
		browser := tokenSum(cookie.Value)
		l.removeSessions(func(s session) bool { return s.browser == browser })
	}
	l.dropCookie(w, sessionCookie)
	l.dropFlows(w, r, 0)
}

// endLapsedSessions keeps a session from coming back to life with a later config.
func (l *logins) endLapsedSessions() {
	l.removeSessions(func(s session) bool { return !l.stillTakes(s.caller) })
}

func (l *logins) removeSessions(ended func(session) bool) {
	for _, id := range l.sessions.Keys() {
		if s, ok := l.sessions.Peek(id); ok && ended(s) {
			l.sessions.Remove(id)
		}
	}
}

// setCookie uses Lax, so that a link in a chat card finds its reader logged in.
func (l *logins) setCookie(w http.ResponseWriter, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: l.secure, SameSite: http.SameSiteLaxMode})
}

func (l *logins) dropCookie(w http.ResponseWriter, name string) {
	l.setCookie(w, name, "", -time.Second)
}
