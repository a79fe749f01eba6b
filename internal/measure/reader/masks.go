package reader

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/support/address"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Masks knows what is restricted in the tables of one lake. It is safe for concurrent use.
type Masks struct {
	cfg    *config.Config
	lake   *lake.Lake
	ledger *ledger.Ledger
	// folders is the set of the partition folders whose values are restricted, by folderKey.
	folders sync.Map
}

// Columns returns a table's restricted fields, and the schema that its head
// is compared with. Iceberg keeps no trustworthy "before": that is the last sealed
// schema, else the one that main's snapshot records. A tag on any of them restricts.
func (m *Masks) Columns(ctx context.Context, t *lake.TableChange) (mask.Columns, *iceberg.Schema, error) {
	rules, err := m.rulesOf(ctx, t.Name, t.UUID, t.Head.Schema, nil)
	if err != nil {
		return nil, nil, err
	}
	return m.columnsUnder(ctx, rules, t)
}

func (m *Masks) columnsUnder(ctx context.Context, rules config.Table, t *lake.TableChange) (mask.Columns, *iceberg.Schema, error) {
	sealed, err := m.ledger.LastSealed(ctx, t.Name, t.UUID)
	if err != nil {
		return nil, nil, err
	}
	before := cmp.Or(lake.RecordedSchema(t.Table.Metadata(), t.Base.Snapshot), t.Base.Schema)
	if lake.IsPlaceholder(t.Table.Metadata()) {
		before = t.Head.Schema
	} else if sealed != nil && len(sealed.Schema) > 0 {
		if before, err = ledger.SchemaOf(*sealed); err != nil {
			return nil, nil, err
		}
	}
	restricted, err := mask.WithHistory(rules, t.Table.Metadata().Schemas(), t.Head.Schema, t.Base.Schema, before)
	if err != nil {
		return nil, nil, err
	}
	if sealed != nil {
		restricted.Keep(rules, before, sealed.Tags)
	}
	m.RestrictFolders(t.Table, t.Head.Schema, restricted.Covers)
	return restricted, before, nil
}

func (m *Masks) restrictedIDs(name string, schemas []*iceberg.Schema) ([]int, error) {
	rules, _ := m.cfg.Table(name)
	restricted, err := mask.Restricted(rules, schemas...)
	return slices.Sorted(maps.Keys(restricted)), err
}

// Unmask lifts the masks, in rows that are shown, of those columns for each of whose
// tags an actor holds an active lease. It returns the leases and the tables that it
// opened, which the ledger must record before any cell is shown.
func Unmask(reads map[*measure.Table][]iceberg.NestedField, actor string, leases []facts.Lease) (ids, tables []string) {
	for t, columns := range reads {
		t.Leased = map[int]bool{}
		for _, f := range mask.Fields(t.Head.Schema) {
			c, restricted := t.Restricted[f.ID]
			var used []string
			for _, tag := range c.Tags {
				at := slices.IndexFunc(leases, func(l facts.Lease) bool {
					return l.State == "active" && address.Same(l.To, actor) && l.Tag == tag && covers(l, t.Name, c.Name)
				})
				if at >= 0 {
					used = append(used, leases[at].ID)
				}
			}
			read := slices.ContainsFunc(columns, func(column iceberg.NestedField) bool { return column.ID == f.Top().ID })
			if restricted && read && len(used) == len(c.Tags) {
				t.Leased[f.ID] = true
				ids, tables = append(ids, used...), append(tables, t.Name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), tables
}

func covers(l facts.Lease, table, path string) bool {
	return (l.Table == "" || l.Table == table) && (l.Column == "" || strings.HasPrefix(strings.ToLower(path)+".", strings.ToLower(l.Column)+"."))
}

// ColumnsRead returns every column of the tables that SQL has asked for.
func (r *Reader) ColumnsRead() map[*measure.Table][]iceberg.NestedField {
	reads := map[*measure.Table][]iceberg.NestedField{}
	for name := range r.Read {
		reads[r.tables[name]] = r.tables[name].Head.Schema.Fields()
	}
	return reads
}
