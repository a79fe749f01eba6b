// Package resttest serves a catalog over Iceberg's REST protocol on loopback, so
// that a test can inject the faults that no real server commits on request.
package resttest

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

// Options describe the server.
type Options struct {
	// NoTransactions leaves the transactions endpoint out.
	NoTransactions bool
	// Vended are storage credentials that come with each table.
	Vended map[string]string
	// Wrap, if set, stands in front of every request.
	Wrap func(http.Handler) http.Handler
}

// Server is a running catalog. Its paths have a prefix, and its lists come one item to a page.
type Server struct {
	URL     string
	cat     catalog.Catalog
	options Options

	mu       sync.Mutex
	onCommit Interceptor
}

// An Interceptor decides what becomes of a commit request. It may call apply,
// with any of the commits, and returns the reply's status, or HangUp.
type Interceptor func(commits []table.TableCommit, apply func([]table.TableCommit) int) int

// HangUp closes the connection without a reply.
const HangUp = -1

// OnCommit sets the interceptor, or removes it if nil.
func (s *Server) OnCommit(f Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onCommit = f
}

// Serve starts a server over a transactional catalog, until the test ends.
func Serve(t testing.TB, cat catalog.Catalog, options Options) *Server {
	s := &Server{cat: cat, options: options}
	const tables = "/v1/{prefix}/namespaces/{namespace}/tables"
	routes := map[string]http.HandlerFunc{
		"GET " + tables:               s.list,
		"POST " + tables:              s.create,
		"GET " + tables + "/{table}":  s.load,
		"POST " + tables + "/{table}": s.commit,
	}
	if !options.NoTransactions {
		routes["POST /v1/{prefix}/transactions/commit"] = s.commit
	}
	mux := http.NewServeMux()
	var endpoints []string
	for route, handler := range routes {
		endpoints = append(endpoints, route)
		mux.HandleFunc(strings.Replace(route, "{prefix}", "main", 1), handler)
	}
	mux.HandleFunc("GET /v1/config", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, map[string]any{"defaults": map[string]string{}, "overrides": map[string]string{"prefix": "main"}, "endpoints": endpoints})
	})
	var handler http.Handler = mux
	if options.Wrap != nil {
		handler = options.Wrap(mux)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client reports a reply that breaks off
}

// Fail writes an error as the protocol has it.
func Fail(w http.ResponseWriter, status int) {
	reply(w, status, map[string]any{"error": map[string]any{"message": http.StatusText(status), "type": "Exception", "code": status}})
}

func statusOf(err error) int {
	switch {
	case err == nil:
		return http.StatusOK
	case errors.Is(err, table.ErrCommitFailed), errors.Is(err, catalog.ErrTableAlreadyExists):
		return http.StatusConflict
	case errors.Is(err, catalog.ErrNoSuchTable), errors.Is(err, catalog.ErrNoSuchNamespace):
		return http.StatusNotFound
	}
	return http.StatusBadRequest
}

func namespace(r *http.Request) []string { return strings.Split(r.PathValue("namespace"), "\x1f") }

type identifier struct {
	Namespace []string `json:"namespace"`
	Name      string   `json:"name"`
}

func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	all := []identifier{}
	for ident, err := range s.cat.ListTables(r.Context(), namespace(r)) {
		if err != nil {
			Fail(w, statusOf(err))
			return
		}
		all = append(all, identifier{namespace(r), ident[len(ident)-1]})
	}
	at, _ := strconv.Atoi(r.FormValue("pageToken")) // the first page has none
	page := map[string]any{"identifiers": all[at:min(at+1, len(all))]}
	if at+1 < len(all) {
		page["next-page-token"] = strconv.Itoa(at + 1)
	}
	reply(w, http.StatusOK, page)
}

func (s *Server) load(w http.ResponseWriter, r *http.Request) {
	t, err := s.cat.LoadTable(r.Context(), append(namespace(r), r.PathValue("table")))
	if err != nil {
		Fail(w, statusOf(err))
		return
	}
	body := map[string]any{"metadata-location": t.MetadataLocation(), "metadata": t.Metadata()}
	if s.options.Vended != nil {
		body["storage-credentials"] = []any{map[string]any{"prefix": t.Location(), "config": s.options.Vended}}
	}
	reply(w, http.StatusOK, body)
}

// create heeds only the table's name, schema and properties.
func (s *Server) create(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Name       string             `json:"name"`
		Schema     *iceberg.Schema    `json:"schema"`
		Properties iceberg.Properties `json:"properties"`
	}
	err := json.NewDecoder(r.Body).Decode(&body)
	if err == nil {
		_, err = s.cat.CreateTable(context.WithoutCancel(r.Context()), append(namespace(r), body.Name), body.Schema, catalog.WithProperties(body.Properties))
	}
	if err != nil {
		Fail(w, statusOf(err))
		return
	}
	r.SetPathValue("table", body.Name)
	s.load(w, r)
}

func (s *Server) commit(w http.ResponseWriter, r *http.Request) {
	type change struct {
		Identifier   identifier         `json:"identifier"`
		Requirements table.Requirements `json:"requirements"`
		Updates      tablemeta.Updates  `json:"updates"`
	}
	var body struct {
		change
		Changes []change `json:"table-changes"`
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		Fail(w, http.StatusBadRequest)
		return
	}
	single := r.PathValue("table") != ""
	if single {
		body.Changes = []change{body.change}
	}
	var commits []table.TableCommit
	for _, c := range body.Changes {
		commits = append(commits, table.TableCommit{Identifier: append(c.Identifier.Namespace, c.Identifier.Name), Requirements: c.Requirements, Updates: c.Updates})
	}
	apply := func(commits []table.TableCommit) int {
		// As on a real server, a commit goes on when its client has left.
		return statusOf(s.cat.(catalog.TransactionalCatalog).CommitTransaction(context.WithoutCancel(r.Context()), commits))
	}
	s.mu.Lock()
	intercept := s.onCommit
	s.mu.Unlock()
	if intercept == nil {
		intercept = func(commits []table.TableCommit, apply func([]table.TableCommit) int) int { return apply(commits) }
	}
	switch status := intercept(commits, apply); {
	case status == HangUp:
		panic(http.ErrAbortHandler)
	case status != http.StatusOK:
		Fail(w, status)
	case single:
		s.load(w, r)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}
