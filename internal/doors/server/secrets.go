package server

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
)

var secretProperty = regexp.MustCompile(`(?i)secret|token$|password|credential|account-key|connection-string|sse\.key|cryption-key|jsonkey|external-id`)

// secretsOf blanks the config's secrets. A catalog's or a driver's error may
// quote one, and a caller has no right to what the operator knows.
func secretsOf(cfg *config.Config) *strings.Replacer {
	var secrets []string
	add := func(secret config.Secret) {
		text, _ := secret.Value() // One that is unset can't leak.
		secrets = append(secrets, text)
	}
	for key, value := range cfg.Catalog {
		if secretProperty.MatchString(key) {
			secrets = append(secrets, value)
		} else if u, err := url.Parse(value); err == nil {
			password, _ := u.User.Password()
			secrets = append(secrets, password)
		}
	}
	for _, token := range cfg.Server.Tokens {
		add(token.Token)
	}
	for _, channel := range cfg.Notify {
		add(channel.URL)
		add(channel.Secret)
	}
	if cfg.Server.OIDC != nil {
		add(cfg.Server.OIDC.ClientSecret)
	}
	// The longest goes first, in case one starts with another.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= 4 {
			pairs = append(pairs, secret, "(secret)")
		}
	}
	return strings.NewReplacer(pairs...)
}
