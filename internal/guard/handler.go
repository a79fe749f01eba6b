package guard

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/wapgate/wapgate/internal/guard/rest"
)

// Path is where the catalog is served: an engine's uri ends with it.
const Path = "/iceberg"

// maxBody is far above a real commit, which lists snapshots and never files.
const maxBody = 16 << 20

// Handler serves the catalog below Path.
func (g *Guard) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, endpoint := range rest.Endpoints() {
		pattern := strings.NewReplacer(" ", " "+Path, "/{prefix}", "", "{table}", "{name}", "{view}", "{name}").Replace(string(endpoint))
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			answer, err := g.serve(w, r, endpoint)
			reply(w, answer, err)
		})
	}
	mux.HandleFunc("POST "+Path+"/v1/oauth/tokens", g.token)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		reply(w, nil, rest.Unsupported(r.Method+" "+r.URL.Path))
	})
	return withViews(plusAsSpace(mux))
}

func (g *Guard) serve(w http.ResponseWriter, r *http.Request, endpoint rest.Endpoint) (any, error) {
	actor, err := g.Login(r)
	if err != nil {
		return nil, &rest.Error{Message: "wapgate: " + err.Error(), Type: "NotAuthorizedException", Code: http.StatusUnauthorized}
	}
	// No engine sends one, and a web page must not reach a server that asks for no login.
	if r.Header.Get("Origin") != "" {
		return nil, rest.Forbidden("the catalog does not answer browsers")
	}
	request := rest.Request{Endpoint: endpoint, Name: r.PathValue("name"), Query: r.URL.Query(), Header: r.Header}
	if namespace := r.PathValue("namespace"); namespace != "" {
		request.Namespace = strings.Split(namespace, rest.Separator)
		ident := request.Namespace
		if request.Name != "" {
			ident = request.Ident()
		}
		if err := rest.CheckIdent(ident); err != nil {
			return nil, err
		}
	}
	if endpoint == rest.ListNamespaces && request.Query.Has("parent") {
		request.Query.Set("parent", g.meantParent(r.Context(), request))
	}
	request.Body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, rest.BadRequest("the request is over %d MiB", maxBody>>20)
	} else if err != nil {
		return nil, rest.BadRequest("the request cannot be read: %v", err)
	}
	c := call{Guard: g, Request: request, actor: actor}
	if g.Roles != nil {
		c.granted = sync.OnceValues(func() ([]string, error) { return g.Roles(r) })
	}
	answer, err := c.answer(r.Context())
	if err == nil && endpoint == rest.CreateTable {
		makeMetadataFolder(answer)
	}
	return answer, err
}

// BearerToken returns the token in a request's Authorization header, and whether that has the scheme Bearer.
func BearerToken(r *http.Request) (string, bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return token, strings.EqualFold(scheme, "Bearer")
}

// token serves engines that are given a `credential`, or that refresh their
// token: the secret is a wapgate login, and is its own access token.
func (g *Guard) token(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
	_, password, _ := r.BasicAuth()
	secret := cmp.Or(r.PostFormValue("client_secret"), r.PostFormValue("subject_token"), password)
	bearer := r.Clone(r.Context())
	bearer.Header.Set("Authorization", "Bearer "+secret)
	if _, err := g.Login(bearer); err != nil || secret == "" {
		send(w, http.StatusUnauthorized, map[string]string{"error": "invalid_client", "error_description": "the client secret must be a token that wapgate's server accepts"})
		return
	}
	send(w, http.StatusOK, map[string]string{
		"access_token": secret, "token_type": "bearer", "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
	})
}

func reply(w http.ResponseWriter, answer any, err error) {
	switch {
	case err != nil:
		e := rest.ErrorOf(err)
		send(w, e.Code, map[string]any{"error": e})
	case answer == nil:
		w.WriteHeader(http.StatusNoContent)
	default:
		send(w, http.StatusOK, answer)
	}
}

func send(w http.ResponseWriter, status int, body any) {
	data, err := json.Marshal(body)
	if err != nil {
		reply(w, nil, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(data) // the engine has gone, and will read the table to learn the outcome
}
