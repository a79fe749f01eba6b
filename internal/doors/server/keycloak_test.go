package server

import (
	"html"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/oauth2"

	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// keycloak is a real one, with the realm of testdata/realm.json. A user's password is their name.
type keycloak struct {
	*rig
}

const keycloakSecret = "the-secret-of-the-client"

func newKeycloak(t *testing.T, gate string) keycloak {
	k := keycloak{&rig{t: t, url: testenv.Keycloak(t)}}
	realm, err := os.ReadFile("testdata/realm.json")
	must(t, err)
	admin := k.tokens("master", "admin-cli", "", testenv.KeycloakAdmin).AccessToken
	k.expect(k.bearing(admin, "POST /admin/realms", strings.Replace(string(realm), "CALLBACK", gate+callbackPath, 1)), 201)
	return k
}

func (k keycloak) tokens(realm, client, secret, user string) *oauth2.Token {
	k.t.Helper()
	endpoint := oauth2.Endpoint{TokenURL: k.url + "/realms/" + realm + "/protocol/openid-connect/token", AuthStyle: oauth2.AuthStyleInParams}
	settings := oauth2.Config{ClientID: client, ClientSecret: secret, Endpoint: endpoint, Scopes: []string{"openid"}}
	token, err := settings.PasswordCredentialsToken(k.t.Context(), user, user)
	must(k.t, err)
	return token
}

// browse does what a browser does, from the gate's link through Keycloak's form, and returns the callback's answer.
func (k keycloak) browse(gate *rig, user string) answer {
	k.t.Helper()
	begun := gate.expect(gate.call("", "GET /login/oidc?next=/ledger", ""), 303)
	form := k.expect(k.call("", "GET "+strings.TrimPrefix(begun.header.Get("Location"), k.url), ""), 200, "password")
	action := html.UnescapeString(regexp.MustCompile(`action="([^"]+)"`).FindStringSubmatch(form.text)[1])
	filled := url.Values{"username": {user}, "password": {user}}.Encode()
	back := k.expect(k.call("", "POST "+strings.TrimPrefix(action, k.url), filled,
		"Content-Type", "application/x-www-form-urlencoded", "Cookie", form.cookies()), 302)
	return gate.call("", "GET "+strings.TrimPrefix(back.header.Get("Location"), gate.url), "", "Cookie", begun.cookies())
}

// cookies is the header with which a browser returns those that an answer set.
func (a answer) cookies() string {
	var pairs []string
	for _, cookie := range (&http.Response{Header: a.header}).Cookies() {
		pairs = append(pairs, cookie.Name+"="+cookie.Value)
	}
	return strings.Join(pairs, "; ")
}

func TestSlowKeycloakLogsPeopleInAndGivesThemRoles(t *testing.T) {
	testenv.Slow(t)
	shop := servetest.NewShop(t, servetest.Logins)
	host := servetest.NewHost(t, shop.Path)
	process := host.Serve()
	r := &rig{Shop: shop, t: t, url: host.URL}
	k := newKeycloak(t, host.URL)
	reloaded := func(cause func()) {
		t.Helper()
		before := r.metric(reloadsOK)
		cause()
		eventually(t, "the server has reloaded", func() bool { return r.metric(reloadsOK) > before })
	}
	reloaded(func() { must(t, process.Signal(syscall.SIGHUP)) })
	reloaded(func() {
		r.edit("server:\n", `server:
  url: `+host.URL+`
  oidc:
    issuer: `+k.url+`/realms/company
    client_id: wapgate
    client_secret: `+keycloakSecret+`
    allow: [Controller@Example.com, Analyst@Example.com, Intern@Example.com]
    groups: {/finance-team: [finance], ledger-keeper: [finance]}
`)
	})

	// No token of this realm has the address or the groups: only UserInfo does.
	session := r.expect(k.browse(r, "analyst"), 303).cookies()
	r.expect(r.call("", "GET /ledger", "", "Cookie", session), 200, "analyst@example.com")
	r.expect(k.browse(r, "intern"), 401, "not verified")
	analyst, controller := k.tokens("company", "wapgate", keycloakSecret, "analyst"), k.tokens("company", "wapgate", keycloakSecret, "controller")
	r.expect(r.bearing(controller.Extra("id_token").(string), "GET /v1/branches", ""), 401, "no email claim", "access tokens")
	r.expect(r.asOwner(analyst.AccessToken), 403, "analyst@example.com does not hold that role")
	r.expect(r.asOwner(controller.AccessToken), 200)

	reloaded(func() { r.edit("    groups: {", "    groups_claim: realm_access.roles\n    groups: {") })
	r.expect(r.asOwner(analyst.AccessToken), 403, "does not hold that role")
	r.expect(r.asOwner(controller.AccessToken), 200)
	r.expect(r.call("", "GET /ledger", "", "Cookie", session), 200)

	reloaded(func() { r.edit(" Analyst@Example.com,", "") })
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", session), 401, "session has ended")
	r.expect(r.bearing(analyst.AccessToken, "GET /v1/branches", ""), 403, "not in server.oidc.allow")
}
