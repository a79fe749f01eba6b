package server

import (
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/wapgate/wapgate/internal/present/page"
)

// refuseOtherSites keeps other sites from using a visitor's browser against the server.
func (s *generation) refuseOtherSites(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", page.Policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		switch {
		// A site whose name was pointed at 127.0.0.1 is its own origin, but it sends its own
		// name as the host. With a login, it has neither the token nor the cookie.
		case !s.logins.required && (!isLoopback(hostOf(r.Host)) || r.Header.Get("X-Forwarded-For")+r.Header.Get("Forwarded") != ""):
			s.refuse(w, r, &problem{http.StatusForbidden, "not_local",
				"this server has no login, so it answers only at localhost and not through a proxy; set server.tokens or server.oidc"})
		case origins.Check(r) != nil:
			s.refuse(w, r, &problem{http.StatusForbidden, "cross_site", "another site made this request, so it is refused"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return strings.Trim(address, "[]")
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}
