package amazon

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"
	lru "github.com/hashicorp/golang-lru/v2"
)

// javaRole is the prefix of Java's settings for a role.
const javaRole = "client.assume-role."

// A role is what STS is asked for. The zero value is none.
type role struct {
	arn                         setting
	session, externalID, region string
	lasts                       time.Duration
	// tags are encoded as a URL's query, so that roles can be compared.
	tags string
}

// What STS accepts. Its own refusal would quote the value.
var (
	sessionName = regexp.MustCompile(`^[\w+=,.@-]{2,64}$`)
	externalID  = regexp.MustCompile(`^[\w+=,.@:/-]{2,}$`)
)

const defaultSession, defaultLength = "wapgate", time.Hour

func checkARN(s setting) error {
	if !arn.IsARN(s.value) {
		return fmt.Errorf("%s must be an ARN, such as arn:aws:iam::123456789012:role/lake", s.key)
	}
	return nil
}

func roleOf(props map[string]string, service Service) (role, error) {
	r := role{arn: service.find(props, "role-arn", javaRole+"arn"), region: props[javaRole+"region"], lasts: defaultLength}
	if r.arn.value == "" {
		return role{}, nil
	}
	if err := checkARN(r.arn); err != nil {
		return r, err
	}
	session := service.find(props, "role-session-name", javaRole+"session-name")
	r.session = cmp.Or(session.value, defaultSession)
	if !sessionName.MatchString(r.session) {
		return r, fmt.Errorf("%s must be 2 to 64 letters, digits or characters of _+=,.@-", session.key)
	}
	r.externalID = props[javaRole+"external-id"]
	if r.externalID != "" && !externalID.MatchString(r.externalID) {
		return r, fmt.Errorf("%sexternal-id must be 2 or more letters, digits or characters of _+=,.@:/-", javaRole)
	}
	if text := props[javaRole+"timeout-sec"]; text != "" {
		seconds, err := strconv.Atoi(text)
		if err != nil || seconds < 900 || seconds > 43200 {
			return r, fmt.Errorf("%stimeout-sec must be a number of seconds from 900 to 43200", javaRole)
		}
		r.lasts = time.Duration(seconds) * time.Second
	}
	tags := url.Values{}
	for key, value := range props {
		if name, ok := strings.CutPrefix(key, javaRole+"tags."); ok {
			tags.Set(name, value)
		}
	}
	r.tags = tags.Encode()
	return r, nil
}

// assume asks STS for the role. It logs in afresh each time, since a file of credentials may have been rotated.
func (id identity) assume(ctx context.Context) (aws.Credentials, error) {
	cfg, err := id.login(ctx)
	if err != nil {
		return aws.Credentials{}, err
	}
	cfg.Region = cmp.Or(id.role.region, cfg.Region)
	tags, err := url.ParseQuery(id.role.tags)
	if err != nil {
		return aws.Credentials{}, err
	}
	provider := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), id.role.arn.value, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.Duration = id.role.session, id.role.lasts
		if id.role.externalID != "" {
			o.ExternalID = &id.role.externalID
		}
		for _, name := range slices.Sorted(maps.Keys(tags)) {
			o.Tags = append(o.Tags, types.Tag{Key: &name, Value: new(tags.Get(name))})
		}
	})
	// The SDK's cache calls this with no deadline, and every request waits for it.
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	assumed, err := provider.Retrieve(ctx)
	if err != nil {
		return assumed, fmt.Errorf("assume the role %s, which %s names: %w", id.role.arn.value, id.role.arn.key, err)
	}
	return assumed, nil
}

// renewEarly leaves time for a request that is signed just before the credentials expire.
func renewEarly(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute }

// A sessionKey holds all that decides which credentials are fetched.
type sessionKey struct {
	identity
	environment string
}

var sessions, _ = lru.New[sessionKey, aws.CredentialsProvider](256) // Only a size below 1 is an error.

// shared returns the first provider that was given for an identity, so that
// the clients of all its tables and buckets fetch credentials once.
func shared(id identity, provider aws.CredentialsProvider) aws.CredentialsProvider {
	variables := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return !strings.HasPrefix(pair, "AWS_") && !strings.HasPrefix(pair, "HOME=")
	})
	if earlier, ok, _ := sessions.PeekOrAdd(sessionKey{id, strings.Join(variables, "\x00")}, provider); ok {
		return earlier
	}
	return provider
}
