package lake

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

// Iceberg's own REST server can answer success to a transaction of which it has
// dropped a table's part, if another commit reached that table meanwhile. So a
// transaction's tables are read back.

// Lacks reports that a table does not show a commit to a branch: it lacks the commit's
// snapshot, or if there is none, the commit would still change a ref or a property.
func Lacks(meta table.Metadata, commit table.TableCommit) bool {
	for _, update := range commit.Updates {
		if u, _ := tablemeta.Inspect(update); u.Snapshot != nil {
			return meta.SnapshotByID(u.Snapshot.SnapshotID) == nil
		}
	}
	again, err := tablemeta.Try(meta, commit.Updates, "")
	return err != nil || !maps.Equal(meta.Properties(), again.Properties()) || !reflect.DeepEqual(maps.Collect(meta.Refs()), maps.Collect(again.Refs()))
}

// transact sends commits to branches in one transaction, if the catalog has those, and returns the ones that are still to be sent.
func (l *Lake) transact(ctx context.Context, commits []table.TableCommit) (left []table.TableCommit, _ error) {
	tx, ok := catalogs.Transactional(l.cat)
	if !ok || len(commits) < 2 {
		return commits, nil
	}
	if err := tx.CommitTransaction(ctx, commits); err != nil || l.cat.CatalogType() != catalog.REST {
		return nil, err
	}
	for _, commit := range commits {
		now, err := l.load(ctx, strings.Join(commit.Identifier, "."))
		if err != nil && !errors.Is(err, catalog.ErrNoSuchTable) {
			return nil, err
		}
		// A branch that the commit made may have been written since, and then its requirements fail.
		if err == nil && Lacks(now.Metadata(), commit) && (catalogs.Outdated(now.Metadata(), commit) == nil || addsSnapshot(commit)) {
			left = append(left, commit)
		}
	}
	return left, nil
}

func addsSnapshot(commit table.TableCommit) bool {
	return slices.ContainsFunc(commit.Updates, func(u table.Update) bool { return u.Action() == table.UpdateAddSnapshot })
}
