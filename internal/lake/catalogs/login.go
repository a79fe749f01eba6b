package catalogs

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/apache/iceberg-go/catalog/rest"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

// login holds a REST catalog's Authorization header. Unlike iceberg-go's, it
// can replace a token that the server refuses before its stated expiry.
type login struct {
	// grant is nil if the header cannot be renewed.
	grant  *clientcredentials.Config
	client *http.Client

	mu     sync.Mutex
	header string
	// renewAt is zero if the header has no known expiry.
	renewAt time.Time
}

// newLogin returns nil if props hold neither a token nor a credential.
func newLogin(props map[string]string, client *http.Client) (*login, error) {
	l := &login{client: client}
	if token := props["token"]; token != "" {
		l.header = "Bearer " + token
	}
	id, secret, hasID := strings.Cut(props["credential"], ":")
	if !hasID {
		id, secret = "", id
	}
	switch kind := props["auth.type"]; kind {
	case "", "noop":
	case "basic":
		pair := props["auth.basic.username"] + ":" + props["auth.basic.password"]
		l.header = "Basic " + base64.StdEncoding.EncodeToString([]byte(pair))
	case "oauth2":
		id, secret = props["auth.oauth2.client_id"], props["auth.oauth2.client_secret"]
	default:
		return nil, fmt.Errorf("catalog auth.type %q is not supported: use oauth2 or basic, or set token", kind)
	}
	if secret != "" {
		l.grant = &clientcredentials.Config{
			ClientID:     id,
			ClientSecret: secret,
			TokenURL: cmp.Or(props["auth.oauth2.token_url"], props["oauth2-server-uri"], props["rest.authorization-url"],
				strings.TrimSuffix(props["uri"], "/")+"/v1/oauth/tokens"),
			Scopes:         strings.Fields(cmp.Or(props["auth.oauth2.scope"], props["scope"], "catalog")),
			AuthStyle:      oauth2.AuthStyleInParams,
			EndpointParams: url.Values{},
		}
		for _, key := range []string{"audience", "resource"} {
			if props[key] != "" {
				l.grant.EndpointParams.Set(key, props[key])
			}
		}
		l.client = &http.Client{Transport: withHeaders{headersIn(props), client.Transport}, Timeout: client.Timeout}
	}
	if l.header == "" && l.grant == nil {
		return nil, nil
	}
	return l, nil
}

// headersIn returns the headers that a catalog's header.* properties name.
func headersIn(props map[string]string) http.Header {
	headers := http.Header{}
	for key, value := range props {
		if name, ok := strings.CutPrefix(key, "header."); ok {
			headers.Set(name, value)
		}
	}
	return headers
}

// withHeaders sends the catalog's header.* properties with token requests too,
// as servers that host several realms require.
type withHeaders struct {
	headers http.Header
	next    http.RoundTripper
}

func (w withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, values := range w.headers {
		if request.Header.Get(name) == "" {
			request.Header[name] = values
		}
	}
	return w.next.RoundTrip(request)
}

// AuthHeader implements rest.AuthManager.
func (l *login) AuthHeader() (string, string, error) {
	return l.AuthHeaderWithContext(context.Background())
}

// AuthHeaderWithContext implements rest.ContextAuthManager.
func (l *login) AuthHeaderWithContext(ctx context.Context) (string, string, error) {
	header, err := l.renew(ctx, "")
	return "Authorization", header, err
}

// renew returns a header that is neither refused nor about to expire.
// Requests that were refused together share one new token.
func (l *login) renew(ctx context.Context, refused string) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.grant == nil || l.header != "" && l.header != refused && (l.renewAt.IsZero() || time.Now().Before(l.renewAt)) {
		return l.header, nil
	}
	token, err := l.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, l.client))
	if err != nil {
		return "", fmt.Errorf("%w: get a token from %s (check catalog.credential and scope): %w", rest.ErrOAuthError, l.grant.TokenURL, err)
	}
	l.header, l.renewAt = "Bearer "+token.AccessToken, time.Time{}
	if !token.Expiry.IsZero() {
		l.renewAt = time.Now().Add(time.Until(token.Expiry) / 10 * 9)
	}
	return l.header, nil
}
