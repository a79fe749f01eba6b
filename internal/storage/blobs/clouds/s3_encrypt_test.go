package clouds_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	_ "github.com/wapgate/wapgate/internal/storage/blobs/clouds"
)

func TestEverySchemeOfS3IsEncrypted(t *testing.T) {
	for _, scheme := range []string{"s3", "s3a", "s3n", "oss"} {
		t.Run(scheme, func(t *testing.T) {
			asked := make(chan string, 16)
			store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if r.Method == http.MethodPut {
					asked <- r.Header.Get("X-Amz-Server-Side-Encryption")
				}
				w.WriteHeader(http.StatusForbidden)
			}))
			defer store.Close()
			cat, err := catalogs.Create(t.Context(), map[string]string{
				"type": "sql", "uri": "sqlite:///" + filepath.Join(t.TempDir(), "catalog.db"), "warehouse": scheme + "://lake/tables",
				"s3.endpoint": store.URL, "s3.region": "us-east-1", "s3.access-key-id": "id", "s3.secret-access-key": "secret", "s3.sse.type": "kms",
			})
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = catalogs.Close(cat) }()
			if err := cat.CreateNamespace(t.Context(), []string{"sales"}, nil); err != nil {
				t.Fatal(err)
			}
			schema := iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64})
			_, err = cat.CreateTable(t.Context(), []string{"sales", "orders"}, schema)
			if len(asked) == 0 {
				t.Fatalf("nothing was written: %v", err)
			}
			if got := <-asked; got != "aws:kms" {
				t.Errorf("the write asked for the encryption %q", got)
			}
		})
	}
}
