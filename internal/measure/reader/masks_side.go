package reader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/measure/mask"
)

// rulesOf returns the rules of a table that has some schema. A side table has field ids of its own, and keeps its source's old
// names. So its rules restrict every name that a restricted field of the source has had, wherever the tag comes from.
// The source is as a change has it or, if that is nil or lacks it, as main does.
func (m *Masks) rulesOf(ctx context.Context, name, uuid string, schema *iceberg.Schema, change *lake.Change) (config.Table, error) {
	rules, _ := m.cfg.Table(name)
	if rules.SideOf == "" {
		return rules, nil
	}
	source, err := m.sourceIn(ctx, change, rules.SideOf)
	if err != nil || source == nil {
		return rules, err
	}
	restricted, err := m.everRestricted(ctx, source, name)
	if err != nil {
		return rules, fmt.Errorf("the masks of %s: %w", source.Name, err)
	}
	sealed, err := m.ledger.LastSealed(ctx, name, uuid)
	if err != nil {
		return rules, err
	}
	// A schema that is given as history adds no tags of its own.
	inConfig, err := mask.WithHistory(rules, []*iceberg.Schema{schema})
	if err != nil {
		return rules, err
	}
	inherited, current := rulesByName(source, restricted), fieldsByName(source.Head.Schema)
	for path, own := range fieldsByName(schema) {
		namesake, has := current[path]
		_, covered := restricted.Covering(namesake)
		switch tags := inherited[path].Tags; {
		case !has && sealed != nil && len(sealed.Tags[own.ID]) > 0:
			// The source can't lift a tag from a column that it no longer has.
			inherited[path] = config.Column{Tags: sealed.Tags[own.ID]}.Over(inherited[path])
		case has && !covered && (len(tags) > 0 || len(inConfig[own.ID].Tags) == 0):
			// An open column sends plain values, which may come to lie beside older, restricted ones.
			inherited[path] = config.Column{Tags: tags, Mask: config.MaskOnRead}
		}
	}
	return rules.WithColumns(inherited), nil
}

// fieldsByName holds a schema's fields by their paths in lower case.
func fieldsByName(schema *iceberg.Schema) map[string]mask.Field {
	fields := map[string]mask.Field{}
	for _, f := range mask.Fields(schema) {
		fields[strings.ToLower(f.Path)] = f
	}
	return fields
}

// sourceIn returns nil for a table that isn't there to ask.
func (m *Masks) sourceIn(ctx context.Context, change *lake.Change, name string) (*lake.TableChange, error) {
	if change != nil && change.Table(name) != nil {
		return change.Table(name), nil
	}
	t, err := m.lake.Load(ctx, name)
	if errors.Is(err, catalog.ErrNoSuchTable) || errors.Is(err, catalogs.ErrOffline) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return onMain(name, t), nil
}

// everRestricted returns the restricted fields of a side table's source, with those that it has dropped.
func (m *Masks) everRestricted(ctx context.Context, source *lake.TableChange, side string) (mask.Columns, error) {
	restricted, _, err := m.Columns(ctx, source)
	if err != nil {
		return nil, err
	}
	return restricted, m.addDropped(ctx, restricted, source, side)
}

// rulesByName returns a rule for each name that a table's restricted fields have had.
func rulesByName(source *lake.TableChange, restricted mask.Columns) map[string]config.Column {
	names := map[string]config.Column{}
	for _, schema := range append(slices.Clone(source.Table.Metadata().Schemas()), source.Head.Schema) {
		for _, f := range mask.Fields(schema) {
			name := strings.ToLower(f.Path)
			if c, ok := restricted[f.ID]; ok {
				names[name] = ruleOf(c).Over(names[name])
			}
		}
	}
	return names
}

func ruleOf(c mask.Column) config.Column {
	if c.OnRead {
		return config.Column{Tags: c.Tags, Mask: config.MaskOnRead}
	}
	return config.Column{Tags: c.Tags, Mask: config.MaskStored, MaskPattern: c.Pattern}
}

// addDropped adds to a source's restricted fields those that it no longer has, whose cells its side table may still hold.
// They keep each tag of their docs, and each that was sealed since the side table's last block, which has the earlier ones.
func (m *Masks) addDropped(ctx context.Context, restricted mask.Columns, source *lake.TableChange, side string) error {
	rules, _ := m.cfg.Table(source.Name)
	history := source.Table.Metadata().Schemas()
	dropped := map[int][]string{}
	for _, schema := range history {
		for _, f := range mask.Fields(schema) {
			if _, kept := source.Head.Schema.FindFieldByID(f.ID); !kept {
				dropped[f.ID] = append(dropped[f.ID], mask.DocTags(f.Doc)...)
			}
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	if err := m.addSealedSince(ctx, dropped, source, side); err != nil {
		return err
	}
	for _, schema := range slices.Backward(history) {
		restricted.Keep(rules, schema, dropped)
	}
	return nil
}

// addSealedSince adds to some fields' tags those that the source's blocks hold since its side table's last one.
func (m *Masks) addSealedSince(ctx context.Context, tags map[int][]string, source *lake.TableChange, side string) error {
	var since int64
	for block, err := range m.ledger.History(ctx, side) {
		if err != nil {
			return err
		}
		since = block.Number
		break
	}
	if since == 0 {
		return nil
	}
	for block, err := range m.ledger.History(ctx, source.Name) {
		if err != nil || block.Table(source.Name).UUID != source.UUID {
			return err
		}
		for id := range tags {
			tags[id] = append(tags[id], block.Table(source.Name).Tags[id]...)
		}
		if block.Number <= since {
			break
		}
	}
	return nil
}

// SideTags returns the tags with which a publish seals a side table, by field id.
// Those of its source are among them, so that they outlast the key `quarantine`.
func (m *Masks) SideTags(ctx context.Context, change *lake.Change, side *lake.TableChange) (map[int][]string, error) {
	rules, err := m.rulesOf(ctx, side.Name, side.UUID, side.NextSchema(), change)
	if err != nil {
		return nil, err
	}
	restricted, err := mask.WithHistory(rules, side.Table.Metadata().Schemas(), side.NextSchema())
	tags := map[int][]string{}
	for _, f := range mask.Fields(side.NextSchema()) {
		if c, ok := restricted[f.ID]; ok {
			tags[f.ID] = c.Tags
		}
	}
	return tags, err
}
