package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/oauth2"

	"github.com/wapgate/wapgate/internal/config"
)

const (
	flowCookie   = "wapgate_login"
	callbackPath = "/login/callback"
)

var providerClient = &http.Client{Timeout: 15 * time.Second}

// provider checks the ID tokens of one OpenID Connect issuer.
type provider struct {
	settings *config.OIDC
	issuer   *oidc.Provider
	verifier *oidc.IDTokenVerifier
	oauth    oauth2.Config
	allowed  *allowList
	// answers holds what UserInfo said, by the access token's SHA-256.
	answers *lru.Cache[string, userInfoAnswer]
}

// newProvider keeps what previous, which may be nil, knows of the same issuer,
// so that a reload can take someone's access away while the issuer is down.
func newProvider(ctx context.Context, cfg *config.Config, previous *provider) (*provider, error) {
	o := cfg.Server.OIDC
	secret, err := o.ClientSecret.Value()
	if err != nil {
		return nil, err
	}
	p := &provider{settings: o}
	if p.allowed, err = newAllowList(cfg); err != nil {
		return nil, err
	}
	if previous != nil && previous.settings.Issuer == o.Issuer {
		p.issuer = previous.issuer
	} else if p.issuer, err = oidc.NewProvider(oidc.ClientContext(ctx, providerClient), o.Issuer); err != nil {
		return nil, fmt.Errorf("server.oidc.issuer: reading the provider's settings: %w", err)
	}
	p.verifier = p.issuer.Verifier(&oidc.Config{ClientID: o.ClientID})
	p.oauth = oauth2.Config{ClientID: o.ClientID, ClientSecret: secret, Endpoint: p.issuer.Endpoint(),
		RedirectURL: cfg.Server.URL + callbackPath, Scopes: []string{oidc.ScopeOpenID, "email", "profile"}}
	p.answers, err = lru.New[string, userInfoAnswer](1024)
	return p, err
}

// verify checks an ID token. nonce is empty for a token that came as a bearer's.
func (p *provider) verify(ctx context.Context, raw, nonce string) (claimSet, *problem) {
	token, err := p.verifier.Verify(ctx, raw)
	if errors.As(err, new(*oidc.TokenExpiredError)) {
		return nil, unauthorized("the ID token has expired")
	}
	var claims claimSet
	if err != nil || token.Claims(&claims) != nil || nonce != "" && token.Nonce != nonce {
		return nil, unauthorized("the ID token is not valid: check its issuer, audience and signature against server.oidc")
	}
	return claims, nil
}

// identify says whose ID token this is. If the token doesn't, UserInfo is asked with the access token.
func (p *provider) identify(ctx context.Context, raw, accessToken, nonce string) (caller, *problem) {
	token, fault := p.verify(ctx, raw, nonce)
	if fault != nil {
		return caller{}, fault
	}
	name, source := p.settings.Claim, token
	if token.text(name) == "" {
		var err error
		if source, err = p.userInfo(ctx, token, accessToken); err != nil {
			return caller{}, unauthorized(fmt.Sprintf("the ID token has no %s claim, and %v; set server.oidc.claim", name, err))
		}
	}
	identity := source.text(name)
	if identity == "" {
		return caller{}, unauthorized(fmt.Sprintf("the ID token has no %s claim, nor has the provider's UserInfo; set server.oidc.claim", name))
	}
	if name == "email" && (token.unverified() || source.unverified()) {
		return caller{}, unauthorized("the provider has not verified the e-mail address")
	}
	c, fault := p.allowed.admit(identity)
	c.proof = p.proofOf(identity)
	return c, fault
}

func (p *provider) proofOf(identity string) proof {
	return proof{issuer: p.settings.Issuer, clientID: p.settings.ClientID, claim: p.settings.Claim, identity: identity}
}

// forBrowsers reports whether the provider can send a browser back, which needs server.url.
func (p *provider) forBrowsers() bool { return p != nil && p.oauth.RedirectURL != callbackPath }

// beginOIDC starts the authorization-code flow. What the callback must check
// waits in the browser's own cookie, so a stranger's callback logs nobody in.
func (l *logins) beginOIDC(w http.ResponseWriter, next string) (location string) {
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	flow := url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}, "next": {next}}
	l.setCookie(w, flowCookie, flow.Encode(), 10*time.Minute)
	return l.oidc.oauth.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier))
}

func (l *logins) finishOIDC(w http.ResponseWriter, r *http.Request) (c caller, next string, p *problem) {
	var flow url.Values
	if cookie, err := r.Cookie(flowCookie); err == nil {
		flow, _ = url.ParseQuery(cookie.Value) // A garbled cookie has no state, and is refused below.
	}
	l.setCookie(w, flowCookie, "", -time.Second)
	query := r.URL.Query()
	if flow.Get("state") == "" || flow.Get("nonce") == "" || flow.Get("state") != query.Get("state") {
		return c, "", unauthorized("this login didn't start in this browser, or took too long; try again")
	}
	if query.Has("error") {
		return c, "", unauthorized("the provider refused the login")
	}
	token, err := l.oidc.oauth.Exchange(oidc.ClientContext(r.Context(), providerClient), query.Get("code"), oauth2.VerifierOption(flow.Get("verifier")))
	if err != nil {
		// The error quotes the provider's reply, which may quote the request.
		return c, "", unauthorized("the provider didn't accept the login's code; check server.oidc.client_id and client_secret")
	}
	raw, _ := token.Extra("id_token").(string)
	c, p = l.oidc.identify(r.Context(), raw, token.AccessToken, flow.Get("nonce"))
	return c, flow.Get("next"), p
}
