package guard

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/wapgate/wapgate/internal/guard/rest"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

// BranchWarehouse and a branch's name make the warehouse that asks for that branch's view.
const BranchWarehouse = "branch:"

// viewPrefix and a branch's name in hex make the prefix of its view's paths. Engines differ on whether they escape a prefix.
const viewPrefix = "branch-"

type prefixKey struct{}

// withViews takes a view's prefix out of a request's path.
func withViews(next http.Handler) http.Handler {
	const root = Path + "/v1/"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if below, isView := strings.CutPrefix(r.URL.EscapedPath(), root+viewPrefix); isView {
			encoded, _, _ := strings.Cut(below, "/")
			r = r.Clone(context.WithValue(r.Context(), prefixKey{}, encoded))
			prefixed := root + viewPrefix + encoded + "/"
			r.URL.Path, r.URL.RawPath = strings.Replace(r.URL.Path, prefixed, root, 1), strings.Replace(r.URL.RawPath, prefixed, root, 1)
		}
		next.ServeHTTP(w, r)
	})
}

// branch returns the branch whose view a call is for, or "" if it is for the real main.
func (c call) branch(ctx context.Context) (string, error) {
	asked, isView := "", false
	if encoded, prefixed := ctx.Value(prefixKey{}).(string); prefixed {
		name, err := hex.DecodeString(encoded)
		if err != nil {
			return "", rest.BadRequest("wapgate: %q is not a prefix that this catalog gave; leave the engine's `prefix` unset, and set `warehouse` to branch:NAME", viewPrefix+encoded)
		}
		asked, isView = string(name), true
	} else if c.Endpoint == rest.Config {
		asked, isView = strings.CutPrefix(c.Query.Get("warehouse"), BranchWarehouse)
	}
	if !isView {
		return c.Branch, nil
	}
	switch err := lake.CheckBranchName(asked); {
	case err != nil:
		return "", rest.BadRequest("wapgate: the warehouse %q names no branch: %v", BranchWarehouse+asked, err)
	case !utf8.ValidString(asked):
		return "", rest.BadRequest("wapgate: the warehouse %q names no branch: it is not UTF-8", BranchWarehouse+asked)
	case c.Branch != "" && asked != c.Branch:
		return "", rest.Forbidden("wapgate: this catalog serves only the branch %s, and not %s", c.Branch, asked)
	}
	return asked, nil
}

// config sends the engine to the view's paths. It leaves `uri` alone, which DuckDB would not follow.
func (v view) config(ctx context.Context) (any, error) {
	answer, err := v.behind(ctx, v.Request)
	if err != nil {
		return nil, err
	}
	overrides := map[string]string{}
	if err := tablemeta.Convert(answer["overrides"], &overrides); err != nil {
		return nil, err
	}
	overrides["prefix"] = viewPrefix + hex.EncodeToString([]byte(v.branch))
	answer["overrides"], err = json.Marshal(overrides)
	return answer, err
}
