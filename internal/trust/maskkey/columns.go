package maskkey

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// Column is a field that may hold tokens.
type Column struct {
	Table string
	mask.Field
	// Keys are those of its tokens on main, sorted. There are none if it is known to hold no token.
	Keys []string
}

// Name is the field's, after its table's.
func (c Column) Name() string { return c.Table + "." + c.Path }

// Fields lists the fields of a schema that may hold tokens.
func Fields(schema *iceberg.Schema, restricted mask.Columns) []mask.Field {
	return slices.DeleteFunc(mask.Fields(schema), func(f mask.Field) bool {
		c, covered := restricted.Covering(f)
		return !covered || c.OnRead || !f.Type.Equals(iceberg.StringType{})
	})
}

// Columns returns the fields of a table's head that may hold tokens.
func (h *History) Columns(ctx context.Context, t *lake.TableChange, restricted mask.Columns) ([]Column, error) {
	fields := Fields(t.Head.Schema, restricted)
	if len(fields) == 0 {
		return nil, nil
	}
	keysOf, err := h.sealed(ctx, t, func(*ledger.SealedTable) bool { return true })
	if err != nil {
		return nil, err
	}
	return lists.Map(fields, func(f mask.Field) Column {
		c := Column{Table: t.Name, Field: f}
		if was, _ := t.Base.Schema.FindTypeByID(f.ID); was != nil && was.Equals(f.Type) && t.Base.Rows() > 0 {
			c.Keys = keysOf(f.ID)
		}
		return c
	}), nil
}

// Before returns the keys that a field held before the publish which led to a snapshot.
func (h *History) Before(ctx context.Context, t *lake.TableChange, field int, snapshot int64) ([]string, error) {
	var published *ledger.SealedTable
	keysOf, err := h.sealed(ctx, t, func(sealed *ledger.SealedTable) bool {
		passed := published != nil
		// A later publish that changed only the schema has the same snapshot, before and after.
		if !passed && lake.SameID(sealed.After, &snapshot) && !lake.SameID(sealed.Before, &snapshot) {
			published = sealed
		}
		return passed
	})
	if err != nil || published != nil && published.Before == nil {
		return nil, err
	}
	return keysOf(field), nil
}

// sealed returns the keys of a table's fields as of the newest of its publishes that is wanted, or of a
// hand-over that adopted the table just after that. An entry with no keys that moved nothing, as those of
// `wapgate adopt` and of an erasure's other tables, leaves them as they were.
func (h *History) sealed(ctx context.Context, t *lake.TableChange, wanted func(*ledger.SealedTable) bool) (keysOf func(field int) []string, _ error) {
	var keys map[int][]string
	var found, skipped int64
	for block, err := range h.ledger.History(ctx, t.Name) {
		if err != nil {
			return nil, err
		}
		sealed := block.Table(t.Name)
		if sealed.UUID != t.UUID {
			found = block.Number
			break
		}
		if sealed.MaskKeys == nil && lake.SameID(sealed.Before, sealed.After) {
			continue
		}
		if wanted(sealed) {
			keys, found = sealed.MaskKeys, block.Number
			break
		}
		skipped = block.Number
	}
	for _, b := range h.blocks {
		between := b.Number > found && (skipped == 0 || b.Number < skipped)
		if between && b.HandOver.Mask != nil && slices.Contains(b.HandOver.Mask.Adopted, t.Name) {
			return func(int) []string { return []string{b.HandOver.To} }, nil
		}
	}
	return func(field int) []string {
		held, recorded := keys[field]
		if !recorded {
			held = []string{Unrecorded}
		}
		return Union(lists.Map(held, h.identify))
	}, nil
}

// Restrictions finds a table's restricted fields, as reader.Masks does.
type Restrictions interface {
	Columns(context.Context, *lake.TableChange) (mask.Columns, *iceberg.Schema, error)
}

// OfTable is Columns for a caller that has yet to find what is restricted.
func (h *History) OfTable(ctx context.Context, t *lake.TableChange, masks Restrictions) ([]Column, error) {
	restricted, _, err := masks.Columns(ctx, t)
	if err != nil {
		return nil, err
	}
	return h.Columns(ctx, t, restricted)
}

// OnMain returns the Columns of every governed table. It reads no data.
func (h *History) OnMain(ctx context.Context, l *lake.Lake, masks Restrictions) (all []Column, _ error) {
	names, err := l.NamesSoFar(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		t, err := l.Read(ctx, name)
		if errors.Is(err, catalog.ErrNoSuchTable) || errors.Is(err, catalog.ErrNoSuchNamespace) {
			continue // The config may name a table before it is created.
		} else if err != nil {
			return nil, err
		}
		columns, err := h.OfTable(ctx, t, masks)
		if err != nil {
			return nil, err
		}
		all = append(all, columns...)
	}
	return all, nil
}

// Behind names the columns that hold tokens under a retired key.
func (h *History) Behind(columns []Column) (names []string) {
	for _, c := range columns {
		if slices.ContainsFunc(c.Keys, h.IsRetired) {
			names = append(names, c.Name())
		}
	}
	return names
}
