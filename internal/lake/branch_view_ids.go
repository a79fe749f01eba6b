package lake

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

// All branches of a table draw on one stock of ids and sequence numbers, so a
// commit elsewhere can take those that an engine has already put in its files.

// renumbered moves a commit's snapshots past the sequence numbers that other branches have taken
// since it was written. Its files keep theirs, which still follow all that the branch holds.
func renumbered(meta table.Metadata, updates []table.Update) ([]table.Update, error) {
	updates = slices.Clone(updates)
	next := meta.LastSequenceNumber() + 1
	for i, update := range updates {
		u, err := tablemeta.Inspect(update)
		if err != nil {
			return nil, err
		}
		s := u.Snapshot
		if s == nil {
			continue
		}
		// A snapshot that was numbered before the head never saw it, and stays outdated.
		head := meta.CurrentSnapshot()
		written := s.SequenceNumber
		if meta.Version() > 1 && (head == nil || written > head.SequenceNumber) {
			s.SequenceNumber = max(written, next)
		}
		next = s.SequenceNumber + 1
		s.Summary = claimsRemoved(s)
		s.Summary.Properties[keyWrittenAs] = strconv.FormatInt(written, 10)
		if updates[i], err = tablemeta.Amend(update, table.NewAddSnapshotUpdate(s)); err != nil {
			return nil, err
		}
	}
	return updates, nil
}

// namedIDs holds the ids that an update may name.
type namedIDs struct {
	Spec     *iceberg.UnboundPartitionSpec `json:"spec"`
	Snapshot *table.Snapshot               `json:"snapshot"`
	SchemaID *int                          `json:"schema-id"`
	SpecID   *int                          `json:"spec-id"`
}

// withSchemaIDs gives the schemas that a commit adds the ids that the table has for them, or has free.
func withSchemaIDs(meta table.Metadata, updates []table.Update) ([]table.Update, error) {
	updates = slices.Clone(updates)
	known, given := meta.Schemas(), map[int]int{}
	for i, update := range updates {
		var u namedIDs
		if err := tablemeta.Convert(update, &u); err != nil {
			return nil, err
		}
		var err error
		switch update.Action() {
		case table.UpdateAddSchema:
			var schema *iceberg.Schema
			if schema, err = tablemeta.SchemaOf(update); err != nil {
				return nil, err
			}
			id, _ := idAmong(known, schema)
			given[schema.ID], schema.ID = id, id
			known = append(known, schema)
			updates[i], err = tablemeta.Amend(update, table.NewAddSchemaUpdate(schema))
		case table.UpdateSetCurrentSchema:
			if id, added := given[orZero(u.SchemaID)]; added {
				updates[i] = table.NewSetCurrentSchemaUpdate(id)
			}
		case table.UpdateAddSnapshot:
			if id, added := given[orZero(u.Snapshot.SchemaID)]; added {
				u.Snapshot.SchemaID = &id
				updates[i], err = tablemeta.Amend(update, table.NewAddSnapshotUpdate(u.Snapshot))
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return updates, nil
}

// checkIDs makes sure that the fields and specs that a commit adds have the ids that its files use for them.
func (c *viewCommit) checkIDs(updates []table.Update) error {
	var all []namedIDs
	if err := tablemeta.Convert(updates, &all); err != nil {
		return err
	}
	taken := func(what string, id int) error {
		return fmt.Errorf("%w: another commit has taken %s id %d", table.ErrCommitFailed, what, id)
	}
	for _, added := range all {
		if added.Spec == nil {
			continue
		}
		id := added.Spec.ID()
		used := slices.ContainsFunc(all, func(u namedIDs) bool { return u.Snapshot != nil || samePointee(u.SpecID, &id) })
		if got := c.after.PartitionSpecByID(id); used && (got == nil || !got.Equals(added.Spec.PartitionSpec)) {
			return taken("partition spec", id)
		}
	}
	if _, isNew := schemaID(c.real, c.after.CurrentSchema()); !isNew {
		return nil
	}
	had, errHad := iceberg.IndexByID(c.Metadata.CurrentSchema())
	has, errHas := iceberg.IndexByID(c.after.CurrentSchema())
	for id := range has {
		if _, kept := had[id]; !kept && id <= c.real.LastColumnID() {
			return taken("field", id)
		}
	}
	return cmp.Or(errHad, errHas)
}
