package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// userInfoLife is how long UserInfo's answer for a token is kept. An engine sends many requests with one.
const userInfoLife = time.Minute

// claimSet is what a provider says of a caller.
type claimSet map[string]any

// at finds a claim by a path such as realm_access.roles. A name may hold dots itself, as a URL does.
func (c claimSet) at(path string) any {
	if value := c[path]; value != nil {
		return value
	}
	for i, r := range path {
		if inner, nested := c[path[:i]].(map[string]any); r == '.' && nested {
			if value := claimSet(inner).at(path[i+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

func (c claimSet) text(path string) string {
	text, _ := c.at(path).(string)
	return text
}

// unverified is false for a provider that doesn't say. Some write the flag as text.
func (c claimSet) unverified() bool {
	verified, said := c["email_verified"]
	return said && fmt.Sprint(verified) != "true"
}

// overflowed reports that a claim was left out for its size, as Entra does with groups.
func (c claimSet) overflowed(name string) bool {
	return c.at("_claim_names."+name) != nil || name == "groups" && fmt.Sprint(c["hasgroups"]) == "true"
}

// userInfoAnswer is UserInfo's claims, or why there are none.
type userInfoAnswer struct {
	claims claimSet
	err    error
	at     time.Time
}

// userInfo asks the provider for the claims that a checked token left out.
func (p *provider) userInfo(ctx context.Context, token claimSet, accessToken string) (claimSet, error) {
	key := tokenSum(accessToken)
	answer, kept := p.answers.Get(key)
	if !kept || time.Since(answer.at) > userInfoLife {
		// The answer serves other requests too, so this one's end must not cut it short.
		answer.claims, answer.err = p.askUserInfo(context.WithoutCancel(ctx), accessToken)
		answer.at = time.Now()
		if !errors.Is(answer.err, errOutage) {
			p.answers.Add(key, answer)
		}
	}
	if answer.err != nil {
		return nil, answer.err
	}
	if subject := token.text("sub"); subject == "" || subject != answer.claims.text("sub") {
		return nil, errors.New("the provider's UserInfo is about another subject")
	}
	return answer.claims, nil
}

func (p *provider) askUserInfo(ctx context.Context, accessToken string) (claims claimSet, err error) {
	if p.issuer.UserInfoEndpoint() == "" {
		return nil, errors.New("the provider has no UserInfo")
	}
	info, err := p.issuer.UserInfo(oidc.ClientContext(ctx, p.client), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: accessToken}))
	if errors.Is(err, errOutage) {
		return nil, errOutage
	}
	if err != nil || info.Claims(&claims) != nil {
		// The error quotes the provider's reply, which may quote the token.
		return nil, errors.New("the provider's UserInfo, which takes only access tokens, gave no answer for it")
	}
	return claims, nil
}

// roles returns the roles of the groups that a bearer's token is in.
func (p *provider) roles(ctx context.Context, raw string) ([]string, error) {
	if len(p.settings.Groups) == 0 {
		return nil, nil
	}
	claims, fault := p.verify(ctx, raw, "")
	if fault != nil {
		return nil, fault
	}
	groups, err := p.groups(ctx, claims, raw)
	var roles []string
	for _, group := range groups {
		roles = append(roles, p.settings.Groups[group]...)
	}
	return roles, err
}

func (p *provider) groups(ctx context.Context, claims claimSet, raw string) ([]string, error) {
	name := p.settings.GroupsClaim
	value := claims.at(name)
	if value == nil && claims.overflowed(name) {
		// The token says where to fetch them, but that takes credentials for the whole directory.
		return nil, fmt.Errorf("the provider left the %s claim out, since there are too many; have it send only the groups that are assigned to wapgate", name)
	}
	if value == nil {
		info, err := p.userInfo(ctx, claims, raw)
		if err != nil {
			return nil, fmt.Errorf("the token has no %s claim, and %w", name, err)
		}
		if value = info.at(name); value == nil {
			return nil, fmt.Errorf("neither the token nor the provider's UserInfo has a %s claim", name)
		}
	}
	items, listed := value.([]any)
	if !listed {
		items = []any{value}
	}
	groups := make([]string, len(items))
	for i, item := range items {
		group, named := item.(string)
		if !named {
			return nil, fmt.Errorf("the %s claim is neither a name nor a list of names; check server.oidc.groups_claim", name)
		}
		groups[i] = group
	}
	return groups, nil
}
