package amazon_test

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/storage/amazon"
)

const (
	// secretKey is 32 times "k". The digest is from `openssl md5 -binary | base64`.
	secretKey, secretMD5 = "a2tra2tra2tra2tra2tra2tra2tra2tra2tra2tra2s=", "mT2HRsMGJ5IX5C+0rreZ8Q=="
	lakeRole             = "arn:aws:iam::123456789012:role/lake"
)

// TestMain sends any request for AWS itself to a proxy that refuses it.
func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	if err := errors.Join(os.Setenv("HTTPS_PROXY", proxy.URL), os.Setenv("NO_PROXY", "localhost")); err != nil {
		panic(err)
	}
	m.Run()
}

// props reads "key value key value".
func props(text string) map[string]string {
	all := map[string]string{}
	for pair := range slices.Chunk(strings.Fields(text), 2) {
		all[pair[0]] = pair[1]
	}
	return all
}

func TestEncryptionIsReadUnderBothSetsOfNames(t *testing.T) {
	for text, want := range map[string]amazon.Encryption{
		"":                                  {},
		"s3.sse.type none s3.sse.key old":   {},
		"s3.sse.type s3":                    {Algorithm: "AES256"},
		"s3.sse.type KMS":                   {Algorithm: "aws:kms"},
		"s3.sse.type dsse-kms s3.sse.key k": {Algorithm: "aws:kms:dsse", KMSKey: "k"},
		"s3.server-side-encryption AES256":  {Algorithm: "AES256"},
		"s3.server-side-encryption aws:kms s3.sse-kms-key-id k s3.sse.type kms":   {Algorithm: "aws:kms", KMSKey: "k"},
		"s3.sse.type custom s3.sse.key " + secretKey:                              {CustomerKey: secretKey, CustomerKeyMD5: secretMD5},
		"s3.sse.type custom s3.sse.key " + secretKey + " s3.sse.md5 " + secretMD5: {CustomerKey: secretKey, CustomerKeyMD5: secretMD5},
	} {
		if got, err := amazon.EncryptionOf(props(text)); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}

func TestABadValueIsNamedByItsKeyAndNeverQuoted(t *testing.T) {
	const role = "s3.role-arn " + lakeRole
	for text, want := range map[string]string{
		"s3.sse.type hush":                                           "s3.sse.type must be",
		"s3.server-side-encryption hush":                             "s3.server-side-encryption must be",
		"s3.sse.type s3 s3.server-side-encryption aws:kms":           "different encryption",
		"s3.sse.type kms s3.sse.key hush s3.sse-kms-key-id other":    "different keys",
		"s3.sse.key hush":                                            "s3.sse.key would go unused",
		"s3.sse.type s3 s3.sse.key hush":                             "s3.sse.key would go unused",
		"s3.sse-kms-key-id hush":                                     "s3.sse-kms-key-id would go unused",
		"s3.sse.type custom":                                         "s3.sse.key must be a key of 32 bytes",
		"s3.sse.type custom s3.sse.key hush":                         "s3.sse.key must be a key of 32 bytes",
		"s3.sse.type custom s3.sse.md5 hush s3.sse.key " + secretKey: "s3.sse.md5 is not the MD5",
		"s3.sse.type kms s3.sse.md5 hush":                            "s3.sse.md5 is only for",
		"s3.sse.type kms s3.sse.key " + secretKey:                    "s3.sse.key holds a key itself",
		"client.role-arn hush":                                       "client.role-arn must be an ARN",
		"client.assume-role.arn hush":                                "client.assume-role.arn must be an ARN",
		role + " client.role-session-name hush!":                     "client.role-session-name must be",
		role + " client.assume-role.external-id hush!":               "client.assume-role.external-id must be",
		role + " client.assume-role.timeout-sec 60":                  "client.assume-role.timeout-sec must be",
		"s3.anonymous hush":                                          "s3.anonymous must be",
	} {
		err := amazon.Check(props(text))
		if message := fmt.Sprint(err); !strings.Contains(message, want) || strings.Contains(message, "hush") || strings.Contains(message, secretKey) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestHalfAKeyIsAnErrorOnlyOnceS3IsUsed(t *testing.T) {
	half := props("s3.secret-access-key hush")
	if err := amazon.Check(half); err != nil {
		t.Error(err)
	}
	_, err := amazon.Config(t.Context(), half, amazon.S3)
	if message := fmt.Sprint(err); !strings.Contains(message, "both s3.access-key-id and s3.secret-access-key") || strings.Contains(message, "hush") {
		t.Errorf("got %v", err)
	}
}

func TestSettingsThatBelongTogetherAreReplacedTogether(t *testing.T) {
	for _, c := range []struct{ under, over, want string }{
		{"client.role-arn r s3.session-token old s3.region eu", "s3.access-key-id a", "s3.access-key-id a s3.region eu"},
		{"s3.role-arn r s3.access-key-id a", "client.assume-role.arn v", "client.assume-role.arn v s3.access-key-id a"},
		{"s3.access-key-id a s3.profile-name p", "client.profile-name q", "client.profile-name q"},
		{"s3.sse.type custom s3.sse.key k s3.sse.md5 m", "s3.server-side-encryption aws:kms", "s3.server-side-encryption aws:kms"},
		{"s3.sse.type custom s3.sse.key k s3.sse.md5 m", "s3.sse.key n", "s3.sse.type custom s3.sse.key n"},
		{"s3.sse.type kms s3.sse.key k", "s3.sse.type kms", "s3.sse.type kms s3.sse.key k"},
	} {
		if got := amazon.Overlay(props(c.under), props(c.over)); !maps.Equal(got, props(c.want)) {
			t.Errorf("%s over %s: got %v", c.over, c.under, got)
		}
	}
}

// fakeSTS issues credentials with a chosen life, which moto can't.
type fakeSTS struct {
	mu    sync.Mutex
	life  time.Duration
	asked []url.Values
}

func (s *fakeSTS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.FormValue("RoleSessionName") == "refused" {
		http.Error(w, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>", http.StatusForbidden)
		return
	}
	r.Form.Set("Authorization", r.Header.Get("Authorization"))
	s.asked = append(s.asked, r.Form)
	_, _ = fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>assumed%d</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
		<SessionToken>t</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
		len(s.asked), time.Now().Add(s.life).UTC().Format(time.RFC3339))
}

// account points the SDK at a stand-in and at nothing else. It has the profiles etl and chained.
func account(t *testing.T, life time.Duration) *fakeSTS {
	sts := &fakeSTS{life: life}
	server := httptest.NewServer(sts)
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "config")
	profiles := "[profile etl]\naws_access_key_id=etl\naws_secret_access_key=hush\nregion=eu-north-1\n" +
		"[profile chained]\nsource_profile=etl\nregion=eu-north-1\nrole_arn=" + lakeRole + "\n"
	if err := os.WriteFile(file, []byte(profiles), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		// For a role that a profile names, the SDK ignores AWS_ENDPOINT_URL.
		"AWS_ENDPOINT_URL_STS": server.URL, "AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": file, "AWS_SHARED_CREDENTIALS_FILE": file + ".none",
		"AWS_ACCESS_KEY_ID": "ambient", "AWS_SECRET_ACCESS_KEY": "hush", "AWS_PROFILE": "", "AWS_REGION": "", "AWS_DEFAULT_REGION": "",
	} {
		t.Setenv(name, value)
	}
	return sts
}

// keyOf returns the key that a new client would sign with, or the error's text.
func keyOf(t *testing.T, service amazon.Service, text string) string {
	cfg, err := amazon.Config(t.Context(), props(text), service)
	if err != nil {
		return err.Error()
	}
	credentials, err := cfg.Credentials.Retrieve(t.Context())
	if err != nil {
		return err.Error()
	}
	return credentials.AccessKeyID
}

func TestAServicesOwnLoginWins(t *testing.T) {
	account(t, time.Hour)
	for _, c := range []struct {
		service    amazon.Service
		text, want string
	}{
		{amazon.S3, "glue.profile-name etl", "ambient"},
		{amazon.Glue, "glue.profile-name etl client.profile-name absent", "etl"},
		{amazon.REST, "client.profile-name etl", "etl"},
		{amazon.REST, "rest.access-key-id own rest.secret-access-key s client.access-key-id all client.secret-access-key s", "own"},
		{amazon.S3, "s3.profile-name etl client.access-key-id all client.secret-access-key s", "all"},
		{amazon.Glue, "s3.role-arn " + lakeRole, "ambient"},
		{amazon.S3, "s3.profile-name absent", "load the AWS profile that s3.profile-name names"},
		{amazon.S3, "s3.region us-east-1 s3.role-session-name refused s3.role-arn " + lakeRole, "which s3.role-arn names"},
	} {
		if got := keyOf(t, c.service, c.text); !strings.Contains(got, c.want) || strings.Contains(got, "hush") {
			t.Errorf("%s with %s: got %q, want %q", c.service, c.text, got, c.want)
		}
	}
}

func TestARoleIsAssumedOnceWithAllOfJavasSettings(t *testing.T) {
	sts := account(t, time.Hour)
	text := "client.profile-name etl client.assume-role.arn " + lakeRole + ` client.assume-role.session-name audit client.assume-role.external-id x-1
		client.assume-role.timeout-sec 1800 client.assume-role.region eu-west-3 client.assume-role.tags.team a&b`
	for _, service := range []amazon.Service{amazon.S3, amazon.S3, amazon.Glue, amazon.REST} {
		if got := keyOf(t, service, text); got != "assumed1" {
			t.Fatalf("%s signs with %s", service, got)
		}
	}
	for key, want := range props("RoleArn " + lakeRole + " RoleSessionName audit ExternalId x-1 DurationSeconds 1800 Tags.member.1.Key team Tags.member.1.Value a&b") {
		if got := sts.asked[0].Get(key); got != want {
			t.Errorf("%s = %q, want %q", key, got, want)
		}
	}
	if got := sts.asked[0].Get("Authorization"); !strings.Contains(got, "Credential=etl/") || !strings.Contains(got, "/eu-west-3/sts/") {
		t.Errorf("STS was asked as %s", got)
	}
	if got := keyOf(t, amazon.S3, text+" s3.role-session-name other"); got != "assumed2" {
		t.Errorf("another session signs with %s", got)
	}
}

func TestAProfilesRoleIsAssumedOnce(t *testing.T) {
	account(t, time.Hour)
	if a, b := keyOf(t, amazon.S3, "s3.profile-name chained"), keyOf(t, amazon.S3, "s3.profile-name chained"); a != "assumed1" || b != a {
		t.Errorf("two clients sign with %s and %s", a, b)
	}
}

func TestARoleIsRenewedBeforeItExpires(t *testing.T) {
	account(t, time.Minute)
	const text = "s3.region us-east-1 s3.role-arn " + lakeRole
	if a, b := keyOf(t, amazon.S3, text), keyOf(t, amazon.S3, text); a != "assumed1" || b != "assumed2" {
		t.Errorf("two requests are signed with %s and %s", a, b)
	}
}
