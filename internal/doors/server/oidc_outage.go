package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"
)

// providerPatience is how long the login provider has to begin an answer.
const providerPatience = 10 * time.Second

var errOutage = errors.New("the login provider is down, or can't be reached")

func providerDown() *problem {
	return &problem{http.StatusServiceUnavailable, "provider_down", errOutage.Error() + ". Nothing is wrong with your login; try again in a few minutes"}
}

func newProviderClient(log *slog.Logger) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = providerPatience
	return &http.Client{Transport: outageWatch{transport, log}, Timeout: providerPatience + 5*time.Second}
}

// outageWatch tells a provider that is down from one that refuses, and logs why.
// The libraries' own errors can't be logged: they quote replies, which may quote a token.
type outageWatch struct {
	next http.RoundTripper
	log  *slog.Logger
}

func (o outageWatch) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := o.next.RoundTrip(r)
	if err == nil && (resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests) {
		err = errors.Join(errors.New(resp.Status), resp.Body.Close())
	}
	if err == nil || errors.Is(r.Context().Err(), context.Canceled) {
		return resp, err
	}
	logOutage(o.log, r.URL.Host+r.URL.Path, err.Error())
	return nil, fmt.Errorf("%w: %w", errOutage, err)
}

func logOutage(log *slog.Logger, endpoint, cause string) {
	log.Error(errOutage.Error(), "endpoint", endpoint, "cause", cause)
}

// lackedKeys reports that a token went unchecked because the provider's keys could not be fetched, and whether
// outageWatch has logged why. go-oidc keeps only the text of that cause, so a test holds it to these words.
func lackedKeys(err error) (lacked, logged bool) {
	if err == nil || !strings.HasPrefix(err.Error(), "failed to verify signature: fetching keys") {
		return false, false
	}
	return true, strings.Contains(err.Error(), errOutage.Error())
}
