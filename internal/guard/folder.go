package guard

import (
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

// makeMetadataFolder readies a local disk for a table whose create was just staged.
// DuckDB writes the manifests of CREATE TABLE AS into a folder that it does not make.
func makeMetadataFolder(answer any) {
	var created struct {
		Stored   string `json:"metadata-location"`
		Metadata struct {
			Location string `json:"location"`
		} `json:"metadata"`
	}
	if tablemeta.Convert(answer, &created) != nil || created.Stored != "" || created.Metadata.Location == "" {
		return
	}
	_ = catalogs.MakeFolder(created.Metadata.Location + "/metadata") // other engines make it themselves, perhaps on a disk that wapgate cannot write
}
