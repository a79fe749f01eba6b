package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/coreos/go-oidc/v3/oidc"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/oauth2"

	"github.com/wapgate/wapgate/internal/config"
)

// provider checks the ID tokens of one OpenID Connect issuer.
type provider struct {
	settings *config.OIDC
	client   *http.Client
	log      *slog.Logger
	issuer   *oidc.Provider
	verifier *oidc.IDTokenVerifier
	oauth    oauth2.Config
	allowed  *allowList
	// answers holds what UserInfo said, by the access token's SHA-256.
	answers *lru.Cache[string, userInfoAnswer]
}

// newProvider keeps what previous, which may be nil, knows of the same issuer,
// so that a reload can take someone's access away while the issuer is down.
func newProvider(ctx context.Context, cfg *config.Config, log *slog.Logger, previous *provider) (*provider, error) {
	o := cfg.Server.OIDC
	secret, err := o.ClientSecret.Value()
	if err != nil {
		return nil, err
	}
	p := &provider{settings: o, client: newProviderClient(log), log: log}
	if p.allowed, err = newAllowList(cfg); err != nil {
		return nil, err
	}
	if previous != nil && previous.settings.Issuer == o.Issuer {
		p.issuer = previous.issuer
	} else if p.issuer, err = oidc.NewProvider(oidc.ClientContext(ctx, p.client), o.Issuer); err != nil {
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
	if lacked, logged := lackedKeys(err); lacked {
		if !logged {
			logOutage(p.log, "jwks_uri", "the answer is not a set of keys")
		}
		return nil, providerDown()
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
		source, err = p.userInfo(ctx, token, accessToken)
		if errors.Is(err, errOutage) {
			return caller{}, providerDown()
		} else if err != nil {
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
