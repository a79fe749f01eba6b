package scan

import (
	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
)

// standIn is a file of saved rows that is read as one of a table's. It has no bounds and no field ids.
type standIn struct {
	iceberg.DataFile
	names iceberg.NameMapping
}

// AsUnit makes some saved rows a unit of a table, whose schema finds their columns by name. Only the DB that saved them can read it.
func (s Saved) AsUnit(key string, rows int64, schema *iceberg.Schema) (lake.Unit, error) {
	file, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, iceberg.EntryContentData, s.path, iceberg.ParquetFile, nil, nil, nil, rows, s.Size)
	if err != nil {
		return lake.Unit{}, err
	}
	return lake.Unit{Key: key, Data: standIn{file.Build(), schema.NameMapping()}}, nil
}
