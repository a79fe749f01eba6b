package publishing

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	iceio "github.com/apache/iceberg-go/io"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/test/resttest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

const (
	lakeRole    = "arn:aws:iam::123456789012:role/lake"
	customerKey = "a2tra2tra2tra2tra2tra2tra2tra2tra2tra2tra2s="
	sseHeader   = "X-Amz-Server-Side-Encryption"
)

// A witness stands in front of a server, and notes the requests that pass.
type witness struct {
	url  string
	mu   sync.Mutex
	seen []*http.Request
}

func newWitness(t *testing.T, behind http.Handler) *witness {
	p := new(witness)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.seen = append(p.seen, r.Clone(r.Context()))
		p.mu.Unlock()
		behind.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func proxyTo(address string) http.Handler {
	return httputil.NewSingleHostReverseProxy(must(url.Parse(address)))
}

// take returns the requests since the last call.
func (p *witness) take() []*http.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	seen := p.seen
	p.seen = nil
	return seen
}

var signature = regexp.MustCompile(`Credential=([^/]+)/\d+/[^/]+/([^/]+)/`)

// signers counts requests by "service key". moto's temporary keys are all called "assumed".
func signers(requests []*http.Request) map[string]int {
	counts := map[string]int{}
	for _, r := range requests {
		if match := signature.FindStringSubmatch(r.Header.Get("Authorization")); match == nil {
			counts["unsigned"]++
		} else if strings.HasPrefix(match[1], "ASIA") {
			counts[match[2]+" assumed"]++
		} else {
			counts[match[2]+" "+match[1]]++
		}
	}
	return counts
}

// signedOnlyBy checks who made the requests, and that the profile assumed this many roles.
func (w *world) signedOnlyBy(requests []*http.Request, roles int, others ...string) {
	w.Helper()
	got := signers(requests)
	ok := got["sts etl"] == roles && len(got) == len(others)+1
	for _, signer := range others {
		ok = ok && got[signer] > 0
	}
	if !ok {
		w.Errorf("want %d calls to STS and others by %q, got %v", roles, others, got)
	}
}

// writtenWith checks the encryption of each write below a prefix, and returns what was written.
func (w *world) writtenWith(requests []*http.Request, prefix, algorithm, key string) (paths string) {
	w.Helper()
	for _, r := range requests {
		if r.Method != http.MethodPut || !strings.HasPrefix(r.URL.Path, prefix) {
			continue
		}
		paths += r.URL.Path + "\n"
		if r.Header.Get(sseHeader) != algorithm || r.Header.Get(sseHeader+"-Aws-Kms-Key-Id") != key {
			w.Errorf("%s was written with %v", r.URL.Path, r.Header)
		}
	}
	if paths == "" {
		w.Errorf("nothing was written below %s", prefix)
	}
	return paths
}

// useProfile gives the binary the profile etl and no other login, and keeps its SDK to one address.
func (w *world) useProfile(endpoint string) {
	w.write("aws", []byte("[profile etl]\naws_access_key_id=etl\naws_secret_access_key=hush\n"))
	w.env = append(w.env, "AWS_ENDPOINT_URL="+endpoint, "AWS_ENDPOINT_URL_STS="+endpoint, "AWS_CONFIG_FILE="+filepath.Join(w.Dir, "aws"),
		"HTTPS_PROXY="+newWitness(w.T, http.NotFoundHandler()).url)
	maps.DeleteFunc(w.seen, func(key, _ string) bool { return strings.Contains(key, "access-key") })
	w.seen["client.profile-name"] = "etl"
}

// answering changes the JSON of a REST catalog's answers to GET requests whose path has a part.
func answering(part string, change func(answer map[string]any)) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet || !strings.Contains(r.URL.Path, part) {
				next.ServeHTTP(w, r)
				return
			}
			recorder, answer := httptest.NewRecorder(), map[string]any{}
			next.ServeHTTP(recorder, r)
			decoder := json.NewDecoder(recorder.Body)
			decoder.UseNumber()
			must(0, decoder.Decode(&answer))
			change(answer)
			w.WriteHeader(recorder.Code)
			_ = json.NewEncoder(w).Encode(answer)
		})
	}
}

func TestSlowRolesProfilesAndKMSOnMoto(t *testing.T) {
	testenv.Slow(t)
	props := moto(t)
	aws := newWitness(t, proxyTo(props["s3.endpoint"]))
	props["s3.endpoint"], props["glue.endpoint"] = aws.url, aws.url

	t.Run("Glue and the state", func(t *testing.T) {
		w := shop(t, props)
		w.useProfile(aws.url)
		maps.Copy(w.seen, map[string]string{"client.role-arn": lakeRole, "s3.sse.type": "kms", "s3.sse.key": "alias/lake"})
		w.write("rows.csv", []byte("id,day\n3,3\n"))
		aws.take()
		w.wapgate(done, "import rows.csv --table sales.orders --branch b")
		requests := aws.take()
		w.signedOnlyBy(requests, 1, "s3 assumed", "glue assumed")
		written := w.writtenWith(requests, "/lake/", "aws:kms", "alias/lake")
		for _, kind := range []string{".parquet\n", ".avro\n", "/snap-", ".metadata.json\n"} {
			if !strings.Contains(written, kind) {
				t.Errorf("no %q among:\n%s", kind, written)
			}
		}

		state := "s3://lake/state?region=us-east-1&use_path_style=true&profile=etl&role=" + lakeRole
		w.config["state"], w.config["signer"] = state, "cfo.key"
		w.wapgate(done, "doctor").says("encryption is not used for the state")
		w.config["state"] = state + "&ssetype=aws:kms&kmskeyid=alias/state"
		aws.take()
		w.lands(1, "publish b")
		requests = aws.take()
		w.signedOnlyBy(requests, 2, "s3 assumed", "glue assumed")
		w.writtenWith(requests, "/lake/warehouse/", "aws:kms", "alias/lake")
		w.writtenWith(requests, "/lake/state/", "aws:kms", "alias/state")
		w.holds(w.orders, 1, 2, 3)

		w.seen["glue.profile-name"] = "absent"
		w.wapgate(failed, "eval b").says("glue.profile-name")
	})

	t.Run("SigV4, and settings that come with a table", func(t *testing.T) {
		sql := maps.Clone(props)
		delete(sql, "type")
		delete(sql, "uri")
		sql["warehouse"] = "s3://lake/rest"
		w := shop(t, sql)
		vend := answering("/tables/", func(answer map[string]any) {
			answer["config"] = map[string]string{"s3.role-arn": lakeRole + "-vended", "s3.sse.type": "dsse-kms", "s3.sse.key": "alias/vended"}
		})
		rest := newWitness(t, proxyTo(w.behindREST(resttest.Options{Wrap: vend}).URL))
		w.useProfile(aws.url)
		maps.Copy(w.seen, map[string]string{"uri": rest.url, "rest.auth.type": "sigv4", "client.assume-role.arn": lakeRole, "s3.sse.type": "s3"})
		w.load("b", 3)
		w.write("rows.csv", []byte("id,day\n4,3\n"))
		// The server's own writes pass the witness too, under the key "dummy".
		wapgates := func() (requests []*http.Request) {
			for _, r := range append(aws.take(), rest.take()...) {
				if !strings.Contains(r.Header.Get("Authorization"), "=dummy/") {
					requests = append(requests, r)
				}
			}
			return requests
		}
		w.wapgate(done, "import rows.csv --table sales.orders --branch b")
		w.writtenWith(wapgates(), "/lake/", "aws:kms:dsse", "alias/vended")
		w.lands(1, "publish b")
		w.signedOnlyBy(wapgates(), 2, "s3 assumed", "execute-api assumed")
		w.holds(w.orders, 1, 2, 3, 4)
	})
}

// worksUnderACustomerKey is part of TestSlowS3, whose server really encrypts.
func worksUnderACustomerKey(t *testing.T, s3 testenv.S3Server) {
	store := newWitness(t, proxyTo(s3.Endpoint))
	s3.Endpoint = store.url
	plain := s3.Properties()
	w := shop(t, plain, map[string]string{"warehouse": "s3://lake/warehouse", "s3.sse.type": "custom", "s3.sse.key": customerKey})
	w.lifeCycle("")

	// The key has characters that gocloud would escape, and the object takes several parts.
	const location = "s3://lake/warehouse/city=Z%C3%BCrich/big.parquet"
	content := make([]byte, 17<<20)
	must(rand.NewChaCha8([32]byte{}).Read(content))
	files := must(w.orders.Load().FS(t.Context()))
	w.check(files.(iceio.WriteFileIO).WriteFile(location, content))
	if got := must(io.ReadAll(must(files.Open(location)))); !bytes.Equal(got, content) {
		t.Error("the object that was written in parts reads back otherwise")
	}
	const small = "s3://lake/warehouse/small"
	w.check(files.(iceio.WriteFileIO).WriteFile(small, content[:1000]))
	part := make([]byte, 100)
	if _, err := must(files.Open(small)).ReadAt(part, 333); err != nil || !bytes.Equal(part, content[333:433]) {
		t.Errorf("a range reads back otherwise, or %v", err)
	}
	w.check(files.Remove(small))
	kinds := map[string]bool{}
	for _, r := range store.take() {
		query := r.URL.Query()
		kinds[fmt.Sprint(r.Method, query.Has("uploads") || query.Has("uploadId"))] = true
		if r.Method != http.MethodDelete && r.Header.Get(sseHeader+"-Customer-Key") != customerKey {
			t.Errorf("%s %s has no key", r.Method, r.URL)
		}
	}
	if !kinds["POSTtrue"] || !kinds["PUTtrue"] || !kinds["HEADfalse"] {
		t.Errorf("there was no upload in parts, or no HEAD: %v", kinds)
	}

	// A file to import need not be under the tables' key.
	w.check(must(iceio.LoadFS(t.Context(), plain, "s3://lake/")).(iceio.WriteFileIO).WriteFile("s3://lake/drop/rows.csv", []byte("id,day\n7,3\n")))
	w.wapgate(done, "import s3://lake/drop/rows.csv --table sales.orders --branch drop")

	w.seen["s3.sse.key"] = strings.Replace(customerKey, "a2tr", "AAAA", 1)
	if r := w.wapgate(failed, "eval drop"); strings.Contains(r.stderr.String(), "a2tra2tr") {
		t.Errorf("the key is in: %s", &r.stderr)
	}
	w.seen["s3.sse.type"] = "none"
	w.wapgate(failed, "eval drop")
}

// vendingWorld has one table in a bucket behind a REST catalog, and returns a way to read that table's metadata file.
func vendingWorld(t *testing.T, options resttest.Options) (w *world, store *witness, read func()) {
	store = newWitness(t, &flakyBucket{objects: map[string][]byte{}})
	w = newWorld(t, map[string]string{
		"warehouse": "s3://lake/warehouse", "s3.endpoint": store.url, "s3.compat-mode": "true",
		"s3.region": "us-east-1", "s3.access-key-id": "dummy", "s3.secret-access-key": "dummy",
	})
	w.orders = w.Create("sales.orders", "id long")
	w.behindREST(options)
	t.Setenv("AWS_ENDPOINT_URL_STS", store.url)
	w.env = append(w.env, "AWS_ENDPOINT_URL_STS="+store.url)
	var files iceio.IO
	location := w.orders.Load().MetadataLocation()
	return w, store, func() {
		if files == nil {
			cat := must(catalogs.Open(t.Context(), w.seen))
			t.Cleanup(func() { _ = catalogs.Close(cat) })
			files = must(must(cat.LoadTable(t.Context(), []string{"sales", "orders"})).FS(t.Context()))
		}
		w.check(must(files.Open(location)).Close())
	}
}

func TestAVendedKeyIsUsedAsItIsAndRenewed(t *testing.T) {
	issued := 0
	w, store, read := vendingWorld(t, resttest.Options{Wrap: answering("/tables/", func(answer map[string]any) {
		issued++
		config := map[string]string{"s3.access-key-id": fmt.Sprint("vended", issued), "s3.secret-access-key": "s"}
		if issued == 1 {
			config["s3.session-token-expires-at-ms"] = fmt.Sprint(time.Now().Add(-time.Minute).UnixMilli())
		}
		answer["storage-credentials"] = []any{map[string]any{"prefix": "s3://lake/warehouse", "config": config}}
	})})
	w.seen["client.role-arn"] = lakeRole
	store.take()
	read()
	read()
	if got := signers(store.take()); got["s3 vended2"] != 2 || got["sts dummy"] > 0 || issued != 2 {
		t.Errorf("after %d answers, the requests were signed by %v", issued, got)
	}
}

func TestATablesPropertiesCannotRedirectItsReader(t *testing.T) {
	w, store, read := vendingWorld(t, resttest.Options{})
	elsewhere := newWitness(t, http.NotFoundHandler())
	w.orders.Apply(setProperty("s3.endpoint", elsewhere.url)...)
	w.orders.Apply(setProperty("s3.role-arn", lakeRole)...)
	store.take()
	read()
	if got := signers(store.take()); len(got) != 1 || got["s3 dummy"] == 0 || len(elsewhere.take()) > 0 {
		t.Errorf("the table's properties took effect; the store saw %v", got)
	}
	w.wapgate(done, "doctor").says("sales.orders: wapgate ignores s3.endpoint", "ignores s3.role-arn")
}
