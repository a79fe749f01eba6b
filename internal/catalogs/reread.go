package catalogs

import (
	"context"
	"path"
	"regexp"

	"github.com/apache/iceberg-go/table"
)

// writtenOnce matches a metadata file that is named by a UUID. Hadoop's
// v1.metadata.json comes back with other content when its table is made again.
var writtenOnce = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// reread is read, unless the table's pointer is where it was last time. Parsing a
// long history is most of a load, and one command loads a table several times.
func (c *SQL) reread(ctx context.Context, ident table.Identifier, location string) (*table.Table, error) {
	if last, ok := c.loaded.Load(dotted(ident)); ok {
		if t, ok := last.(*table.Table); ok && t.MetadataLocation() == location {
			return c.copyOf(ident, t), nil
		}
	}
	t, err := c.read(ctx, ident, location)
	if err == nil && writtenOnce.MatchString(path.Base(location)) {
		c.loaded.Store(dotted(ident), c.copyOf(ident, t))
	}
	return t, err
}

// copyOf shares the metadata, which never changes, and not the table, which Refresh does change.
func (c *SQL) copyOf(ident table.Identifier, t *table.Table) *table.Table {
	return table.New(ident, t.Metadata(), t.MetadataLocation(), c.storage.files(t.MetadataLocation()), c)
}
