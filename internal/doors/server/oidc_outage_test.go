package server

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/coreos/go-oidc/v3/oidc"
)

func TestKeysThatCannotBeFetchedAreToldFromAWrongSignature(t *testing.T) {
	token := newIssuer(t).token(nil)
	for _, tc := range []struct {
		status         int
		keys           string
		lacked, logged bool
	}{
		{http.StatusBadGateway, "", true, true},
		{http.StatusOK, "<html>", true, false},
		{http.StatusOK, `{"keys": []}`, false, false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			write(w, tc.status, "application/json", []byte(tc.keys))
		}))
		t.Cleanup(server.Close)
		keys := oidc.NewRemoteKeySet(oidc.ClientContext(t.Context(), newProviderClient(slog.New(slog.DiscardHandler))), server.URL)
		settings := &oidc.Config{SkipClientIDCheck: true, SkipIssuerCheck: true, SupportedSigningAlgs: []string{oidc.ES256}}
		_, err := oidc.NewVerifier("", keys, settings).Verify(t.Context(), token)
		if lacked, logged := lackedKeys(err); err == nil || lacked != tc.lacked || logged != tc.logged {
			t.Errorf("%d %s: lacked is %v and logged %v, for %v", tc.status, tc.keys, lacked, logged, err)
		}
	}
}
