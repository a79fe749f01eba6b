package catalogs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// Forwarder sends raw requests to a REST catalog under wapgate's own login.
type Forwarder struct {
	uri       string
	transport *transport
	client    *http.Client
	headers   http.Header
	// sign is nil unless the catalog wants SigV4.
	sign func(*http.Request, []byte) error
}

// Forwarder shares the catalog's connections and login. Props are those that it was opened with, after Properties.
func (c *REST) Forwarder(ctx context.Context, props map[string]string) (*Forwarder, error) {
	f := &Forwarder{uri: strings.TrimSuffix(props["uri"], "/"), transport: c.transport, headers: headersIn(props)}
	f.client = &http.Client{Transport: c.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if !signsRequests(props) {
		return f, nil
	}
	aws, region, service, err := signingConfig(ctx, props)
	if err != nil {
		return nil, err
	}
	signer := v4.NewSigner()
	f.sign = func(request *http.Request, body []byte) error {
		credentials, err := aws.Credentials.Retrieve(request.Context())
		if err != nil {
			return err
		}
		sum := sha256.Sum256(body)
		hash := hex.EncodeToString(sum[:])
		request.Header.Set("X-Amz-Content-Sha256", hash)
		return signer.SignHTTP(request.Context(), credentials, request, hash, service, region, time.Now())
	}
	return f, nil
}

// Do sends one request. The target is an escaped path and query below the catalog's uri, such as /v1/config.
func (f *Forwarder) Do(ctx context.Context, method, target string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, f.uri+target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, header)
	maps.Copy(request.Header, f.headers)
	request.Header.Set("Content-Type", "application/json")
	if login := f.transport.login; login != nil {
		name, value, err := login.AuthHeaderWithContext(ctx)
		if err != nil {
			return nil, err
		}
		request.Header.Set(name, value)
	}
	if f.sign != nil {
		if err := f.sign(request, body); err != nil {
			return nil, err
		}
	}
	return f.client.Do(request)
}
