package server

import (
	"net/http"
	"net/url"

	"github.com/wapgate/wapgate/internal/present/page"
	"github.com/wapgate/wapgate/internal/present/view"
)

func (s *generation) showLogin(w http.ResponseWriter, status int, next, fault string) {
	login := page.Login{Token: len(s.logins.tokens) > 0, OIDC: s.logins.oidc.forBrowsers(), Next: ownPage(next), Fault: fault}
	if s.logins.required && !s.logins.possible() {
		login.Fault = "The config has no login any more. Set server.tokens or server.oidc."
	} else if s.logins.required && !login.Token && !login.OIDC {
		login.Fault = "Set server.url, so that the login provider can send a browser back here."
	}
	s.show(w, status, page.Frame{}.Login(login))
}

// ownPage rebuilds an address to go to after a login, so that it can only be one of this server's pages.
func ownPage(next string) string {
	u, err := url.Parse(next)
	switch {
	case err != nil:
	case u.Path == "/review":
		return view.ReviewPath(u.Query().Get("branch"))
	case u.Path == "/ledger":
		return u.Path
	}
	return "/"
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
	location := "/"
	if s.logins.oidc.forBrowsers() {
		location = s.logins.beginOIDC(w, ownPage(r.URL.Query().Get("next")))
	}
	http.Redirect(w, r, location, http.StatusSeeOther)
}

func (s *generation) oidcCallback(w http.ResponseWriter, r *http.Request) {
	if !s.logins.oidc.forBrowsers() {
		http.Redirect(w, r, "/", http.StatusSeeOther)
	} else if p := s.throttle(addressKey(r)); p != nil {
		s.showLogin(w, p.status, "", p.message)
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
		s.showLogin(w, p.status, next, p.message)
		return
	}
	noteCaller(r, c)
	s.logins.startSession(w, c)
	http.Redirect(w, r, ownPage(next), http.StatusSeeOther)
}

func (s *generation) logOut(w http.ResponseWriter, r *http.Request) {
	s.logins.endSession(w, r)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}
