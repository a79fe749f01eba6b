// Package amazon reads the catalog properties that say who wapgate is to AWS, and
// how S3 encrypts its objects. It takes PyIceberg's names and Java's.
//
// No error quotes a key, a token or an external id.
package amazon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

// A Service is the prefix of its own properties, which win over those under "client.".
type Service string

// The services that wapgate logs in to.
const (
	S3   Service = "s3."
	Glue Service = "glue."
	// REST is a catalog that takes requests signed with SigV4.
	REST Service = "rest."
)

const allServices = "client."

// A setting is a property's value, with the key that an error should name.
type setting struct{ key, value string }

// first returns the first of the keys that has a value.
func first(props map[string]string, keys ...string) setting {
	for _, key := range keys {
		if props[key] != "" {
			return setting{key, props[key]}
		}
	}
	return setting{}
}

// find looks a setting up for the service, then for all services, then under other keys.
func (s Service) find(props map[string]string, name string, others ...string) setting {
	return first(props, append([]string{string(s) + name, allServices + name}, others...)...)
}

// An identity is a login, and perhaps a role to assume with it. With no
// key and no profile, the login is found by the SDK's usual chain.
type identity struct {
	region               string
	keyID, secret, token string
	profile              setting
	anonymous            bool
	role                 role
}

func identityOf(props map[string]string, service Service) (id identity, err error) {
	id.region = service.find(props, "region", javaRole+"region").value
	if service == REST {
		id.region = cmp.Or(props["rest.signing-region"], id.region)
	}
	id.profile = service.find(props, "profile-name")
	// The three parts of a key belong together, so all come from one prefix.
	for _, prefix := range []string{string(service), allServices} {
		id.keyID, id.secret, id.token = props[prefix+"access-key-id"], props[prefix+"secret-access-key"], props[prefix+"session-token"]
		if id.keyID != "" && id.secret != "" {
			break
		}
		if id.keyID+id.secret+id.token != "" {
			return id, fmt.Errorf("%w: it needs both %[2]saccess-key-id and %[2]ssecret-access-key", errHalfKey, prefix)
		}
	}
	if text := props["s3.anonymous"]; service == S3 && text != "" {
		if id.anonymous, err = strconv.ParseBool(text); err != nil {
			return id, errors.New("s3.anonymous must be true or false")
		}
	}
	id.role, err = roleOf(props, service)
	return id, err
}

// login loads the SDK's settings as they are before any role is assumed.
func (id identity) login(ctx context.Context) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{config.WithRegion(id.region), config.WithSharedConfigProfile(id.profile.value)}
	if id.keyID != "" {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(id.keyID, id.secret, id.token)))
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil && id.profile.value != "" {
		return cfg, fmt.Errorf("load the AWS profile that %s names: %w", id.profile.key, err)
	}
	return cfg, err
}

// Config returns the SDK's settings for a service. It sends no request.
func Config(ctx context.Context, props map[string]string, service Service) (aws.Config, error) {
	id, err := identityOf(props, service)
	if err != nil {
		return aws.Config{}, err
	}
	return id.config(ctx)
}

// RoleConfig is Config for the parameters of a bucket's URL.
func RoleConfig(ctx context.Context, roleARN, profile, region string) (aws.Config, error) {
	const key = "the URL's role"
	if err := checkARN(setting{key, roleARN}); err != nil {
		return aws.Config{}, err
	}
	id := identity{region: region, profile: setting{"the URL's profile", profile}}
	id.role = role{arn: setting{key, roleARN}, session: defaultSession, lasts: defaultLength}
	return id.config(ctx)
}

func (id identity) config(ctx context.Context) (aws.Config, error) {
	cfg, err := id.login(ctx)
	switch {
	case err != nil:
		return cfg, err
	case id.anonymous:
		cfg.Credentials = aws.AnonymousCredentials{}
	case id.role.arn.value != "":
		cfg.Credentials = shared(id, aws.NewCredentialsCache(aws.CredentialsProviderFunc(id.assume), renewEarly))
	case !aws.IsCredentialsProvider(cfg.Credentials, credentials.StaticCredentialsProvider{}):
		// A profile, or the SDK's chain, may assume a role too.
		cfg.Credentials = shared(id, cfg.Credentials)
	}
	return cfg, nil
}

// NamesLogin reports whether props say who to be for a service, and don't leave that to the SDK's chain.
func NamesLogin(props map[string]string, service Service) bool {
	id, err := identityOf(props, service)
	return err != nil || id != identity{region: id.region}
}
