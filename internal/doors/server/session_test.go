package server

import (
	"net/url"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// begin starts a login in a tab. The function that it returns finishes it, with the browser's cookies.
func (i *issuer) begin(r *rig, next string) (cookies string, finish func(cookies string) answer) {
	r.t.Helper()
	begun := r.expect(r.call("", "GET /login/oidc?next="+url.QueryEscape(next), ""), 303)
	to, err := url.Parse(begun.header.Get("Location"))
	must(r.t, err)
	return begun.cookies(), func(cookies string) answer {
		return r.call("", "GET /login/callback?"+i.consent(to.Query()), "", "Cookie", cookies)
	}
}

// consent readies the token endpoint for a login, and returns the query with which the browser comes back.
func (i *issuer) consent(asked url.Values) string {
	if i.failing.Load() != "/token" {
		i.challenge <- asked.Get("code_challenge")
		i.idToken <- i.token(claims{"nonce": asked.Get("nonce")})
	}
	return "code=c&state=" + asked.Get("state")
}

func TestLoginsInTwoTabsBothWorkAndLoggingOutEndsBoth(t *testing.T) {
	i := newIssuer(t)
	r := newRig(t, i.config())
	browser := r.expect(r.call("", "GET /ledger", ""), 401).cookies()
	firstFlow, finishFirst := i.begin(r, "/ledger?table=sales.orders")
	secondFlow, finishSecond := i.begin(r, "/blocks/1")
	// Neither tab's callback has the other's session yet.
	jar := strings.Join([]string{browser, firstFlow, secondFlow}, "; ")
	first, second := r.expect(finishFirst(jar), 303), r.expect(finishSecond(jar), 303)
	if a, b := first.header.Get("Location"), second.header.Get("Location"); a != "/ledger?table=sales.orders" || b != "/blocks/1" {
		t.Errorf("the tabs go on to %s and %s", a, b)
	}
	phone := i.logIn(r, claims{})
	for _, cookies := range []string{first.cookies(), second.cookies(), phone} {
		r.expect(r.call("", "GET /v1/branches", "", "Cookie", cookies), 200)
	}

	r.expect(r.call("", "POST /logout", "", "Cookie", second.cookies()), 303)
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", first.cookies()), 401)
	r.expect(r.call("", "GET /ledger?before=3", "", "Cookie", second.cookies()), 401, "session has ended", "next=%2fledger%3fbefore%3d3")
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", phone), 200)
}

func TestABrowserKeepsOnlyItsNewestUnfinishedLogins(t *testing.T) {
	i := newIssuer(t)
	r := newRig(t, i.config())
	var jar []string
	for range maxFlows {
		cookie, _ := i.begin(r, "/")
		jar = append(jar, cookie)
	}
	oldest, _, _ := strings.Cut(jar[0], "=")
	set := strings.Split(r.call("", "GET /login/oidc", "", "Cookie", strings.Join(jar, "; ")).cookies(), "; ")
	if len(set) != 2 || set[1] != oldest+"=" {
		t.Errorf("got the cookies %q, want a new one and the end of %s", set, oldest)
	}
}

func TestAProvidersOutageIsNamedAndLogged(t *testing.T) {
	const down = "login provider is down"
	backThere := func(i *issuer, r *rig) answer {
		cookies, finish := i.begin(r, "/ledger")
		return r.expect(finish(cookies), 503, "next=%2fledger")
	}
	for logged, try := range map[string]func(*issuer, *rig) answer{
		"/token":                            backThere,
		"/keys":                             backThere,
		"/.well-known/openid-configuration": func(_ *issuer, r *rig) answer { return r.call("", "GET /login/oidc", "") },
		"/userinfo": func(i *issuer, r *rig) answer {
			token := i.token(claims{"email": nil})
			i.userInfo.Store(token, claims{"sub": "1", "email": "analyst@example.com"})
			during := r.expect(r.bearing(token, "GET /v1/branches", ""), 503, "provider_down")
			i.failing.Store("")
			r.expect(r.bearing(token, "GET /v1/branches", ""), 200)
			return during
		},
		"connection refused": func(i *issuer, r *rig) answer {
			i.server.Close()
			return r.bearing(i.token(nil), "GET /v1/branches", "")
		},
		"temporarily_unavailable": func(i *issuer, r *rig) answer {
			cookie, _ := i.begin(r, "/")
			name, _, _ := strings.Cut(cookie, "=")
			return r.call("", "GET /login/callback?error=temporarily_unavailable&state="+strings.TrimPrefix(name, flowCookie), "", "Cookie", cookie)
		},
	} {
		t.Run(logged, func(t *testing.T) {
			i := newIssuer(t)
			r := newRig(t, i.config())
			i.failing.Store(logged)
			r.expect(try(i, r), 503, down)
			if log := r.log.String(); !strings.Contains(log, down) || !strings.Contains(log, logged) {
				t.Errorf("the log is %s", log)
			}
		})
	}
}

func TestABrowserGetsAPageWhereAProgramGetsJSON(t *testing.T) {
	r := newRig(t, "")
	for route, want := range map[string]struct {
		status     int
		page, code string
	}{
		"GET /nowhere": {404, "There is no such page", "not_found"},
		"GET /logout":  {405, "use POST", "method_not_allowed"},
	} {
		r.expect(r.call("", route, "", "Accept", "text/html,*/*"), want.status, "<h1>", want.page, "Go to the inbox")
		r.expect(r.call("", route, ""), want.status, `"code":"`+want.code)
	}
}

func TestSlowInChromiumSessionsEndAndBeginAgain(t *testing.T) {
	testenv.Slow(t)
	i := newIssuer(t)
	shop := servetest.NewShop(t, servetest.Logins)
	host := servetest.NewHost(t, shop.Path)
	host.Serve()
	r := &rig{Shop: shop, t: t, url: host.URL}
	r.edit("server:\n", strings.Replace(i.config(), "https://gate.example.com", host.URL, 1))
	eventually(t, "the server has reloaded", func() bool { return r.metric(reloadsOK) > 0 })
	host.Env = append(host.Env, "PROVIDER="+i.url, "BRANCH="+good)
	browse(t, host, "sessions")
}
