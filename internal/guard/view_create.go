package guard

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/guard/rest"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

// createTable stages a table's columns on a placeholder, which it makes if the name is free.
func (v view) createTable(ctx context.Context, body rest.NewTable) (any, error) {
	ident := append(slices.Clone(v.Namespace), body.Name)
	name, err := v.creatable(ident)
	if err != nil {
		return nil, err
	}
	// A request that is no table's must leave no placeholder behind.
	if _, err := defining(body, 0); err != nil {
		return nil, err
	}
	if body.Stage {
		return v.beginStagedCreate(ctx, name, body)
	}
	err = v.create(ctx, name, func() error {
		_, err := v.createBlank(ctx, body)
		return err
	}, func(blank table.Metadata) ([]table.Update, error) {
		updates, err := defining(body, blank.LastColumnID())
		return updates, errors.Join(err, sameFormat(blank, body))
	})
	if err != nil {
		return nil, err
	}
	// Only a load has the storage credentials that the catalog vends.
	return v.loadTable(ctx, v.For(rest.LoadTable, ident))
}

// createBlank has the real catalog create a table with no column, or stage one.
func (v view) createBlank(ctx context.Context, body rest.NewTable) (_ fields, err error) {
	properties := placeholderProperties()
	blank := map[string]any{"name": body.Name, "schema": iceberg.NewSchema(0), "properties": properties, "stage-create": body.Stage}
	if body.Location != "" {
		blank["location"] = body.Location
	}
	if version := body.Properties[table.PropertyFormatVersion]; version != "" {
		properties[table.PropertyFormatVersion] = version
	}
	request := v.Request
	if request.Body, err = json.Marshal(blank); err != nil {
		return nil, err
	}
	return v.behind(ctx, request)
}

func placeholderProperties() iceberg.Properties {
	return iceberg.Properties{lake.KeyPlaceholder: "true"}
}

// sameFormat refuses to give an engine another format version than it asked for.
func sameFormat(blank table.Metadata, body rest.NewTable) error {
	if asked := body.Properties.GetInt(table.PropertyFormatVersion, blank.Version()); asked != blank.Version() {
		return rest.Forbidden("wapgate: another branch is creating %s in format version %d; publish or delete that branch first", body.Name, blank.Version())
	}
	return nil
}

// defining returns the updates that give a blank table what a request asks for, with field ids above the last.
func defining(body rest.NewTable, lastID int) ([]table.Update, error) {
	updates, err := tablemeta.Defining(body.Schema, body.PartitionSpec(), body.SortOrder(), lastID)
	if err != nil {
		return nil, rest.BadRequest("the table cannot be created: %v", err)
	}
	properties := maps.Clone(body.Properties)
	delete(properties, table.PropertyFormatVersion)
	if len(properties) > 0 {
		updates = append(updates, table.NewSetPropertiesUpdate(properties))
	}
	return updates, nil
}

// beginStagedCreate answers with the table as it would be on its placeholder, and stores nothing.
func (v view) beginStagedCreate(ctx context.Context, name string, body rest.NewTable) (any, error) {
	shared, err := v.Lake.Placeholder(ctx, name, v.branch)
	if err != nil {
		return nil, v.failure(err)
	}
	var answer fields
	if shared == nil {
		answer, err = v.createBlank(ctx, body)
	} else {
		answer, err = v.behind(ctx, v.For(rest.LoadTable, lake.Ident(name)))
	}
	if err != nil {
		return nil, err
	}
	blank, err := tablemeta.Parse(answer["metadata"])
	if err != nil {
		return nil, v.failure(err)
	}
	updates, err := defining(body, blank.LastColumnID())
	if err := errors.Join(err, sameFormat(blank, body)); err != nil {
		return nil, err
	}
	if shared != nil {
		// Trino creates a table only in an empty folder.
		updates = append(updates, table.NewSetLocationUpdate(strings.TrimSuffix(blank.Location(), "/")+"/"+strings.ToLower(rand.Text())))
	}
	seen, err := v.Lake.View(name, blank, v.branch)
	if err != nil {
		return nil, v.failure(err)
	}
	staged, err := tablemeta.Apply(seen.Metadata, updates, "")
	if err == nil {
		staged, err = staged.AsNew()
	}
	if err != nil {
		return nil, rest.BadRequest("the table cannot be created: %v", err)
	}
	delete(answer, "metadata-location")
	answer["metadata"], err = json.Marshal(staged)
	return answer, err
}

// endStagedCreate takes the commit that ends a staged create, such as CREATE TABLE AS SELECT.
func (v view) endStagedCreate(ctx context.Context, body rest.Commit) (any, error) {
	name, err := v.creatable(v.Ident())
	if err != nil {
		return nil, err
	}
	// Applying an update can change it, so each try reads them afresh.
	split := func() (identity, content []table.Update) {
		sent, _ := body.Parse() // it was read once already
		for _, update := range sent.Updates {
			if slices.Contains([]string{table.UpdateAssignUUID, table.UpdateUpgradeFormatVersion, table.UpdateSetLocation}, update.Action()) {
				identity = append(identity, update)
			} else {
				content = append(content, update)
			}
		}
		return identity, content
	}
	err = v.create(ctx, name, func() error {
		identity, _ := split()
		updates := append(append(identity, tablemeta.Blank()...), table.NewSetPropertiesUpdate(placeholderProperties()))
		_, err := v.passCommit(ctx, table.TableCommit{Identifier: v.Ident(), Requirements: []table.Requirement{table.AssertCreate()}, Updates: updates})
		return err
	}, func(blank table.Metadata) ([]table.Update, error) {
		identity, content := split()
		for _, update := range identity {
			if u, _ := tablemeta.Inspect(update); u.Version != 0 && u.Version != blank.Version() {
				return nil, fmt.Errorf("%w: another branch has created %s meanwhile", table.ErrCommitFailed, name)
			}
		}
		return content, nil
	})
	if err != nil {
		return nil, err
	}
	answer, err := v.loadTable(context.WithoutCancel(ctx), v.For(rest.LoadTable, v.Ident()))
	if err != nil {
		return nil, fmt.Errorf("wapgate: %s was created, but cannot be read back: %v", name, err)
	}
	return answer, nil
}

// create commits a new table's definition to the branch. If there is no placeholder, reserve makes one.
func (v view) create(ctx context.Context, name string, reserve func() error, define func(blank table.Metadata) ([]table.Update, error)) error {
	reserved := false
	_, err := v.commitOne(ctx, func() (planned, error) {
		blank, err := v.Lake.Placeholder(ctx, name, v.branch)
		if blank == nil && err == nil {
			// If another branch has just made one, it serves as well.
			failed := reserve()
			reserved = failed == nil
			if blank, err = v.Lake.Placeholder(ctx, name, v.branch); blank == nil && err == nil {
				err = cmp.Or(failed, fmt.Errorf("%w: %s was dropped as it was created", table.ErrCommitFailed, name))
			}
		}
		if err != nil {
			return planned{}, err
		}
		updates, err := define(blank.Metadata())
		if err != nil {
			return planned{}, err
		}
		return v.planOn(ctx, name, blank, table.TableCommit{Identifier: lake.Ident(name), Updates: updates})
	})
	if reserved && rest.IsRefusal(err) && !errors.Is(err, catalog.ErrTableAlreadyExists) {
		_ = v.Lake.Abandon(context.WithoutCancel(ctx), name, "") // one that stays is used by the next create
	}
	return err
}
