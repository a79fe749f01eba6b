package catalogs

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/support/backoff"
)

// statusTokenExpired is the REST protocol's own status for an expired token.
const statusTokenExpired = 419

// transport repeats the requests that are safe to repeat.
type transport struct {
	base *http.Transport
	// login is nil if requests carry no token.
	login *login
}

func newTransport(props iceberg.Properties) (*transport, error) {
	secure, err := tlsConfig(props)
	if err != nil {
		return nil, err
	}
	millis := func(key string, otherwise int) time.Duration {
		return time.Duration(props.GetInt(key, otherwise)) * time.Millisecond
	}
	base := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: millis("rest.client.connection-timeout-ms", 10_000)}).DialContext,
		ResponseHeaderTimeout: millis("rest.client.socket-timeout-ms", 60_000),
		TLSClientConfig:       secure,
		TLSHandshakeTimeout:   10 * time.Second,
		IdleConnTimeout:       30 * time.Second,
		MaxIdleConnsPerHost:   16,
	}
	login, err := newLogin(props, &http.Client{Transport: base, Timeout: time.Minute})
	return &transport{base, login}, err
}

func tlsConfig(props iceberg.Properties) (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: props.GetBool("rest.tls.skip-verify", false)}
	if path := props["ssl.cabundle"]; path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("read ssl.cabundle: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ssl.cabundle: %s holds no PEM certificate", path)
		}
	}
	if cert := props["ssl.client.cert"]; cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, props.Get("ssl.client.key", cert))
		if err != nil {
			return nil, fmt.Errorf("read ssl.client.cert: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

type recordingKey struct{}

// recording returns a context under which the last answer's body is kept as it is
// read. iceberg-go's client gives out only what it has parsed.
func recording(ctx context.Context) (context.Context, *bytes.Buffer) {
	answer := new(bytes.Buffer)
	return context.WithValue(ctx, recordingKey{}, answer), answer
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.send(withPlusEscaped(request))
	if answer, ok := request.Context().Value(recordingKey{}).(*bytes.Buffer); ok && err == nil {
		answer.Reset()
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(response.Body, answer), response.Body}
	}
	return response, err
}

// withPlusEscaped escapes a + in a name. iceberg-go leaves it bare, and Polaris and Lakekeeper read that as a space.
func withPlusEscaped(request *http.Request) *http.Request {
	const namespaces = "/namespaces/"
	start, names, _ := strings.Cut(request.URL.EscapedPath(), namespaces)
	if !strings.Contains(names, "+") {
		return request
	}
	request = request.Clone(request.Context())
	request.URL.RawPath = start + namespaces + strings.ReplaceAll(names, "+", "%2B")
	return request
}

func (t *transport) send(request *http.Request) (*http.Response, error) {
	ctx, renewed := request.Context(), false
	for attempt := 0; ; attempt++ {
		response, err := t.base.RoundTrip(request)
		authorization := request.Header.Get("Authorization")
		var wait time.Duration
		switch {
		case attempt == backoff.Retries:
			return response, err
		case err == nil && !renewed && t.tokenRefused(response.StatusCode, authorization):
			renewed = true
			if authorization, err = t.login.renew(ctx, authorization); err != nil {
				drain(response)
				return nil, err
			}
		case mayRepeat(request, response, err):
			wait = max(backoff.Delay(attempt), retryAfter(response))
		default:
			return response, err
		}
		drain(response)
		if err := backoff.Sleep(ctx, wait); err != nil {
			return nil, err
		}
		request = request.Clone(ctx)
		if renewed {
			request.Header.Set("Authorization", authorization)
		}
		if request.GetBody != nil {
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

func (t *transport) tokenRefused(status int, authorization string) bool {
	refused := status == http.StatusUnauthorized || status == statusTokenExpired
	return refused && t.login != nil && t.login.grant != nil && strings.HasPrefix(authorization, "Bearer ")
}

// mayRepeat never repeats a write that the server may have applied: only the
// caller can find that out, by reading the table.
func mayRepeat(request *http.Request, response *http.Response, err error) bool {
	read := request.Method == http.MethodGet || request.Method == http.MethodHead
	if err != nil {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		network, onNetwork := errors.AsType[net.Error](err)
		timedOut := onNetwork && network.Timeout()
		return read && !untrusted && !timedOut
	}
	switch response.StatusCode {
	case http.StatusTooManyRequests:
		return true
	case http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return read
	}
	return false
}

func retryAfter(response *http.Response) time.Duration {
	if response == nil {
		return 0
	}
	seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // a date counts as no advice
	return time.Duration(min(seconds, 10)) * time.Second
}

// drain frees the connection of a reply that will not be used.
func drain(response *http.Response) {
	if response != nil {
		_, _ = io.CopyN(io.Discard, response.Body, 1<<16)
		_ = response.Body.Close()
	}
}
