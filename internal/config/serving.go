package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Serving holds the keys of the server and of notifications. They are
// connection settings, so no digest covers them.
type Serving struct {
	Server Server             `yaml:"server"`
	Notify map[string]Channel `yaml:"notify"`
}

// Server configures `wapgate serve`.
type Server struct {
	Listen string `yaml:"listen"`
	// URL is where people reach the server. Cards link to it.
	URL     string           `yaml:"url"`
	TLSCert string           `yaml:"tls_cert" config:"path"`
	TLSKey  string           `yaml:"tls_key" config:"path"`
	Tokens  map[string]Token `yaml:"tokens"`
	OIDC    *OIDC            `yaml:"oidc"`
	// Workers audits and publishes run at once, and Queue more may wait.
	Workers int `yaml:"workers"`
	Queue   int `yaml:"queue"`
	// Rate is the number of requests a second that one caller may sustain.
	Rate int `yaml:"rate"`
	// Timeout bounds one audit or publish.
	Timeout Duration `yaml:"timeout"`
}

// Token is a login. It is given as the token itself or as its SHA-256.
type Token struct {
	Token  Secret `yaml:"token"`
	SHA256 string `yaml:"sha256"`
	// Agent holds the caller to an agent's rules at every endpoint.
	Agent bool `yaml:"agent"`
}

// OIDC lets people and workloads log in through an OpenID Connect provider.
type OIDC struct {
	Issuer       string `yaml:"issuer" config:"required"`
	ClientID     string `yaml:"client_id" config:"required"`
	ClientSecret Secret `yaml:"client_secret"`
	// Claim holds the caller's identity.
	Claim string `yaml:"claim" config:"default=email"`
	// Allow and Agents list identities, in which `*` matches any text.
	Allow  []string `yaml:"allow"`
	Agents []string `yaml:"agents"`
	// Names gives the identity behind a name that leases and `people` use.
	Names map[string]string `yaml:"names"`
	// Groups gives roles to the logins whose GroupsClaim holds a group. They make nobody a signer.
	Groups      map[string][]string `yaml:"groups"`
	GroupsClaim string              `yaml:"groups_claim" config:"default=groups"`
}

// Channel is a place that cards are sent to.
type Channel struct {
	Type   string `yaml:"type" config:"required,oneof=slack|teams|feishu|lark|webhook"`
	URL    Secret `yaml:"url" config:"required"`
	Secret Secret `yaml:"secret"`
	// Events are the events that the channel wants: all of them, if empty.
	Events []string `yaml:"events" config:"oneof=approval_needed|blocked|published|rolled_back"`
}

var channelName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)

// check sets the defaults here, and not by tags, so that they hold without a server key.
func (x *Serving) check(s *scope) {
	v := &x.Server
	v.Listen = cmp.Or(v.Listen, "127.0.0.1:8470")
	v.Workers = cmp.Or(v.Workers, 2)
	v.Queue = cmp.Or(v.Queue, 32)
	v.Rate = cmp.Or(v.Rate, 50)
	v.Timeout = cmp.Or(v.Timeout, Duration(30*time.Minute))
	for name := range x.Notify {
		if !channelName.MatchString(name) {
			s.errorf("notify", "name each channel with up to 64 letters, digits, dots, - and _")
			return
		}
	}
}

func (v *Server) check(s *scope) {
	checkPositive := func(key string, isPositive bool) {
		if s.has(key) && !isPositive {
			s.errorf(key, "it must be above 0; leave it out for the default")
		}
	}
	checkPositive("workers", v.Workers > 0)
	checkPositive("queue", v.Queue > 0)
	checkPositive("rate", v.Rate > 0)
	checkPositive("timeout", v.Timeout > 0)
	v.URL = strings.TrimRight(v.URL, "/")
	if u, ok := parseWebURL(v.URL); v.URL != "" && (!ok || v.URL != u.Scheme+"://"+u.Host) {
		s.errorf("url", "write a scheme and a host with no path, such as https://wapgate.example.com")
	}
	if (v.TLSCert == "") != (v.TLSKey == "") {
		s.errorf("", "tls_cert and tls_key go together; give both")
	}
}

func (o *OIDC) check(s *scope) {
	if s.has("groups_claim") && len(o.Groups) == 0 {
		s.errorf("groups_claim", "no group has a role; map them under groups, as in `groups: {finance-team: [finance]}`")
	}
	for _, entry := range s.entries("groups") {
		if roles := o.Groups[entry.key]; entry.key == "" || len(roles) == 0 || slices.Contains(roles, "") {
			s.d.fail(entry, "name a group and list its roles, as in `finance-team: [finance]`")
		}
	}
}

var sha256Hex = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)

func (*Token) shortKey() string { return "token" }

func (t *Token) check(s *scope) {
	switch {
	case s.has("token") == s.has("sha256"):
		s.errorf("", "give either token or sha256")
	case s.has("sha256") && !sha256Hex.MatchString(t.SHA256):
		s.errorf("sha256", "write the 64 hex digits of the token's SHA-256")
	}
}

func (c *Channel) check(s *scope) {
	switch {
	case s.has("secret") && (c.Type == "slack" || c.Type == "teams"):
		s.errorf("secret", "%s cards are not signed; remove the key", c.Type)
	case !s.has("secret") && c.Type == "webhook":
		s.errorf("", "a webhook is always signed; give it a secret")
	}
}
