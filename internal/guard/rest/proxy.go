package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
)

// proxy passes requests on to a REST catalog, so that views, paging and vended credentials work as they do there.
type proxy struct {
	upstream  *catalogs.Forwarder
	prefix    string
	separator string
	settings  settings
}

func newProxy(ctx context.Context, cat *catalogs.REST, props map[string]string) (*proxy, error) {
	upstream, err := cat.Forwarder(ctx, props)
	if err != nil {
		return nil, err
	}
	p := &proxy{upstream: upstream}
	target := "/v1/config"
	if warehouse := props["warehouse"]; warehouse != "" {
		target += "?warehouse=" + url.QueryEscape(warehouse)
	}
	body, err := p.send(ctx, http.MethodGet, target, nil, nil)
	if err == nil {
		err = json.Unmarshal(body, &p.settings)
	}
	if err != nil {
		return nil, fmt.Errorf("read the catalog's config: %w", err)
	}
	s := &p.settings
	setting := func(key string) string { return cmp.Or(s.Overrides[key], props[key], s.Defaults[key]) }
	if prefix := strings.Trim(setting("prefix"), "/"); prefix != "" {
		p.prefix = "/" + prefix
	}
	if p.separator, err = url.PathUnescape(cmp.Or(setting("namespace-separator"), Separator)); err != nil {
		return nil, fmt.Errorf("read the catalog's namespace-separator: %w", err)
	}
	s.Defaults, s.Overrides = forEngines(s.Defaults, nil), forEngines(s.Overrides, nil)
	s.Endpoints = slices.DeleteFunc(s.Endpoints, func(e Endpoint) bool { return !slices.Contains(Endpoints(), e) })
	return p, nil
}

func (p *proxy) Answer(ctx context.Context, r Request) (any, error) {
	if r.Endpoint == Config {
		return p.settings, nil
	}
	if slices.ContainsFunc(r.Namespace, func(level string) bool { return p.separator != "." && strings.Contains(level, p.separator) }) {
		return nil, BadRequest("a namespace's name may not hold %q", p.separator)
	}
	method, target := r.line(p.prefix, p.separator)
	if query := maps.Clone(r.Query); len(query) > 0 {
		if parent := query.Get("parent"); parent != "" {
			query.Set("parent", strings.ReplaceAll(parent, Separator, p.separator))
		}
		target += "?" + query.Encode()
	}
	body, err := p.send(ctx, method, target, delegation(r.Header), r.Body)
	if err != nil || len(body) == 0 {
		return nil, err
	}
	return answerForEngines(r, body)
}

// line spells a request's method and path. The path is built afresh, so that
// whoever gets it cannot read it differently from the guard.
func (r Request) line(prefix, separator string) (method, path string) {
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	method, path, _ = strings.Cut(string(r.Endpoint), " ")
	return method, strings.NewReplacer("/{prefix}", prefix, "{namespace}", escape(strings.Join(r.Namespace, separator)),
		"{table}", escape(r.Name), "{view}", escape(r.Name)).Replace(path)
}

func (p *proxy) send(ctx context.Context, method, target string, header http.Header, body []byte) ([]byte, error) {
	response, err := p.upstream.Do(ctx, method, target, header, body)
	if err != nil {
		return nil, unreachable(err)
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, unreachable(err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return answer, nil
	}
	var refusal struct{ Error Error }
	_ = json.Unmarshal(answer, &refusal) // a gateway's page, or the answer to a HEAD, has only its status
	e := &Error{cmp.Or(refusal.Error.Message, response.Status), cmp.Or(refusal.Error.Type, "RESTException"), response.StatusCode}
	const tokenExpired = 419
	switch {
	case e.Code == http.StatusUnauthorized, e.Code == tokenExpired:
		// Passed on as it is, this would have the engine blame its own login.
		return nil, Forbidden("the catalog behind wapgate did not accept wapgate's login; its operator must renew it: %s", e.Message)
	case e.Code < http.StatusBadRequest:
		return nil, unreachable(fmt.Errorf("it answered %s", response.Status))
	}
	return nil, e
}

func unreachable(err error) *Error {
	return &Error{"the catalog behind wapgate gave no answer: " + err.Error(), "ServiceFailureException", http.StatusBadGateway}
}
