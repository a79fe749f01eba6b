package server

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

const (
	callbackPath = "/login/callback"
	// Each login that a browser has begun has its own cookie, named flowCookie and then its state.
	flowCookie = "wapgate_login_"
	flowLife   = 10 * time.Minute
	// maxFlows keeps a browser's cookies within the limit on headers.
	maxFlows = 6
)

// forBrowsers reports whether the provider can send a browser back, which needs server.url.
func (p *provider) forBrowsers() bool { return p != nil && p.oauth.RedirectURL != callbackPath }

// isDown asks before a browser is sent there, since that would show only its own error page.
func (p *provider) isDown(ctx context.Context) bool {
	_, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.settings.Issuer)
	return errors.Is(err, errOutage)
}

// beginOIDC starts the authorization-code flow. What the callback must check
// waits in the browser's own cookie, so a stranger's callback logs nobody in.
func (l *logins) beginOIDC(w http.ResponseWriter, r *http.Request, next string) (location string) {
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	flow := url.Values{"nonce": {nonce}, "verifier": {verifier}, "next": {next}}
	l.setCookie(w, flowCookie+state, flow.Encode(), flowLife)
	l.dropFlows(w, r, maxFlows-1)
	return l.oidc.oauth.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier))
}

// dropFlows ends all but the newest logins that a browser has begun. A browser sends its oldest cookies first.
func (l *logins) dropFlows(w http.ResponseWriter, r *http.Request, keep int) {
	flows := slices.DeleteFunc(r.Cookies(), func(c *http.Cookie) bool { return !strings.HasPrefix(c.Name, flowCookie) })
	for _, flow := range flows[:max(len(flows)-keep, 0)] {
		l.dropCookie(w, flow.Name)
	}
}

// finishOIDC also returns the page to go on to after a failure, so that another try leads there.
func (l *logins) finishOIDC(w http.ResponseWriter, r *http.Request) (c caller, next string, p *problem) {
	var flow url.Values
	if cookie, err := r.Cookie(flowCookie + r.URL.Query().Get("state")); err == nil {
		flow, _ = url.ParseQuery(cookie.Value) // A garbled cookie has no nonce, and is refused below.
		l.dropCookie(w, cookie.Name)
	}
	if flow.Get("nonce") == "" {
		return c, "", unauthorized("this login didn't start in this browser, or took too long; try again")
	}
	c, p = l.oidc.redeem(r.Context(), r.URL.Query(), flow)
	return c, flow.Get("next"), p
}

// redeem says whom the provider's answer logs in.
func (p *provider) redeem(ctx context.Context, answer, flow url.Values) (caller, *problem) {
	if fault := answer.Get("error"); fault == "server_error" || fault == "temporarily_unavailable" {
		logOutage(p.log, p.oauth.Endpoint.AuthURL, fault)
		return caller{}, providerDown()
	}
	if answer.Has("error") {
		return caller{}, unauthorized("the provider refused the login")
	}
	token, err := p.oauth.Exchange(oidc.ClientContext(ctx, p.client), answer.Get("code"), oauth2.VerifierOption(flow.Get("verifier")))
	if errors.Is(err, errOutage) {
		return caller{}, providerDown()
	} else if err != nil {
		// The error quotes the provider's reply, which may quote the request.
		return caller{}, unauthorized("the provider didn't accept the login's code; check server.oidc.client_id and client_secret")
	}
	raw, _ := token.Extra("id_token").(string)
	return p.identify(ctx, raw, token.AccessToken, flow.Get("nonce"))
}
