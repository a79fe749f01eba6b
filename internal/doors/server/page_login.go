package server

import (
	"net/http"
	"net/url"
	"regexp"

	"github.com/wapgate/wapgate/internal/present/page"
)

// askToLogIn shows the login in place of a page. After a form, the login leads back to the form's page.
func (s *generation) askToLogIn(w http.ResponseWriter, r *http.Request) {
	next, fault := r.URL.RequestURI(), ""
	if r.Method == http.MethodPost {
		next, fault = r.Referer(), "Your session has ended, so nothing was done. Log in, and try again."
	} else if _, err := r.Cookie(sessionCookie); err == nil {
		fault = "Your session has ended. Log in to go back to where you were."
	}
	s.showLogin(w, r, http.StatusUnauthorized, next, fault)
}

func (s *generation) showLogin(w http.ResponseWriter, r *http.Request, status int, next, fault string) {
	login := page.Login{Token: len(s.logins.tokens) > 0, OIDC: s.logins.oidc.forBrowsers(), Next: ownPage(next), Fault: fault}
	if s.logins.required && !s.logins.possible() {
		login.Fault = "The config has no login any more. Set server.tokens or server.oidc."
	} else if s.logins.required && !login.Token && !login.OIDC {
		login.Fault = "Set server.url, so that the login provider can send a browser back here."
	}
	s.logins.markBrowser(w, r)
	s.show(w, status, page.Frame{}.Login(login))
}

// maxNextBytes lets the address fit in a cookie, where it is escaped once more.
const maxNextBytes = 2000

var pagePath = regexp.MustCompile(`^(/[a-z0-9]+)+(\.csv)?$`)

// ownPage rebuilds an address to go to after a login, so that it can only be on this server.
func ownPage(next string) string {
	u, err := url.Parse(next)
	if err != nil {
		return "/"
	}
	own := url.URL{Path: "/", RawQuery: u.Query().Encode()}
	if pagePath.MatchString(u.Path) {
		own.Path = u.Path
	}
	if len(own.String()) > maxNextBytes {
		return "/"
	}
	return own.String()
}

func (s *generation) logInByToken(w http.ResponseWriter, r *http.Request) {
	p := s.throttle(addressKey(r))
	c, known := s.logins.byToken(r.PostFormValue("token"))
	if p == nil && !known {
		p = unauthorized("That token is not known here.")
	}
	s.finishLogin(w, r, c, r.PostFormValue("next"), p)
}

func (s *generation) logInByOIDC(w http.ResponseWriter, r *http.Request) {
	if !s.logins.oidc.forBrowsers() {
		http.Redirect(w, r, "/", http.StatusSeeOther)
		return
	}
	next := ownPage(r.URL.Query().Get("next"))
	p := s.throttle(addressKey(r))
	if p == nil && s.logins.oidc.isDown(r.Context()) {
		p = providerDown()
	}
	if p != nil {
		s.showLogin(w, r, p.status, next, p.message)
		return
	}
	http.Redirect(w, r, s.logins.beginOIDC(w, r, next), http.StatusSeeOther)
}

func (s *generation) oidcCallback(w http.ResponseWriter, r *http.Request) {
	if !s.logins.oidc.forBrowsers() {
		http.Redirect(w, r, "/", http.StatusSeeOther)
	} else if p := s.throttle(addressKey(r)); p != nil {
		s.showLogin(w, r, p.status, "", p.message)
	} else {
		c, next, p := s.logins.finishOIDC(w, r)
		s.finishLogin(w, r, c, next, p)
	}
}

func (s *generation) finishLogin(w http.ResponseWriter, r *http.Request, c caller, next string, p *problem) {
	if p == nil && c.agent {
		p = notForAgents("log in to the page")
	}
	if p != nil {
		s.showLogin(w, r, p.status, next, p.message)
		return
	}
	noteCaller(r, c)
	s.logins.startSession(w, r, c)
	http.Redirect(w, r, ownPage(next), http.StatusSeeOther)
}

func (s *generation) logOut(w http.ResponseWriter, r *http.Request) {
	s.logins.endSessions(w, r)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}
