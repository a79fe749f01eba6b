package clouds

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/io/gocloud/blobfs"
	ices3 "github.com/apache/iceberg-go/io/gocloud/s3"
	"github.com/apache/iceberg-go/utils"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"github.com/wapgate/wapgate/internal/storage/amazon"
)

var s3Schemes = []string{"s3", "s3a", "s3n"}

// keptScheme still leads to iceberg-go's own way to open S3, which it doesn't export.
const keptScheme = "oss"

// replaceS3 takes over iceberg-go's schemes, since its catalogs open files by themselves too.
func replaceS3() {
	for _, scheme := range s3Schemes {
		iceio.Unregister(scheme)
		iceio.Register(scheme, openS3)
	}
}

// openS3 adds roles, profiles and encryption to iceberg-go's client.
func openS3(ctx context.Context, location *url.URL, props map[string]string) (iceio.IO, error) {
	encryption, err := amazon.EncryptionOf(props)
	if err != nil {
		return nil, err
	}
	// iceberg-go would sign with the key that is only meant to assume a role.
	others := maps.Clone(props)
	maps.DeleteFunc(others, func(key, _ string) bool { return amazon.IsLoginKey(key, amazon.S3) })
	cfg, err := s3Config(ctx, props, others)
	if err != nil {
		return nil, err
	}
	if encryption != (amazon.Encryption{}) {
		cfg.APIOptions = append(slices.Clip(cfg.APIOptions), encrypter(encryption).install)
	}
	files, err := iceio.LoadFS(utils.WithAwsConfig(ctx, &cfg), others, keptScheme+"://"+location.Host+"/")
	if err != nil {
		return nil, err
	}
	return blobfs.New(ctx, files.(*blobfs.FileIO).Bucket, blobfs.DefaultObjectLocationExtractor(location.Host, s3Schemes...)), nil
}

// s3Config joins the login in props to the connection that the other properties describe.
func s3Config(ctx context.Context, props, others map[string]string) (aws.Config, error) {
	// A program that embeds wapgate can give iceberg-go its own settings.
	if given := utils.GetAwsConfig(ctx); given != nil && !amazon.NamesLogin(props, amazon.S3) {
		return *given, nil
	}
	cfg, err := amazon.Config(ctx, props, amazon.S3)
	if err != nil {
		return cfg, err
	}
	connection, err := ices3.ParseAWSConfig(ctx, others)
	if err != nil {
		return cfg, err
	}
	if others[iceio.S3ProxyURI] != "" || others[iceio.S3ConnectTimeout] != "" {
		cfg.HTTPClient = connection.HTTPClient
	}
	return cfg, nil
}

// openURL opens a bucket as gocloud does, but assumes a role itself. gocloud reads a
// URL's parameters in a random order, and so asks for the role without some of them.
func openURL(ctx context.Context, location *url.URL) (*blob.Bucket, error) {
	query, plain := location.Query(), *location
	role := query.Get("role")
	if location.Scheme != s3blob.Scheme || role == "" {
		return blob.OpenBucket(ctx, location.String())
	}
	query.Del("role")
	plain.RawQuery = query.Encode()
	bucket, err := blob.OpenBucket(ctx, plain.String())
	if err != nil {
		return nil, err
	}
	defer bucket.Close()
	cfg, err := amazon.RoleConfig(ctx, role, query.Get("profile"), query.Get("region"))
	if err != nil {
		return nil, err
	}
	var client *s3.Client
	bucket.As(&client)
	options := &s3blob.Options{KMSEncryptionID: query.Get("kmskeyid"), RequestChecksumCalculation: client.Options().RequestChecksumCalculation}
	for _, kind := range types.ServerSideEncryptionAes256.Values() {
		if strings.EqualFold(string(kind), query.Get("ssetype")) {
			options.EncryptionType = kind
		}
	}
	return s3blob.OpenBucket(ctx, s3.New(client.Options(), func(o *s3.Options) { o.Credentials = cfg.Credentials }), location.Host, options)
}
