package lake

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// A side table has its source's columns, and these.
const (
	// ColumnReasons holds the names of the checks that a row failed, sorted, with ReasonSeparator between them.
	ColumnReasons = "quarantine_reasons"
	ColumnBranch  = "quarantine_branch"
	ColumnTime    = "quarantined_at"

	ReasonSeparator = "\n"
)

// Reason spells a check's name for ColumnReasons. The name of a check in SQL may span lines.
func Reason(check string) string { return strings.ReplaceAll(check, ReasonSeparator, " ") }

// IsSideColumn reports that a name is that of one of a side table's own columns.
func IsSideColumn(name string) bool {
	return slices.ContainsFunc([]string{ColumnReasons, ColumnBranch, ColumnTime}, func(own string) bool { return strings.EqualFold(own, name) })
}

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
		for _, commit := range t.Commits {
			moves, err := commit.Moves()
			if err != nil {
				return onTable(t.Name, err)
			}
			for _, m := range moves {
				if err := c.checkMove(m); err != nil {
					return err
				}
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
	case from != nil && m.PartsOn(from.Table.Metadata(), c.Branch) == 0:
		return fmt.Errorf("%w: %s holds %s that it has yet to take from %s; run `wapgate quarantine %s` again", ErrHalfMoved, m.To, rows, m.From, c.Branch)
	}
	return fmt.Errorf("the change lacks the commits to %s from which %s were set aside in %s, and could double them; write the branch again", m.From, rows, m.To)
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
