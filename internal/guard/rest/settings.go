package rest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"
)

// The settings that would send an engine around the guard, or hand it wapgate's login.
// An engine shows its own token to whatever address it is given to sign or refresh at.
var (
	withheldKeys = []string{
		"uri", "prefix", "token", "credential", "oauth2-server-uri", "namespace-separator", "scan-planning-mode",
		"s3.remote-signing-enabled", signerKey, "credentials.uri", "client.credentials-provider.credentials.uri",
	}
	withheldPrefixes = []string{"rest.", "header.", "urn:ietf:params:oauth:", "signer.", signerKey + "."}
)

const (
	signerKey = "s3.signer"
	// refreshSuffix ends the key of the address at which S3's, GCS's or ADLS's credentials are renewed.
	refreshSuffix = ".refresh-credentials-endpoint"
)

// forEngines returns the settings that an engine may have. ident is the table that they come with, or nil.
func forEngines(given map[string]string, ident table.Identifier) map[string]string {
	kept := map[string]string{}
	for key, value := range given {
		switch {
		case slices.Contains(withheldKeys, key):
		case slices.ContainsFunc(withheldPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }):
		case key == "py-io-impl" && given[signerKey] != "":
			// It is chosen for the signer's sake, and needs a package that PyIceberg otherwise does without.
		case strings.HasSuffix(key, refreshSuffix):
			if address, ok := refreshAddress(value, ident); ok {
				kept[key] = address
			}
		default:
			kept[key] = value
		}
	}
	return kept
}

// refreshAddress turns the catalog's address for a table's credentials into the guard's,
// relative to the engine's uri. It reports false for the address of anything else.
func refreshAddress(given string, ident table.Identifier) (string, bool) {
	parsed, err := url.Parse(given)
	if err != nil || ident == nil || !strings.HasSuffix(parsed.Path, "/credentials") {
		return "", false
	}
	_, path := Request{}.For(TableCredentials, ident).line("", Separator)
	address := strings.TrimPrefix(path, "/")
	if parsed.RawQuery != "" {
		address += "?" + parsed.RawQuery
	}
	return address, true
}

// answerForEngines cleans the settings in the catalog's answer to a request.
func answerForEngines(r Request, body []byte) (any, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil {
		return nil, fmt.Errorf("the catalog's answer is not JSON: %w", err)
	}
	delete(fields, "remote-signing-config")
	ident := vendedFor(r)
	if err := cleanConfig(fields, ident); err != nil {
		return nil, err
	}
	const vended = "storage-credentials"
	if fields[vended] == nil {
		return fields, nil
	}
	var credentials []map[string]json.RawMessage
	err := json.Unmarshal(fields[vended], &credentials)
	if err != nil {
		return nil, fmt.Errorf("read the %s in the catalog's answer: %w", vended, err)
	}
	for _, credential := range credentials {
		if err := cleanConfig(credential, ident); err != nil {
			return nil, err
		}
	}
	fields[vended], err = json.Marshal(credentials)
	return fields, err
}

func cleanConfig(fields map[string]json.RawMessage, ident table.Identifier) error {
	if fields["config"] == nil {
		return nil
	}
	var config map[string]string
	err := json.Unmarshal(fields["config"], &config)
	if err != nil {
		return fmt.Errorf("read the config in the catalog's answer: %w", err)
	}
	fields["config"], err = json.Marshal(forEngines(config, ident))
	return err
}

// vendedFor returns the table whose credentials may come with the answer to a request, or nil.
func vendedFor(r Request) table.Identifier {
	switch r.Endpoint {
	case LoadTable, CommitTable, TableCredentials:
		return r.Ident()
	case CreateTable, RegisterTable:
		var body struct {
			Name string `json:"name"`
		}
		if r.Decode(&body) == nil {
			r.Name = body.Name
			return r.Ident()
		}
	}
	return nil
}

// delegation passes on an engine's wish for access to storage. The guard signs
// nothing, so an engine that asks for remote signing is given credentials instead.
func delegation(sent http.Header) http.Header {
	const name = "X-Iceberg-Access-Delegation"
	var asked []string
	for way := range strings.SplitSeq(strings.Join(sent.Values(name), ","), ",") {
		way = strings.TrimSpace(way)
		if way == "remote-signing" {
			way = "vended-credentials"
		}
		if way != "" && !slices.Contains(asked, way) {
			asked = append(asked, way)
		}
	}
	if len(asked) == 0 {
		return nil
	}
	return http.Header{name: {strings.Join(asked, ",")}}
}
