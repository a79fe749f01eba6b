package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/tablemeta"
)

// viewCommit turns an engine's commit to a view into one to the real table.
type viewCommit struct {
	*BranchView
	name, author string
	table        *table.Table
	// after is the view as the engine means to leave it.
	after table.Metadata
	// definitions add schemas, specs and sort orders, which the real table takes without using them.
	definitions []table.Update
	// snapshots are the engine's, by id.
	snapshots  map[int64]table.Update
	statistics []table.Update
	// addsLayout says that there is a spec or a sort order among the definitions.
	addsLayout bool
}

// OnBranch returns the commit that does to a branch what an engine's commit does to
// the branch's view. It changes nothing that readers of main see. The error wraps
// table.ErrCommitFailed if the engine should load the table and try again, and
// ErrUnstageable if no branch can hold the change.
func (l *Lake) OnBranch(ctx context.Context, name string, tbl *table.Table, branch, author string, sent table.TableCommit) (_ table.TableCommit, err error) {
	v, err := l.View(name, tbl.Metadata(), branch)
	if err != nil {
		return sent, err
	}
	defer func() { err = onTable(name, err) }()
	if sent.Updates, err = renumbered(v.Metadata, sent.Updates); err != nil {
		return sent, err
	}
	if sent.Updates, err = withSchemaIDs(v.Metadata, sent.Updates); err != nil {
		return sent, err
	}
	tried, err := Try(table.New(tbl.Identifier(), v.Metadata, "", tbl.FS, nil), sent)
	if err != nil {
		return sent, err
	}
	c := viewCommit{BranchView: v, name: name, author: author, table: tbl, after: tried.Metadata(), snapshots: map[int64]table.Update{}}
	if err := errors.Join(c.sort(tablemeta.SchemaFirst(sent.Updates)), c.checkIdentity()); err != nil {
		return sent, err
	}
	moves, err := c.moves(ctx)
	if err != nil {
		return sent, err
	}
	commit, err := c.define()
	if err != nil {
		return sent, err
	}
	if len(moves) > 0 {
		commit.Requirements = append(commit.Requirements, table.AssertRefSnapshotID(branch, IDOf(v.tip)))
		commit.Updates = append(commit.Updates, moves...)
	}
	if len(moves) > 0 && v.followsMain() {
		record := v.record
		if record.Created.IsZero() {
			record.Author, record.Created = author, l.Now().UTC().Truncate(time.Second)
		}
		record.From, record.Start = table.MainBranch, orZero(IDOf(v.Metadata.CurrentSnapshot()))
		keep, err := record.update(branch)
		if err != nil {
			return sent, err
		}
		commit.Updates = append(commit.Updates, keep)
	}
	commit.Updates = append(commit.Updates, c.statistics...)
	return commit, nil
}

// sort keeps the updates that the real table needs as they were written. The rest count by their effect.
func (c *viewCommit) sort(updates []table.Update) error {
	for _, update := range updates {
		u, err := tablemeta.Inspect(update)
		if err != nil {
			return err
		}
		switch u.Action {
		case table.UpdateAddSchema, table.UpdateSetCurrentSchema:
			c.definitions = append(c.definitions, update)
		case table.UpdateAddSpec, table.UpdateAddSortOrder:
			c.definitions, c.addsLayout = append(c.definitions, update), true
		case table.UpdateAddSnapshot:
			c.snapshots[u.Snapshot.SnapshotID] = update
		case table.UpdateRemoveStatistics, table.UpdateRemovePartitionStatistics:
			if !slices.ContainsFunc(c.unpublished, func(st step) bool { return st.Snapshot == u.SnapshotID }) {
				return unstageable("snapshot %d is not its own, and main may use its statistics; remove them without `warehouse=branch:…`", u.SnapshotID)
			}
			c.statistics = append(c.statistics, update)
		case table.UpdateSetStatistics, table.UpdateSetPartitionStatistics:
			c.statistics = append(c.statistics, update)
		case table.UpdateSetSnapshotRef, table.UpdateRemoveSnapshotRef:
			if u.Ref != table.MainBranch {
				return unstageable("it is main here, and has no branches or tags of its own; write to main in place of %q, or use the catalog without `warehouse=branch:…`", u.Ref)
			}
		case table.UpdateSetDefaultSpec, table.UpdateSetDefaultSortOrder, table.UpdateSetProperties, table.UpdateRemoveProperties,
			table.UpdateAssignUUID, table.UpdateSetLocation, table.UpdateUpgradeFormatVersion:
		default:
			return unstageable("%s would reach main and the other branches too; expire snapshots and do other upkeep without `warehouse=branch:…`", u.Action)
		}
	}
	return c.checkIDs(updates)
}

// checkIdentity refuses what only the whole table can do.
func (c *viewCommit) checkIdentity() error {
	switch before := c.Metadata; {
	case before.TableUUID() != c.after.TableUUID():
		return unstageable("a table's UUID may not change")
	case strings.TrimSuffix(before.Location(), "/") != strings.TrimSuffix(c.after.Location(), "/"):
		return unstageable("all branches share the table's location, %s; leave the location out, or move the table without `warehouse=branch:…`", before.Location())
	case before.Version() != c.after.Version():
		return unstageable("all branches share the table's format version, %d; ask for that, or upgrade the table without `warehouse=branch:…`", before.Version())
	case c.after.CurrentSchema().NumFields() == 0:
		return unstageable("a table needs a column")
	}
	for _, spec := range c.after.PartitionSpecs() {
		lacking := lacksSource(spec, c.real.CurrentSchema())
		switch retyped := retypedSource(spec, c.Metadata.CurrentSchema(), c.after.CurrentSchema()); {
		case retyped != "":
			// Manifests hold partition values in the column's type, and a rollback would have both kinds in one snapshot.
			return unstageable("the table is or was partitioned by %s, so that column must keep its type; replace the table without `warehouse=branch:…`", retyped)
		case lacking == "" || c.real.PartitionSpecByID(spec.ID()) != nil:
		case !IsPlaceholder(c.real):
			// Java's readers look up the columns of every spec that a table has, and older ones fail on a missing one.
			return unstageable("main lacks the column of the partition field %s, and some engines could no longer read it; publish the column first, and then partition by it", lacking)
		case len(otherBranches(c.real, c.branch)) > 0:
			return sharedPlaceholder(c.real, c.branch)
		}
	}
	return nil
}

// retypedSource names a column of a spec that gets a type which is not just wider, or returns "".
func retypedSource(spec iceberg.PartitionSpec, from, to *iceberg.Schema) string {
	for _, field := range spec.Fields() {
		old, had := from.FindFieldByID(field.SourceID())
		if now, has := to.FindTypeByID(field.SourceID()); had && has && !Widens(old.Type, now) {
			return old.Name
		}
	}
	return ""
}

// define starts the commit with the definitions. They reserve their ids, and main goes on using its own.
func (c *viewCommit) define() (table.TableCommit, error) {
	commit := table.TableCommit{Identifier: Ident(c.name), Requirements: []table.Requirement{table.AssertTableUUID(c.real.TableUUID())}}
	// Main may have changed its schema since the branch did, and then the view's is new to the table.
	viewed, updates, err := register(c.real, c.Metadata.CurrentSchema())
	if err != nil {
		return commit, err
	}
	current := c.real.CurrentSchema().ID
	if c.addsLayout {
		// A catalog binds a spec or a sort order to the current schema.
		updates = slices.Concat(updates, []table.Update{table.NewSetCurrentSchemaUpdate(viewed)}, c.definitions, []table.Update{table.NewSetCurrentSchemaUpdate(current)})
		if last := c.real.LastPartitionSpecID(); last != nil {
			commit.Requirements = append(commit.Requirements, table.AssertLastAssignedPartitionID(*last))
		}
	} else {
		updates = append(updates, slices.DeleteFunc(c.definitions, func(u table.Update) bool { return u.Action() == table.UpdateSetCurrentSchema })...)
	}
	if commit.Updates = updates; len(updates) > 0 {
		commit.Requirements = append(commit.Requirements, table.AssertCurrentSchemaID(current), table.AssertLastAssignedFieldID(c.real.LastColumnID()))
	}
	return commit, nil
}

// newCommits returns the engine's snapshots, oldest first, and the snapshot that they build on.
func (c *viewCommit) newCommits() (commits []*table.Snapshot, onto *table.Snapshot, _ error) {
	onto = c.after.CurrentSnapshot()
	for onto != nil && c.snapshots[onto.SnapshotID] != nil && len(commits) < len(c.snapshots) {
		commits = append(commits, onto)
		parent := onto.ParentSnapshotID
		if onto = c.after.SnapshotByID(orZero(parent)); onto == nil && parent != nil && *parent != -1 {
			return nil, nil, fmt.Errorf("%w: the table has no snapshot %d", table.ErrCommitFailed, *parent)
		}
	}
	if len(commits) < len(c.snapshots) {
		return nil, nil, unstageable("the commit adds a snapshot that is not on main; unset spark.wap.id and the like, since the whole catalog is a branch already")
	}
	slices.Reverse(commits)
	return commits, onto, nil
}

// stagedAt returns the shape that the branch stages up to a snapshot: its head, or one that it is set back to.
func (c *viewCommit) stagedAt(s *table.Snapshot) (shape, error) {
	if SameID(IDOf(s), IDOf(c.Metadata.CurrentSnapshot())) {
		return shapeOf(c.Metadata), nil
	}
	at := slices.IndexFunc(c.unpublished, func(st step) bool { return st.Snapshot == s.SnapshotID })
	if at < 0 && (c.followsMain() || !SameID(c.at, IDOf(s))) {
		return shape{}, unstageable("snapshot %d is not one of its commits, nor the one that it started from; to undo a publish, run `wapgate rollback`", s.SnapshotID)
	}
	staged, _, err := stagedShape(c.real, c.unpublished[:at+1])
	return staged.withoutOwnProperties(), err
}

// moves returns the updates that add the snapshots and move the branch. There are none if the view stays as it is.
func (c *viewCommit) moves(ctx context.Context) ([]table.Update, error) {
	commits, onto, err := c.newCommits()
	if err != nil {
		return nil, err
	}
	head := c.Metadata.CurrentSnapshot()
	// CREATE OR REPLACE starts a new history, and a publish needs one that leads on from main's.
	replaces := onto == nil && head != nil
	if replaces {
		onto = head
	} else if len(commits) > 0 && !SameID(IDOf(onto), IDOf(head)) {
		return nil, fmt.Errorf("%w: the commit does not build on the branch's head", table.ErrCommitFailed)
	}
	before, err := c.stagedAt(onto)
	if err != nil {
		return nil, err
	}
	st := stagingBetween(before, shapeOf(c.after))
	misread := unreadable(before.schema, c.after.CurrentSchema())
	st.Creates, st.Replaces = !c.Exists(), replaces || misread != "" && onto == nil && c.Exists()
	if misread != "" && onto != nil && !replaces {
		return nil, unstageable("to %s, its rows must be written again; use CREATE OR REPLACE", misread)
	}
	if Drops(before.schema, c.after.CurrentSchema()) != "" {
		st.LastSpec = new(lastSpecID(c.after))
	}
	if err := c.checkStaging(st, before); err != nil {
		return nil, err
	}

	var updates []table.Update
	summary := iceberg.Properties{}
	if err := st.addTo(summary); err != nil {
		return nil, err
	}
	var shift int64
	if st.Replaces || len(commits) == 0 && !st.empty() {
		own, err := c.ownCommit(ctx, onto, summary, st.Replaces, commits)
		if err != nil {
			return nil, err
		}
		updates, onto, summary = []table.Update{table.NewAddSnapshotUpdate(own)}, own, nil
		if c.real.Version() > 1 {
			shift = 1
		}
	}
	for _, s := range commits {
		amended := *s
		amended.ParentSnapshotID, amended.SequenceNumber = IDOf(onto), s.SequenceNumber+shift
		amended.Summary = c.summaryFor(&amended, summary)
		add, err := tablemeta.Amend(c.snapshots[s.SnapshotID], table.NewAddSnapshotUpdate(&amended))
		if err != nil {
			return nil, err
		}
		updates, onto, summary = append(updates, add), s, nil
	}
	if SameID(IDOf(onto), IDOf(head)) {
		return nil, nil
	}
	return append(updates, moveBranch(c.real, c.branch, onto.SnapshotID)), nil
}

// checkStaging proves that the view will be what the engine asked for.
func (c *viewCommit) checkStaging(st staging, before shape) error {
	if st.empty() {
		return nil
	}
	staged, err := st.apply(before)
	if err != nil {
		return err
	}
	if !staged.schema.Equals(c.after.CurrentSchema()) {
		return unstageable("wapgate cannot describe this change of schema field by field; make it in smaller steps")
	}
	if st.Creates && c.after.LastColumnID() == c.real.LastColumnID() {
		return fmt.Errorf("%w: another branch has created a table of that name meanwhile", table.ErrCommitFailed)
	}
	return staged.check(c.after, c.real.NameMapping())
}

// claimsRemoved is the summary of an engine's snapshot, less the keys that only wapgate may set.
func claimsRemoved(s *table.Snapshot) *table.Summary {
	properties := iceberg.Properties{}
	maps.Copy(properties, summaryOf(s))
	maps.DeleteFunc(properties, func(key, _ string) bool {
		return strings.HasPrefix(key, ownProperty) && key != KeyAuthor && key != KeyMaskKey
	})
	return &table.Summary{Operation: operationOf(s), Properties: properties}
}

// summaryFor adds wapgate's own keys to the summary of one of the engine's snapshots.
func (c *viewCommit) summaryFor(s *table.Snapshot, own iceberg.Properties) *table.Summary {
	properties := maps.Clone(summaryOf(s))
	maps.Copy(properties, own)
	if c.author != "" {
		properties[KeyAuthor] = c.author
	}
	if writtenAs(s) == s.SequenceNumber {
		delete(properties, keyWrittenAs)
	}
	return &table.Summary{Operation: operationOf(s), Properties: properties}
}

// ownCommit stores a snapshot that carries a staging: an append of nothing, or a delete of everything. The engine's commits follow it.
func (c *viewCommit) ownCommit(ctx context.Context, onto *table.Snapshot, summary iceberg.Properties, empties bool, followers []*table.Snapshot) (*table.Snapshot, error) {
	change, err := unchanged(ctx, c.name, c.table, onto)
	if err != nil {
		return nil, err
	}
	d, err := change.newDraft(onto)
	if err != nil {
		return nil, err
	}
	e := edit{operation: table.OpAppend, summary: summary, schemaID: c.after.CurrentSchema().ID}
	if c.author != "" {
		e.summary[KeyAuthor] = c.author
	}
	if empties {
		old, err := change.reader.view(ctx, onto)
		if err != nil {
			return nil, err
		}
		if e.remove, err = change.reader.filesOf(ctx, old.manifests); err != nil {
			return nil, err
		}
		e.operation = table.OpDelete
	}
	if _, err := d.add(ctx, e); err != nil {
		return nil, err
	}
	if len(followers) > 0 {
		d.last().TimestampMs = followers[0].TimestampMs
	}
	return d.last(), d.store(ctx)
}
