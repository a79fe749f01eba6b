package guard

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/wapgate/wapgate/internal/guard/rest"
)

// plusAsSpace reads a bare + in a path as a space, which is how Iceberg for Java
// spelled one before 1.12. Java, PyIceberg and DuckDB all escape a true plus.
// iceberg-go does not, and so its paths are left as they are.
func plusAsSpace(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sent := r.URL.EscapedPath(); strings.Contains(sent, "+") && !strings.HasPrefix(r.UserAgent(), "GoIceberg/") {
			r = r.Clone(r.Context())
			r.URL.RawPath = strings.ReplaceAll(sent, "+", "%20")
			r.URL.Path, _ = url.PathUnescape(r.URL.RawPath) // EscapedPath gives only valid escapes
		}
		next.ServeHTTP(w, r)
	})
}

// meantParent returns the namespace whose children a request lists. PyIceberg
// escapes it twice, so a name that no namespace has is unescaped once more.
func (g *Guard) meantParent(ctx context.Context, r rest.Request) string {
	sent := r.Query.Get("parent")
	unescaped, err := url.PathUnescape(sent)
	if err != nil || unescaped == sent {
		return sent
	}
	asSent := rest.Request{Endpoint: rest.LoadNamespace, Namespace: strings.Split(sent, rest.Separator), Header: r.Header}
	if rest.CheckIdent(asSent.Namespace) != nil {
		return sent
	}
	if _, err := g.Behind.Answer(ctx, asSent); rest.IsNotFound(err) {
		return unescaped
	}
	return sent
}
