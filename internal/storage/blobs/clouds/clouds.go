// Package clouds lets package blobs reach any key of S3, Google Cloud Storage and
// Azure, past gocloud's escaping, and adds roles, profiles and encryption to S3.
// Import it for that effect.
package clouds

import (
	"cloud.google.com/go/storage"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"

	"github.com/wapgate/wapgate/internal/storage/blobs"
)

func init() {
	blobs.Literal, blobs.OpenURL = literal, openURL
	replaceS3()
}

func literal(bucket *blob.Bucket, name string) blobs.Store {
	var (
		amazon    *s3.Client
		google    *storage.Client
		microsoft *container.Client
	)
	switch {
	case bucket.As(&amazon):
		return s3Store{bucket, amazon, name}
	case bucket.As(&google):
		return gcsStore{bucket, google.Bucket(name)}
	case bucket.As(&microsoft):
		return azureStore{bucket, microsoft}
	}
	return blobs.Escaping{Bucket: bucket}
}

// hook is how gocloud shows a request before it sends it.
type hook = func(as func(any) bool) error

// edit returns a hook that changes a request of type R.
func edit[R any](change func(*R)) hook {
	return func(as func(any) bool) error {
		var request *R
		if as(&request) {
			change(request)
		}
		return nil
	}
}

func folder(bucket *blob.Bucket, prefix string, before hook) *blob.ListIterator {
	return bucket.List(&blob.ListOptions{Prefix: prefix, Delimiter: "/", BeforeList: before})
}
