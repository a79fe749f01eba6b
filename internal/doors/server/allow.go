package server

import (
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/support/address"
)

// allowList says which of a provider's identities may log in, and as whom.
type allowList struct {
	people, agents patterns
	// ties give identities their names in the config. No other identity may take a reserved name.
	ties     []tie
	reserved []string
}

type tie struct{ identity, name string }

func newAllowList(cfg *config.Config) (*allowList, error) {
	o := cfg.Server.OIDC
	a := &allowList{people: newPatterns(o.Allow), agents: newPatterns(o.Agents)}
	a.reserved = slices.Concat(slices.Collect(maps.Keys(cfg.People)), slices.Collect(maps.Keys(cfg.Server.Tokens)), slices.Collect(maps.Keys(o.Names)))
	for _, name := range slices.Sorted(maps.Keys(o.Names)) {
		a.ties = append(a.ties, tie{o.Names[name], name})
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.People)) {
		if person := cfg.People[name]; person.Issuer == o.Issuer {
			a.ties = append(a.ties, tie{person.Identity, name})
		}
	}
	if len(a.ties)+len(o.Allow)+len(o.Agents) == 0 {
		return nil, errors.New("server.oidc lets nobody in: list identities under allow, such as \"*@example.com\"")
	}
	return a, nil
}

// admit gives an identity its name. One that the config doesn't name keeps the provider's spelling.
func (a *allowList) admit(identity string) (caller, *problem) {
	c := caller{name: identity, agent: a.agents.match(identity)}
	same := func(name string) bool { return address.Same(name, identity) }
	switch tied := slices.IndexFunc(a.ties, func(t tie) bool { return same(t.identity) }); {
	case tied >= 0:
		c.name = a.ties[tied].name
	case slices.ContainsFunc(a.reserved, same):
		return caller{}, &problem{http.StatusForbidden, "forbidden", identity + " is a name in the config; tie it to an identity under server.oidc.names"}
	case !c.agent && !a.people.match(identity):
		return caller{}, &problem{http.StatusForbidden, "forbidden", identity + " is not in server.oidc.allow"}
	}
	return c, nil
}

// patterns match identities. In one, * stands for any text.
type patterns struct{ asWritten, inLowerCase *regexp.Regexp }

func newPatterns(list []string) patterns {
	quoted := make([]string, len(list))
	for i, pattern := range list {
		quoted[i] = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`)
	}
	anyOf := `^(?:` + strings.Join(quoted, "|") + `)$`
	return patterns{regexp.MustCompile(anyOf), regexp.MustCompile(address.Lower(anyOf))}
}

func (p patterns) match(identity string) bool {
	if address.Is(identity) {
		return p.inLowerCase.MatchString(address.Lower(identity))
	}
	return p.asWritten.MatchString(identity)
}
