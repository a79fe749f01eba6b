package config

import (
	"cmp"
	"fmt"
	"maps"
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
	URL    string           `yaml:"url"`
	Tokens map[string]Token `yaml:"tokens"`
	OIDC   *OIDC            `yaml:"oidc"`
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
	Token  string `yaml:"token"`
	SHA256 string `yaml:"sha256"`
	// Agent holds the caller to an agent's rules at every endpoint.
	Agent bool `yaml:"agent"`
}

// OIDC lets people and workloads log in through an OpenID Connect provider.
type OIDC struct {
	Issuer       string `yaml:"issuer"`
	ClientID     string `yaml:"client_id"`
	ClientSecret string `yaml:"client_secret"`
	// Claim holds the caller's identity.
	Claim string `yaml:"claim"`
	// Allow and Agents list identities, in which `*` matches any text.
	Allow  []string `yaml:"allow"`
	Agents []string `yaml:"agents"`
}

// Channel is a place that cards are sent to. Its URL and secret are secrets.
type Channel struct {
	Type   string   `yaml:"type"`
	URL    string   `yaml:"url"`
	Secret string   `yaml:"secret"`
	Events []string `yaml:"events"`
}

// check fills in defaults and checks what no environment can change. Values
// that may come from an unset variable are checked where they are used, so
// that a person without the secrets can still audit.
func (s *Serving) check() error {
	v := &s.Server
	if v.Workers < 0 || v.Queue < 0 || v.Rate < 0 || v.Timeout < 0 {
		return fmt.Errorf("server: workers, queue, rate and timeout must be above 0; leave one out for its default")
	}
	v.Listen = cmp.Or(v.Listen, "127.0.0.1:8470")
	v.URL = strings.TrimRight(v.URL, "/")
	v.Workers = cmp.Or(v.Workers, 2)
	v.Queue = cmp.Or(v.Queue, 32)
	v.Rate = cmp.Or(v.Rate, 50)
	v.Timeout = cmp.Or(v.Timeout, Duration(30*time.Minute))
	if v.OIDC != nil {
		v.OIDC.Claim = cmp.Or(v.OIDC.Claim, "email")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Notify)) {
		c := s.Notify[name]
		if err := c.check(name); err != nil {
			return err
		}
		s.Notify[name] = c
	}
	return nil
}

var channelName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

func (c *Channel) check(name string) error {
	if !channelName.MatchString(name) {
		return fmt.Errorf("notify: name each channel with up to 64 letters, digits, - and _")
	}
	if !slices.Contains([]string{"slack", "teams", "feishu", "lark", "webhook"}, c.Type) {
		return fmt.Errorf("notify.%s.type: write slack, teams, feishu, lark or webhook", name)
	}
	if c.Secret != "" && (c.Type == "slack" || c.Type == "teams") {
		return fmt.Errorf("notify.%s.secret: %s cards are not signed; remove the key", name, c.Type)
	}
	events := []string{"approval_needed", "blocked", "published", "rolled_back"}
	for _, event := range c.Events {
		if !slices.Contains(events, event) {
			return fmt.Errorf("notify.%s.events: %q is not one of %s", name, event, strings.Join(events, ", "))
		}
	}
	if len(c.Events) == 0 {
		c.Events = events
	}
	return nil
}
