package catalogs

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/storage/amazon"
)

// An Ignored is a property that wapgate does not honour, though it may matter.
type Ignored struct {
	Key string
	// Effect is what wapgate does in its place.
	Effect string
}

// risky lists the properties that matter for safety and that only other clients honour, by their prefixes.
var risky = []struct {
	prefixes []string
	effect   string
}{
	{[]string{"s3.acl"}, "its objects get the bucket's default ACL"},
	{[]string{"s3.write."}, "its objects get no tags, and the default storage class"},
	{[]string{"s3.delete-enabled", "s3.delete.tags."}, "it deletes the files of its failed commits, and old metadata files if the table asks for that"},
	{[]string{"s3.access-points.", "s3.access-grants.", "glue.lakeformation-enabled"}, "it reaches the bucket itself, with its own login"},
	{[]string{"client.factory", "client.credentials-provider", "s3.client-factory-impl", "adls.token-credential-provider", "auth.impl"},
		"it runs no Java or Python class, and logs in as the other properties say"},
	{[]string{"gcs.encryption-key", "gcs.decryption-key", "gcs.kms-key-name"}, "its objects get the bucket's default encryption, and it cannot read those under a customer's key"},
	{[]string{"encryption.", "kms.", "azure.keyvault."}, "it does not encrypt files itself, and cannot read those that an engine has encrypted"},
	{[]string{"gcs.impersonate."}, "it uses its own Google login"},
	{[]string{"adls.client-secret", "adls.tenant-id", "adls.credential", "adls.token"}, "without a key or a SAS token it uses Azure's default credential"},
	{[]string{"hive.kerberos-"}, "it reaches Hive without Kerberos"},
	{[]string{"lock-impl", "lock.table"}, "it takes no lock in DynamoDB, and relies on the catalog's own check of versions"},
	{[]string{"table-default.", "table-override."}, "the tables that it creates don't get that property"},
}

// storageFamilies begin the keys that say how files are reached.
var storageFamilies = []string{"s3.", "gcs.", "adls.", "client."}

// catalogFamilies begin the keys that say how a catalog is reached.
var catalogFamilies = []string{"glue.", "rest.", "ssl.", "auth."}

// honoured lists the other keys of those families that take effect. One that ends in a dot is a prefix.
var honoured = strings.Fields(`
	client.region client.assume-role.region
	s3.region s3.endpoint s3.proxy-uri s3.connect-timeout s3.force-virtual-addressing s3.compat-mode s3.remote-signing-enabled
	gcs.endpoint gcs.service.host gcs.keypath gcs.jsonkey gcs.credtype gcs.usejsonapi gcs.no-auth gcs.oauth2.
	adls.account-name adls.account-key adls.sas-token adls.sas-token. adls.connection-string adls.connection-string.
	adls.auth. adls.endpoint adls.protocol adls.client-id
	glue.region glue.id glue.endpoint glue.skip-archive glue.max-retries glue.retry-mode
	rest.sigv4-enabled rest.signing-region rest.signing-name rest.transactions rest.tls.skip-verify rest.authorization-url
	rest.client.connection-timeout-ms rest.client.socket-timeout-ms rest.auth.type rest.auth.basic.
	ssl.cabundle ssl.client.cert ssl.client.key auth.type auth.basic. auth.oauth2.`)

// harmless lists the keys that only tune another client.
var harmless = strings.Fields(`
	s3.path-style-access s3.request-timeout s3.resolve-region s3.retry. s3.retry-strategy-impl s3.multipart. s3.staging-dir s3.delete.
	s3.checksum-enabled s3.chunked-encoding-enabled s3.crt. s3.analytics-accelerator. s3.preload-client-enabled
	gcs.project-id gcs.channel. gcs.delete. gcs.cache-timeout adls.read. adls.write.
	glue.skip-name-validation rest.client. rest.sigv4.max-retries`)

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func listed(key string, list []string) bool {
	return slices.ContainsFunc(list, func(entry string) bool {
		return key == entry || strings.HasSuffix(entry, ".") && strings.HasPrefix(key, entry)
	})
}

func known(key string) bool {
	return listed(key, honoured) || listed(key, harmless) || amazon.IsEncryptionKey(key) ||
		amazon.IsLoginKey(key, amazon.S3) || amazon.IsLoginKey(key, amazon.Glue) || amazon.IsLoginKey(key, amazon.REST)
}

// riskOf returns the effect of ignoring a property, if that is a known risk.
func riskOf(key, value string) (string, bool) {
	// These values ask for what wapgate does anyway.
	switch isFalse := strings.EqualFold(value, "false"); {
	case key == "s3.delete-enabled" && !isFalse, key != "s3.delete-enabled" && isFalse:
		return "", true
	case key == "client.factory" && value == "org.apache.iceberg.aws.AssumeRoleAwsClientFactory":
		return "", true
	case key == "rest.auth.type" && !slices.Contains([]string{"none", "basic", "oauth2", "sigv4"}, strings.ToLower(value)):
		return "it logs in as the other properties say", true
	}
	for _, risk := range risky {
		if hasAnyPrefix(key, risk.prefixes) {
			return risk.effect, true
		}
	}
	return "", false
}

// ignoredAmong looks for known risks. If the user wrote the properties, it also looks for keys that may be misspelled.
func ignoredAmong(props map[string]string, usersOwn bool) (found []Ignored) {
	for _, key := range slices.Sorted(maps.Keys(props)) {
		effect, judged := riskOf(key, props[key])
		if !judged && usersOwn && !known(key) && (hasAnyPrefix(key, storageFamilies) || hasAnyPrefix(key, catalogFamilies)) {
			effect = "it knows no such property, so check the spelling"
		}
		if effect != "" && props[key] != "" {
			found = append(found, Ignored{key, effect})
		}
	}
	return found
}

// IgnoredOfCatalog lists what is ignored among a catalog's properties, which are the result
// of Properties, and among those that its server adds.
func IgnoredOfCatalog(cat catalog.Catalog, props map[string]string) []Ignored {
	fromServer := maps.Clone(storageOf(cat).props)
	maps.DeleteFunc(fromServer, func(key, _ string) bool {
		// A server applies its own defaults to the tables that it creates.
		return props[key] != "" || strings.HasPrefix(key, "table-")
	})
	return append(ignoredAmong(props, true), ignoredAmong(fromServer, false)...)
}

// IgnoredOfTable lists what is ignored among a table's own properties, and among those that came with it.
func IgnoredOfTable(ctx context.Context, t *table.Table) (found []Ignored) {
	for _, key := range slices.Sorted(maps.Keys(t.Properties())) {
		if hasAnyPrefix(key, storageFamilies) && !listed(key, harmless) {
			found = append(found, Ignored{key, "it takes storage settings from the catalog, never from a table's properties"})
		}
	}
	files, _ := t.FS(ctx) // Without them there is no grant.
	if o, ok := files.(*objects); ok {
		for _, layer := range o.grant.layers() {
			found = append(found, ignoredAmong(layer, false)...)
		}
	}
	return found
}
