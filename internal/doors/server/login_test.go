package server

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"go.yaml.in/yaml/v3"
	"golang.org/x/oauth2"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/test/servetest"
)

func TestEveryOperationInTheOpenAPIFileNeedsALogin(t *testing.T) {
	r := newRig(t, servetest.Logins)
	var spec struct{ Paths map[string]map[string]any }
	must(t, yaml.Unmarshal([]byte(r.expect(r.call("", "GET /openapi.yaml", ""), 200).text), &spec))
	r.expect(r.call("", "GET /healthz", ""), 200)
	delete(spec.Paths, "/healthz")
	routes := []string{"POST /mcp", "GET /metrics", "GET /", "GET /review?branch=" + good, "GET /ledger", "GET /iceberg/v1/config"}
	for path, methods := range spec.Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+strings.ReplaceAll(path, "{id}", "x"))
		}
	}
	for _, route := range routes {
		for _, role := range []string{"", "stranger"} {
			if a := r.call(role, route, about(good)); a.status != 401 || strings.Contains(a.text, "token-for") {
				t.Errorf("%s as %q: got %d: %.200s", route, role, a.status, a.text)
			}
		}
	}
	if len(routes) < 16 || strings.Contains(r.log.String(), "token-for") {
		t.Errorf("%d routes; the log: %s", len(routes), r.log)
	}
}

func TestWithNoLoginItIsLocalOnly(t *testing.T) {
	r := newRig(t, "")
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		if _, _, err := r.server.Listen(address); err == nil || !strings.Contains(err.Error(), "server.tokens") {
			t.Fatalf("listening on %s: %v", address, err)
		}
	}
	for _, route := range []string{"GET /", "POST /v1/publish", "POST /mcp", "GET /iceberg/v1/config"} {
		r.expect(r.call("", route, about(good), "Host", "localhost.example.org"), 403, "not_local")
		r.expect(r.call("", route, about(good), "X-Forwarded-For", "192.0.2.1"), 403, "not_local")
	}
	r.expectOnMain(1)
	r.expect(r.call("", "POST /v1/branches", about("mine"), "Host", "localhost:1"), 201, "operator")
}

func TestWithNoLoginTheCatalogTakesNobodyForTheOwner(t *testing.T) {
	r := newRig(t, "  operator: {key: cfo.pub, roles: [finance]}\n")
	r.expect(r.call("", "DELETE /iceberg/v1/namespaces/sales/tables/orders", ""), 403, "without a login")
	r.expectOnMain(1)
}

func TestOtherSitesCannotMakeABrowserPublish(t *testing.T) {
	for _, extra := range []string{"", servetest.Logins} {
		r := newRig(t, extra)
		cookie := r.logIn("cfo", "/").header.Get("Set-Cookie")
		publish := func(headers ...string) answer {
			return r.call("", "POST /v1/publish", about(good), append(headers, "Cookie", cookie)...)
		}
		r.expect(publish("Sec-Fetch-Site", "cross-site"), 403, "cross_site")
		r.expect(publish("Sec-Fetch-Site", "same-site"), 403, "cross_site")
		r.expect(publish("Origin", "https://example.org"), 403, "cross_site")
		r.expect(publish("Content-Type", "text/plain"), 415)
		r.expectOnMain(1)
		r.expect(publish("Sec-Fetch-Site", "same-origin", "Origin", r.url), 200)
	}
}

func (r *rig) logIn(role, next string) answer {
	form := url.Values{"token": {servetest.Token(role)}, "next": {next}}
	return r.call("", "POST /login", form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
}

func TestBrowserSession(t *testing.T) {
	r := newRig(t, servetest.Logins+"    hashed: {sha256: "+tokenSum(servetest.Token("hashed"))+"}\n")
	r.expect(r.logIn("stranger", "/"), 401, "not known")
	r.expect(r.logIn("assistant", "/"), 403, "agent")
	for next, want := range map[string]string{
		"//example.org": "/", `/\example.org`: "/", "/%2Fexample.org": "/", "https://example.org/ledger": "/ledger",
		"/review?branch=a/b": "/review?branch=a%2Fb", "/blocks/7": "/blocks/7", "/?q=etl": "/?q=etl",
		"/ledger?before=9&table=sales.orders": "/ledger?before=9&table=sales.orders", "/?q=" + strings.Repeat("x", 5000): "/",
	} {
		if got := r.expect(r.logIn("cfo", next), 303).header.Get("Location"); got != want {
			t.Errorf("next=%s goes to %s", next, got)
		}
	}
	cookie := r.logIn("hashed", "/").header.Get("Set-Cookie")
	if !strings.Contains(cookie, "HttpOnly") || !strings.Contains(cookie, "SameSite=Lax") {
		t.Error(cookie)
	}
	r.expect(r.call("", "GET /", "", "Cookie", cookie), 200, "hashed", good)
	r.expect(r.call("", "POST /logout", "", "Cookie", cookie), 303)
	r.expect(r.call("", "GET /v1/branches", "", "Cookie", cookie), 401, "session has ended")
}

func TestLoginThatCannotWorkStopsTheStart(t *testing.T) {
	for tokens, says := range map[string]string{
		`{etl: "${WAPGATE_TEST_UNSET}"}`:                   "WAPGATE_TEST_UNSET",
		`{etl: short}`:                                     "under 16 characters",
		`{a: the-same-long-token, b: the-same-long-token}`: "a and b have the same token",
	} {
		_, err := open(t, servetest.NewShop(t, "server: {tokens: "+tokens+"}\n").Path, io.Discard, nil)
		if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "long-token") {
			t.Errorf("%s: %v", tokens, err)
		}
	}
}

func TestConfigsSecretsAreBlankedInErrors(t *testing.T) {
	cfg := &config.Config{Catalog: map[string]string{"uri": "postgresql://gate:hunter22@db/lake", "s3.secret-access-key": "AbCdEf", "name": "default"}}
	if got := secretsOf(cfg).Replace("default: gate:hunter22@db, AbCdEf"); got != "default: gate:(secret)@db, (secret)" {
		t.Fatal(got)
	}
}

// issuer is an OpenID provider on loopback.
type issuer struct {
	url string
	key *ecdsa.PrivateKey
	// challenge and idToken are what the token endpoint checks and gives.
	challenge, idToken chan string
	// userInfo holds the claims for each access token, and asked counts the requests for them.
	userInfo *sync.Map
	asked    *atomic.Int32
	// failing is the path, if any, at which it answers 502.
	failing *atomic.Value
	server  *httptest.Server
}

func newIssuer(t *testing.T) *issuer {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	i := &issuer{key: key, challenge: make(chan string, 1), idToken: make(chan string, 1), userInfo: &sync.Map{}, asked: &atomic.Int32{}, failing: &atomic.Value{}}
	discovery := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "1", Algorithm: oidc.ES256}}, Algorithms: []string{oidc.ES256}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case i.failing.Load():
			w.WriteHeader(http.StatusBadGateway)
		case "/auth":
			w.Header().Set("Content-Type", "text/html")
			_, _ = fmt.Fprintf(w, `<a href="/consent?%s">Let the CFO in</a>`, html.EscapeString(r.URL.RawQuery))
		case "/consent":
			i.challenge <- r.FormValue("code_challenge")
			i.idToken <- i.token(claims{"email": "finance@example.com", "nonce": r.FormValue("nonce")})
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+r.FormValue("state"), http.StatusSeeOther)
		case "/fail":
			i.failing.Store(r.FormValue("path"))
		case "/.well-known/openid-configuration":
			_ = json.NewEncoder(w).Encode(oidc.ProviderConfig{IssuerURL: i.url, AuthURL: i.url + "/auth", TokenURL: i.url + "/token",
				UserInfoURL: i.url + "/userinfo", JWKSURL: i.url + "/keys", Algorithms: discovery.Algorithms})
		case "/token":
			if oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != <-i.challenge {
				t.Error("the PKCE verifier doesn't match its challenge")
			}
			_, _ = fmt.Fprintf(w, `{"access_token": "a", "token_type": "Bearer", "id_token": %q}`, <-i.idToken)
		case "/userinfo":
			i.asked.Add(1)
			info, known := i.userInfo.Load(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
			if !known {
				w.WriteHeader(http.StatusUnauthorized)
			}
			_ = json.NewEncoder(w).Encode(info)
		default:
			discovery.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	i.url, i.server = server.URL, server
	discovery.SetIssuer(server.URL)
	return i
}

type claims = map[string]any

func (i *issuer) token(more claims) string {
	all := claims{"iss": i.url, "aud": "wapgate", "sub": "1", "exp": time.Now().Add(time.Hour).Unix(), "email": "analyst@example.com"}
	maps.Copy(all, more)
	encoded, _ := json.Marshal(all)
	return oidctest.SignIDToken(i.key, "1", oidc.ES256, string(encoded))
}

func (i *issuer) config() string {
	return `server:
  url: https://gate.example.com
  oidc:
    issuer: ` + i.url + `
    client_id: wapgate
    allow: ["*@example.com", "c*"]
    agents: [bot@example.com]
    names: {cfo: finance@example.com}
`
}

func TestOIDCTokenIsTheActor(t *testing.T) {
	i := newIssuer(t)
	r := newRig(t, i.config())
	foreign := *newIssuer(t)
	foreign.url = i.url
	for n, tc := range []struct {
		token  string
		status int
		says   string
	}{
		{i.token(nil), 201, `"authors":["analyst@example.com"]`},
		{i.token(claims{"email": "finance@example.com"}), 201, `"authors":["cfo"]`},
		{i.token(claims{"email": "coo"}), 403, "name in the config"},
		{i.token(claims{"email": "analyst@example.com.example.org"}), 403, "not in server.oidc.allow"},
		{i.token(claims{"email_verified": false}), 401, "not verified"},
		{i.token(claims{"email": nil}), 401, "no email claim"},
		{i.token(claims{"exp": 1}), 401, "expired"},
		{i.token(claims{"aud": "another-app"}), 401, "not valid"},
		{foreign.token(nil), 401, "not valid"},
	} {
		r.expect(r.call("", "POST /v1/branches", about(fmt.Sprint("b", n)), "Authorization", "Bearer "+tc.token), tc.status, tc.says)
	}
	r.expect(r.call("", "POST /v1/publish", about(good), "Authorization", "Bearer "+i.token(claims{"email": "bot@example.com"})), 403, "approval_required")
}

func TestOIDCLoginInABrowser(t *testing.T) {
	i := newIssuer(t)
	r := newRig(t, i.config())
	r.expect(r.call("", "GET /ledger", ""), 401, "single sign-on")
	begun := r.expect(r.call("", "GET /login/oidc?next=/ledger", ""), 303)
	to, err := url.Parse(begun.header.Get("Location"))
	must(t, err)
	asked, cookie := to.Query(), begun.header.Get("Set-Cookie")
	if asked.Get("redirect_uri") != "https://gate.example.com/login/callback" || !strings.Contains(cookie, "Secure") {
		t.Fatal(to, cookie)
	}
	callback := "GET /login/callback?code=c&state=" + asked.Get("state")
	r.expect(r.call("", callback, ""), 401, "start in this browser")
	r.expect(r.call("", callback+"x", "", "Cookie", cookie), 401, "start in this browser")
	finish := func(nonce string) answer {
		i.challenge <- asked.Get("code_challenge")
		i.idToken <- i.token(claims{"nonce": nonce})
		return r.call("", callback, "", "Cookie", cookie)
	}
	r.expect(finish("another login's"), 401, "not valid")
	done := r.expect(finish(asked.Get("nonce")), 303)
	r.expect(r.call("", "GET "+done.header.Get("Location"), "", "Cookie", done.header.Values("Set-Cookie")[1]), 200, "analyst@example.com", "<h1>Ledger")
}

func TestItServesHTTPS(t *testing.T) {
	// httptest's certificate is for 127.0.0.1, and its client trusts it.
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	dir := t.TempDir()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	must(t, os.WriteFile(dir+"/cert", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(dir+"/key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	r := newRig(t, fmt.Sprintf("server: {tls_cert: %q, tls_key: %q}\n", dir+"/cert", dir+"/key"))
	resp, err := lender.Client().Get(r.url + "/healthz")
	must(t, err)
	must(t, resp.Body.Close())
	if resp.TLS == nil || resp.StatusCode != 200 {
		t.Fatalf("%s: %s", r.url, resp.Status)
	}
}
