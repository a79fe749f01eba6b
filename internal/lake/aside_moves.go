package lake

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// keyMoves is the property of a snapshot's summary that lists the moves of which the commit is a part.
const keyMoves = ownProperty + "quarantine"

const movesVersion = 1

// ErrHalfMoved is wrapped by the error for a branch that has a move's rows in both of its tables.
var ErrHalfMoved = errors.New("a quarantine stopped halfway")

// RowMove is one setting aside of rows. Its parts are one commit on the table To, and some amended ones
// on the table From. Each carries the move in its summary, so an audit can tell when a part is missing.
type RowMove struct {
	ID   string `json:"id"`
	From string `json:"from"`
	To   string `json:"to"`
	// Rows counts all that moved, and Commits the commits of From that lost some.
	Rows    int64 `json:"rows"`
	Commits int   `json:"commits"`
	// First is the origin of the first of those commits, and Tip that of the branch's last commit to From when the move began.
	First string `json:"first"`
	Tip   string `json:"tip"`
}

// NewMove describes a move of rows to a side table, out of some of the change's commits, which are given oldest first.
func (c *TableChange) NewMove(to string, rows int64, amended []Commit) RowMove {
	return RowMove{
		ID: uuid.NewString(), From: c.Name, To: to, Rows: rows, Commits: len(amended),
		First: c.originOf(amended[0]), Tip: c.originOf(c.Commits[len(c.Commits)-1]),
	}
}

func (c *TableChange) originOf(commit Commit) string {
	return originOf(c.Table.SnapshotByID(commit.Snapshot))
}

// NewPaths lists the data files that the commit adds, by partition and then
// by name. A writer numbers the files of its partitions in no fixed order.
func (c Commit) NewPaths() []string {
	units := OnlyIn(c.Added, c.Removed)
	slices.SortFunc(units, func(a, b Unit) int {
		return cmp.Or(cmp.Compare(partitionKey(a.Data), partitionKey(b.Data)), cmp.Compare(path.Base(a.Data.FilePath()), path.Base(b.Data.FilePath())),
			cmp.Compare(a.Data.FilePath(), b.Data.FilePath()))
	})
	return lists.Map(units, func(u Unit) string { return u.Data.FilePath() })
}

// RewroteSinceMove reports that the branch has removed rows from its own files since some were set aside. A job that
// overwrites its load does that, and then brings again the rows that the side table holds.
func (c *TableChange) RewroteSinceMove() (bool, error) {
	moves, err := MovesOf(c.Commits)
	if err != nil {
		return false, err
	}
	own, moved := map[string]bool{}, false
	for _, commit := range c.Commits {
		if moved && slices.ContainsFunc(commit.Removed, func(u Unit) bool { return own[u.Data.FilePath()] }) {
			return true, nil
		}
		for _, added := range commit.NewPaths() {
			own[added] = true
		}
		moved = moved || slices.ContainsFunc(moves, func(m RowMove) bool { return m.Tip == c.originOf(commit) })
	}
	return false, nil
}

type moveList struct {
	Version int       `json:"version"`
	Moves   []RowMove `json:"moves"`
}

// Moves returns the moves of which the commit is a part.
func (c Commit) Moves() ([]RowMove, error) {
	text, ok := c.Summary[keyMoves]
	if !ok {
		return nil, nil
	}
	var list moveList
	err := json.Unmarshal([]byte(text), &list)
	if list.Version > movesVersion {
		return nil, fmt.Errorf("commit %d has a quarantine record of version %d, and this wapgate reads up to %d; upgrade it", c.Snapshot, list.Version, movesVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("the quarantine record of commit %d is damaged: %w", c.Snapshot, err)
	}
	return list.Moves, nil
}

// MovesOf returns the moves of which some commits are parts.
func MovesOf(commits []Commit) (all []RowMove, _ error) {
	for _, c := range commits {
		moves, err := c.Moves()
		if err != nil {
			return nil, err
		}
		all = append(all, moves...)
	}
	return all, nil
}

// SetMoves makes a summary list these moves and no others.
func SetMoves(summary iceberg.Properties, moves ...RowMove) error {
	if len(moves) == 0 {
		delete(summary, keyMoves)
		return nil
	}
	text, err := json.Marshal(moveList{movesVersion, moves})
	summary[keyMoves] = string(text)
	return err
}

// InMove reports that a commit with this summary is a part of some move.
func InMove(summary map[string]string) bool { return summary[keyMoves] != "" }

// isPart takes a record that can't be read for none, so that its move counts as incomplete.
func (m RowMove) isPart(c Commit) bool {
	moves, _ := c.Moves()
	return slices.Contains(moves, m)
}

// PartsOn counts the move's commits in the history of a table's ref.
func (m RowMove) PartsOn(meta table.Metadata, ref string) (parts int) {
	for _, s := range lineage(meta, meta.SnapshotByName(ref)) {
		if m.isPart(summarized(&s).Commit) {
			parts++
		}
	}
	return parts
}

// Pending proves, of the table From, that the move's rows never left it. To find no part
// of the move is not enough: the commit that lost them may have expired since.
func (m RowMove) Pending(meta table.Metadata, branch string) bool {
	hasFirst := func(ref string) bool {
		return slices.ContainsFunc(lineage(meta, meta.SnapshotByName(ref)), func(s table.Snapshot) bool { return originOf(&s) == m.First })
	}
	return m.PartsOn(meta, branch)+m.PartsOn(meta, table.MainBranch) == 0 && (hasFirst(branch) || hasFirst(table.MainBranch))
}

// wholeAfter reports that, once a change is published, main has so many of the move's commits on a table.
func (m RowMove) wholeAfter(c *TableChange, parts int) bool {
	if c == nil {
		return false
	}
	for _, commit := range c.Commits {
		if m.isPart(commit) {
			parts--
		}
	}
	return parts <= 0 || m.PartsOn(c.Table.Metadata(), table.MainBranch) >= parts
}

// CheckMoves refuses a change that holds only some parts of a move, and so would lose its rows or double them.
func (c *Change) CheckMoves() error {
	for _, t := range c.Tables {
		moves, err := MovesOf(t.Commits)
		if err != nil {
			return onTable(t.Name, err)
		}
		for _, m := range moves {
			if err := c.checkMove(m); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Change) checkMove(m RowMove) error {
	rows, from := format.Plural(m.Rows, "row"), c.Table(m.From)
	switch {
	case !m.wholeAfter(c.Table(m.To), 1):
		return fmt.Errorf("the change lacks the commit to %s that holds %s set aside from %s, and would lose them; "+
			"publish both tables together, with that `quarantine` in the config, or write the branch again", m.To, rows, m.From)
	case m.wholeAfter(from, m.Commits):
		return nil
	case from != nil && m.Pending(from.Table.Metadata(), c.Branch):
		return fmt.Errorf("%w: %s holds %s that it has yet to take from %s; run `wapgate quarantine %s` again", ErrHalfMoved, m.To, rows, m.From, c.Branch)
	}
	return fmt.Errorf("the change lacks the commits to %s from which %s were set aside in %s, and could double them; delete the branch and write it again", m.From, rows, m.To)
}

// HoldsOnlyMoves reports that some commits of a table do nothing but take the rows that were moved to it.
func HoldsOnlyMoves(name string, commits []Commit) bool {
	for _, c := range commits {
		moves, _ := c.Moves()
		takesRows := slices.ContainsFunc(moves, func(m RowMove) bool { return m.To == name })
		if len(c.Removed) > 0 || len(c.Added) > 0 && !takesRows {
			return false
		}
	}
	return true
}

// adviseOnSide rewords the conflict of a side table that another branch created or widened first.
func (c *TableChange) adviseOnSide(err error, steps []step) error {
	commits := lists.Map(steps, func(st step) Commit { return st.Commit })
	if !IsConflict(err) || !HoldsOnlyMoves(c.Name, commits) || !slices.ContainsFunc(commits, func(c Commit) bool { return InMove(c.Summary) }) {
		return err
	}
	return &ConflictError{Reason: fmt.Sprintf("main has since gained this side table, or some of its columns; run `wapgate quarantine %s` again", c.branch)}
}
