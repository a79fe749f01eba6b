// Package rest answers Iceberg's REST protocol, from another REST
// catalog or from a catalog of any other kind. It protects nothing: package
// guard stands in front of it.
package rest

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
)

// Endpoint is a method and a path, spelled as a catalog's config lists them.
type Endpoint string

const (
	namespaces = " /v1/{prefix}/namespaces"
	namespace  = namespaces + "/{namespace}"
	oneTable   = namespace + "/tables/{table}"
	oneView    = namespace + "/views/{view}"
)

// The endpoints that are served.
const (
	Config            Endpoint = "GET /v1/config"
	ListNamespaces    Endpoint = "GET" + namespaces
	CreateNamespace   Endpoint = "POST" + namespaces
	LoadNamespace     Endpoint = "GET" + namespace
	NamespaceExists   Endpoint = "HEAD" + namespace
	DropNamespace     Endpoint = "DELETE" + namespace
	UpdateNamespace   Endpoint = "POST" + namespace + "/properties"
	ListTables        Endpoint = "GET" + namespace + "/tables"
	CreateTable       Endpoint = "POST" + namespace + "/tables"
	RegisterTable     Endpoint = "POST" + namespace + "/register"
	LoadTable         Endpoint = "GET" + oneTable
	TableExists       Endpoint = "HEAD" + oneTable
	CommitTable       Endpoint = "POST" + oneTable
	DropTable         Endpoint = "DELETE" + oneTable
	TableCredentials  Endpoint = "GET" + oneTable + "/credentials"
	ReportMetrics     Endpoint = "POST" + oneTable + "/metrics"
	RenameTable       Endpoint = "POST /v1/{prefix}/tables/rename"
	CommitTransaction Endpoint = "POST /v1/{prefix}/transactions/commit"
	ListViews         Endpoint = "GET" + namespace + "/views"
	CreateView        Endpoint = "POST" + namespace + "/views"
	LoadView          Endpoint = "GET" + oneView
	ViewExists        Endpoint = "HEAD" + oneView
	CommitView        Endpoint = "POST" + oneView
	DropView          Endpoint = "DELETE" + oneView
	RenameView        Endpoint = "POST /v1/{prefix}/views/rename"
)

// Endpoints lists every endpoint. Any other is refused, since nobody has thought about what it could do to main.
func Endpoints() []Endpoint {
	return []Endpoint{
		Config, ListNamespaces, CreateNamespace, LoadNamespace, NamespaceExists, DropNamespace, UpdateNamespace,
		ListTables, CreateTable, RegisterTable, LoadTable, TableExists, CommitTable, DropTable, TableCredentials,
		ReportMetrics, RenameTable, CommitTransaction,
		ListViews, CreateView, LoadView, ViewExists, CommitView, DropView, RenameView,
	}
}

// Separator joins the levels of a namespace in a path.
const Separator = "\x1f"

// Request is a request with its path taken apart.
type Request struct {
	Endpoint  Endpoint
	Namespace table.Identifier
	// Name is the table or view, if the path has one.
	Name   string
	Query  url.Values
	Header http.Header
	Body   []byte
}

// Ident is the table that the path names.
func (r Request) Ident() table.Identifier { return append(slices.Clone(r.Namespace), r.Name) }

// For returns the request for another endpoint of one table, without a body.
func (r Request) For(endpoint Endpoint, ident table.Identifier) Request {
	return Request{Endpoint: endpoint, Namespace: ident[:len(ident)-1], Name: ident[len(ident)-1], Header: r.Header}
}

// Decode reads the request's body.
func (r Request) Decode(body any) error {
	if err := json.Unmarshal(r.Body, body); err != nil {
		return BadRequest("the request cannot be read: %v", err)
	}
	return nil
}

// CheckIdent refuses an identifier with a level that a path could not carry unchanged.
func CheckIdent(ident table.Identifier) error {
	if len(ident) == 0 || slices.ContainsFunc(ident, func(level string) bool {
		return level == "" || level == "." || level == ".." || strings.ContainsFunc(level, func(r rune) bool { return r < ' ' || r == '/' })
	}) {
		return BadRequest("%q is not a name: no part may be empty or only dots, or hold a slash or a control character", ident)
	}
	return nil
}

// Catalog answers requests. An answer is a value to send as JSON, or nil for
// none. An error that is no *Error leaves the outcome unknown.
type Catalog interface {
	Answer(context.Context, Request) (any, error)
}

// New serves a catalog that was opened with the given properties.
func New(ctx context.Context, cat catalog.Catalog, given map[string]string) (Catalog, error) {
	props, err := catalogs.Properties(given)
	if err != nil {
		return nil, err
	}
	if remote, ok := cat.(*catalogs.REST); ok {
		return newProxy(ctx, remote, props)
	}
	return &local{cat: cat}, nil
}
