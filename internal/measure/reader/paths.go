package reader

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask"
)

// maskedError is an error whose own text quotes a path, and so can't be shown.
type maskedError struct {
	text  string
	cause error
	// by has looked for the restricted folders, and blind is why it failed to.
	by    *Masks
	blind error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }

// HideInError masks the restricted partition values in the paths that an error
// quotes. Every call that may name a data file defers it. It knows the governed
// tables, and any other whose restrictions have been read. If it can't tell, it masks.
func (m *Masks) HideInError(ctx context.Context, err *error) {
	if *err == nil {
		return
	}
	// Calls nest, and the innermost has loaded the tables for them all.
	inner, _ := errors.AsType[maskedError](*err)
	masked := maskedError{cause: *err, by: inner.by, blind: inner.blind}
	masked.text = mask.HideFolders((*err).Error(), func(name string) bool {
		if masked.by != m {
			masked.by, masked.blind = m, m.learnGovernedFolders(ctx)
		}
		_, restricted := m.folders.Load(folderKey(name))
		return masked.blind != nil || restricted
	})
	if masked.by == m {
		*err = masked
	}
}

// HideInText is HideInError for a message.
func (m *Masks) HideInText(ctx context.Context, text string) string {
	err := errors.New(text)
	m.HideInError(ctx, &err)
	return err.Error()
}

func (m *Masks) learnGovernedFolders(ctx context.Context) error {
	for _, pattern := range m.cfg.Governed() {
		names, err := lake.New(m.lake.Catalog(), []string{pattern}).Names(ctx)
		if err != nil && !errors.Is(err, catalog.ErrNoSuchNamespace) {
			return err
		}
		for _, name := range names {
			t, err := m.lake.Load(ctx, name)
			if err == nil {
				m.LearnFolders(ctx, name, t)
			} else if !errors.Is(err, catalog.ErrNoSuchTable) {
				return err
			}
		}
	}
	return nil
}

// LearnFolders notes a table's restricted folders without opening any of its files.
func (m *Masks) LearnFolders(ctx context.Context, name string, t *table.Table) {
	if _, _, err := m.Columns(ctx, onMain(name, t)); err != nil {
		m.RestrictFolders(t, t.Schema(), func(mask.Field) bool { return true })
	}
}

// onMain returns as much of a table's main as its masks depend on, and opens no file.
func onMain(name string, t *table.Table) *lake.TableChange {
	main := lake.Side{Snapshot: t.CurrentSnapshot(), Schema: t.Schema()}
	return &lake.TableChange{Name: name, UUID: t.Metadata().TableUUID().String(), Table: t, Base: main, Head: main}
}

// RestrictFolders notes a table's restricted fields, since files that were added from Hive's
// layout lie under those, and the partition fields made from them or from a dropped field.
func (m *Masks) RestrictFolders(t *table.Table, schema *iceberg.Schema, restricted func(mask.Field) bool) {
	open := map[int]bool{}
	for _, field := range mask.Fields(schema) {
		open[field.ID] = !restricted(field)
		if !open[field.ID] {
			m.folders.Store(folderKey(field.Path), true)
		}
	}
	for _, spec := range t.Metadata().PartitionSpecs() {
		for _, field := range spec.Fields() {
			if !open[field.SourceID()] {
				m.folders.Store(folderKey(field.Name), true)
			}
		}
	}
}

// folderKey evens out how writers spell a name: PyIceberg writes "home town" as home_x20town.
func folderKey(name string) string {
	return strings.ToLower(notInName.ReplaceAllString(name, ""))
}

var notInName = regexp.MustCompile(`_x[0-9A-F]{2}|[^\pL\pN]`)
