package guard_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

type settings = map[string]string

// vending is the part of an answer that gives access to storage.
type vending struct {
	Config      settings `json:"config"`
	Credentials []struct {
		Prefix string   `json:"prefix"`
		Config settings `json:"config"`
	} `json:"storage-credentials"`
}

// behindHosted puts the guard in front of a catalog that has the prefix wh, and that sends
// the given settings with each table. It returns the access that the catalog was last asked for.
func (w *world) behindHosted(given settings) *atomic.Value {
	var asked atomic.Value
	config, err := json.Marshal(given)
	w.ok(err)
	vended := fmt.Sprintf(`"storage-credentials":[{"prefix":"s3://lake","config":%s}]`, config)
	w.behindREST(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			asked.Store(r.Header.Get("X-Iceberg-Access-Delegation"))
			if r.URL.Path != "/iceberg/v1/config" && !strings.HasPrefix(r.URL.Path, "/iceberg/v1/wh/") {
				http.NotFound(out, r)
				return
			}
			r.URL.Path, r.URL.RawPath = strings.Replace(r.URL.Path, "/v1/wh/", "/v1/", 1), strings.Replace(r.URL.RawPath, "/v1/wh/", "/v1/", 1)
			var refresh bool
			r.URL.Path, refresh = strings.CutSuffix(r.URL.Path, "/credentials")
			r.URL.RawPath = strings.TrimSuffix(r.URL.RawPath, "/credentials")
			inner := httptest.NewRecorder()
			next.ServeHTTP(inner, r)
			out.WriteHeader(inner.Code)
			body := strings.NewReplacer(`"overrides":{}`, `"overrides":{"prefix":"wh"}`, `"metadata":{`,
				fmt.Sprintf(`"config":%s,%s,"remote-signing-config":{"properties":{}},"metadata":{`, config, vended)).Replace(inner.Body.String())
			if refresh && inner.Code == http.StatusOK {
				body = "{" + vended + "}"
			}
			_, _ = out.Write([]byte(body))
		})
	})
	return &asked
}

// vends checks the settings in each place of an answer that has them.
func (a answer) vends(want settings) {
	a.t.Helper()
	var got vending
	if err := json.Unmarshal([]byte(a.is(200).body), &got); err != nil {
		a.t.Fatal(err)
	}
	if got.Config != nil && !maps.Equal(got.Config, want) || len(got.Credentials) != 1 ||
		got.Credentials[0].Prefix != "s3://lake" || !maps.Equal(got.Credentials[0].Config, want) {
		a.t.Errorf("got %+v\nwant %v", got, want)
	}
	if strings.Contains(a.body, "remote-signing") {
		a.t.Errorf("the answer asks for remote signing: %.600s", a.body)
	}
}

func TestVendedCredentialsAreRefreshedAtTheGuard(t *testing.T) {
	const (
		s3, gcs, adls = "client.refresh-credentials-endpoint", "gcs.oauth2.refresh-credentials-endpoint", "adls.refresh-credentials-endpoint"
		polaris       = "v1/wh/namespaces/scratch/tables/a+b%2Bc/credentials"
		lakekeeper    = "https://catalog.example/catalog/v1/wh/namespaces/scratch/tables/a%20b%2Bc/credentials"
		guarded       = "v1/namespaces/scratch/tables/a%20b%2Bc/credentials"
	)
	t.Parallel()
	for name, c := range map[string]struct{ given, want settings }{
		"Polaris":         {settings{s3: polaris, gcs: polaris, adls: polaris}, settings{s3: guarded, gcs: guarded, adls: guarded}},
		"Lakekeeper":      {settings{s3: lakekeeper, "s3.session-token": "x"}, settings{s3: guarded, "s3.session-token": "x"}},
		"with a query":    {settings{s3: "/" + polaris + "?id=7"}, settings{s3: guarded + "?id=7"}},
		"another service": {settings{gcs: "https://login.example/token", "credentials.uri": lakekeeper, "token": "gate"}, settings{}},
		"Lakekeeper's signer": {settings{
			"s3.remote-signing-enabled": "true", "s3.signer": "S3V4RestSigner", "py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO",
			"s3.signer.uri": "https://catalog.example/catalog/", "s3.signer.endpoint": "v1/signer/wh/tabular-id/7/v1/aws/s3/sign",
			"signer.uri": "https://catalog.example/catalog/", "signer.endpoint": "v1/signer/wh/tabular-id/7/v1/aws/s3/sign",
			"s3.endpoint": "https://storage.example",
		}, settings{"s3.endpoint": "https://storage.example"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.behindHosted(c.given)
			w.send("etl", "POST", "/namespaces/scratch/tables", []byte(`{"name":"a b+c","schema":`+idSchema+`}`)).vends(c.want)
			w.send("etl", "GET", "/namespaces/scratch/tables/a%20b%2Bc", nil).vends(c.want)
			w.send("etl", "GET", strings.TrimPrefix(guarded, "v1"), nil).vends(c.want)
			w.send("etl", "GET", below("b")+"/namespaces/scratch/tables/a%20b%2Bc", nil).vends(c.want)
			w.send("nobody", "GET", strings.TrimPrefix(guarded, "v1"), nil).is(401)
		})
	}
}

func TestTheCatalogIsNeverAskedToSign(t *testing.T) {
	w := newWorld(t)
	asked := w.behindHosted(nil)
	for sent, want := range map[string]string{
		"": "", "vended-credentials": "vended-credentials", "remote-signing": "vended-credentials",
		"remote-signing, vended-credentials": "vended-credentials", "client-managed": "client-managed",
	} {
		w.get(ordersPath, "X-Iceberg-Access-Delegation", sent).is(200)
		if got := asked.Load(); got != want {
			t.Errorf("for %q the catalog was asked for %q, want %q", sent, got, want)
		}
	}
}
