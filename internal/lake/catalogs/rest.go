package catalogs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	"github.com/apache/iceberg-go/table"
	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/wapgate/wapgate/internal/lake/tablemeta"
	"github.com/wapgate/wapgate/internal/storage/amazon"
)

// REST is a catalog that speaks Iceberg's REST protocol. To iceberg-go's client
// it adds timeouts, bounded retries, and a new token when one is refused.
type REST struct {
	*rest.Catalog
	transport    *transport
	storage      *storage
	transactions bool
	// endpoints is empty if the server lists none.
	endpoints []string
}

func openREST(ctx context.Context, props iceberg.Properties) (catalog.Catalog, error) {
	uri, err := url.Parse(props["uri"])
	if err != nil || uri.Host == "" {
		return nil, errors.New("the uri of a rest catalog must be a URL such as https://catalog.example.com/api")
	}
	transport, err := newTransport(props)
	if err != nil {
		return nil, err
	}
	// Proving that a branch descends from main takes every snapshot.
	props["snapshot-loading-mode"] = string(rest.SnapshotModeAll)
	options := []rest.Option{
		rest.WithCustomTransport(transport),
		rest.WithWarehouseLocation(props["warehouse"]),
		rest.WithPrefix(props["prefix"]),
		rest.WithAdditionalProps(props),
	}
	if transport.login != nil {
		options = append(options, rest.WithAuthManager(transport.login))
	}
	if signsRequests(props) {
		cfg, region, service, err := signingConfig(ctx, props)
		if err != nil {
			return nil, err
		}
		options = append(options, rest.WithAwsConfig(cfg), rest.WithSigV4RegionSvc(region, service))
	}
	recorded, answer := recording(ctx)
	var server serverConfig
	cat, err := rest.NewCatalog(recorded, props["name"], props["uri"], options...)
	if err == nil {
		err = json.NewDecoder(answer).Decode(&server)
	}
	if err != nil {
		transport.base.CloseIdleConnections()
		return nil, fmt.Errorf("open the catalog at %s: %w", uri.Redacted(), advise(err))
	}
	// The client keeps the server's list of endpoints to itself, but checks it
	// before it looks at a commit. This one is malformed, so nothing is sent.
	probe := cat.CommitTransaction(ctx, []table.TableCommit{{}})
	listed := !errors.Is(probe, rest.ErrEndpointNotSupported)
	return &REST{cat, transport, newStorage(server.storageProperties(props)), listed && props.GetBool("rest.transactions", true), server.Endpoints}, nil
}

// serverConfig is the server's first answer.
type serverConfig struct {
	Defaults  map[string]string `json:"defaults"`
	Overrides map[string]string `json:"overrides"`
	Endpoints []string          `json:"endpoints"`
}

// storageProperties lays the client's properties between the server's.
func (s serverConfig) storageProperties(client map[string]string) map[string]string {
	props := amazon.Overlay(amazon.Overlay(s.Defaults, client), s.Overrides)
	// The buckets of S3 Tables lie in the region of its catalog.
	if name := props["rest.signing-name"]; (name == "s3" || name == "s3tables") && props["client.region"] == "" && props["rest.signing-region"] != "" {
		props["client.region"] = props["rest.signing-region"]
	}
	return props
}

func signsRequests(props map[string]string) bool {
	return strings.EqualFold(props["rest.sigv4-enabled"], "true")
}

// signingConfig returns what SigV4 needs.
func signingConfig(ctx context.Context, props map[string]string) (cfg aws.Config, region, service string, err error) {
	cfg, err = amazon.Config(ctx, props, amazon.REST)
	if err != nil {
		return cfg, "", "", fmt.Errorf("load AWS credentials to sign catalog requests: %w", err)
	}
	if cfg.Region == "" {
		return cfg, "", "", errors.New("rest.sigv4-enabled needs a region: set rest.signing-region")
	}
	return cfg, cfg.Region, cmp.Or(props["rest.signing-name"], "execute-api"), nil
}

// timeRunsBackwards matches Java's refusals of a commit that is dated before the table's last.
var timeRunsBackwards = regexp.MustCompile(`(?i)invalid update timestamp|expected sorted (snapshot|previous metadata) log entries`)

// advise adds the next step to the errors that have a usual one.
func advise(err error) error {
	switch {
	case errors.Is(err, rest.ErrUnauthorized), errors.Is(err, rest.ErrAuthorizationExpired):
		return fmt.Errorf("%w; the catalog did not accept the login: renew catalog.token, or set catalog.credential so that wapgate can", err)
	case errors.Is(err, rest.ErrBadRequest) && timeRunsBackwards.MatchString(err.Error()):
		return fmt.Errorf("%w; the table's last writer has a clock that is ahead of the catalog's: set it right, and try again once that time has come", err)
	case errors.Is(err, rest.ErrForbidden):
		return fmt.Errorf("%w; the catalog's login lacks a privilege", err)
	}
	return err
}

// Close releases the connections.
func (c *REST) Close() error {
	c.transport.base.CloseIdleConnections()
	return c.Catalog.Close()
}

// LoadTable returns a table whose files are read in ranges.
func (c *REST) LoadTable(ctx context.Context, ident table.Identifier) (*table.Table, error) {
	t, answer, err := c.load(ctx, ident)
	if err != nil {
		return nil, err
	}
	metadata, err := tablemeta.Attach(t.Metadata(), answer.Metadata)
	if err != nil {
		return nil, fmt.Errorf("read the metadata of table %s: %w", dotted(ident), err)
	}
	// Every server that vends credentials sends new ones with the table, and not all have an endpoint for them.
	storage := &vended{shared: c.storage, home: t.MetadataLocation(), ask: func(ctx context.Context) (grant, error) {
		_, answer, err := c.load(ctx, ident)
		return answer.grant, err
	}}
	storage.accept(answer.grant)
	return table.New(t.Identifier(), metadata, t.MetadataLocation(), storage.files(), c), nil
}

// loaded is the parts of a table's answer that iceberg-go changes or keeps to itself.
type loaded struct {
	Metadata json.RawMessage `json:"metadata"`
	grant
}

func (c *REST) load(ctx context.Context, ident table.Identifier) (*table.Table, loaded, error) {
	ctx, text := recording(ctx)
	var answer loaded
	t, err := c.Catalog.LoadTable(ctx, ident)
	if err != nil {
		return nil, answer, advise(err)
	}
	if err := json.Unmarshal(text.Bytes(), &answer); err != nil {
		return nil, answer, fmt.Errorf("read the metadata of table %s: %w", dotted(ident), err)
	}
	return t, answer, nil
}

// documentIn joins what iceberg-go made of an answer to the answer's own text.
func documentIn(answer *bytes.Buffer, model table.Metadata) (*tablemeta.Document, error) {
	var body struct {
		Metadata json.RawMessage `json:"metadata"`
	}
	if err := json.Unmarshal(answer.Bytes(), &body); err != nil {
		return nil, err
	}
	return tablemeta.Attach(model, body.Metadata)
}

// CommitTable sends the updates with their defaults exact. The server writes the metadata.
func (c *REST) CommitTable(ctx context.Context, ident table.Identifier, requirements []table.Requirement, updates []table.Update) (table.Metadata, string, error) {
	updates, err := tablemeta.Portable(updates)
	if err != nil {
		return nil, "", fmt.Errorf("%w: table %s: %w", ErrRejected, dotted(ident), err)
	}
	ctx, answer := recording(ctx)
	// The protocol wants an empty list, not null.
	model, location, err := c.Catalog.CommitTable(ctx, ident, append([]table.Requirement{}, requirements...), updates)
	if err != nil {
		return nil, "", advise(err)
	}
	metadata, err := documentIn(answer, model)
	if err != nil {
		return nil, "", fmt.Errorf("read the answer to a commit to table %s: %w", dotted(ident), err)
	}
	return metadata, location, nil
}

// CommitTransaction sends the commits in one request. Some servers reject an
// entry that only asserts; those are asked again with an update that changes
// nothing, which needs the right to write to that table.
func (c *REST) CommitTransaction(ctx context.Context, commits []table.TableCommit) error {
	commits = slices.Clone(commits)
	for i, commit := range commits {
		var err error
		if commits[i].Updates, err = tablemeta.Portable(commit.Updates); err != nil {
			return fmt.Errorf("%w: table %s: %w", ErrRejected, dotted(commit.Identifier), err)
		}
	}
	err := c.Catalog.CommitTransaction(ctx, commits)
	onlyAsserts := func(commit table.TableCommit) bool { return len(commit.Updates) == 0 }
	if errors.Is(err, rest.ErrBadRequest) && slices.ContainsFunc(commits, onlyAsserts) {
		for i, commit := range commits {
			if onlyAsserts(commit) {
				commits[i].Updates = []table.Update{table.NewRemovePropertiesUpdate([]string{"wapgate.never-set"})}
			}
		}
		err = c.Catalog.CommitTransaction(ctx, commits)
	}
	return advise(err)
}
