// Package quarantine moves a branch's failing rows to their tables' side tables.
//
// It works in rounds, and commits nothing until the last. Each round asks the gate
// which checks block, writes the files that hold their culprits again without them, and
// drafts the branch with those files. So the last round has judged the very files that land.
package quarantine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/policy"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/support/backoff"
)

// Job is a quarantine of one branch.
type Job struct {
	Config *config.Config
	Lake   *lake.Lake
	Gates  *policy.Set
	// Open starts a reader on a change, as for an audit.
	Open          func(context.Context, *lake.Change) (*reader.Reader, error)
	Branch, Actor string
	Now           time.Time
}

// Result is what a quarantine did.
type Result struct {
	Branch string `json:"branch"`
	// Tables are those that lost rows.
	Tables []Table `json:"tables"`
	// Refused, if it isn't empty, says why no row was moved although some fail.
	Refused string `json:"refused,omitempty"`
	// StillBlocking holds the findings of the checks that added rows still fail, as in a table without a side table.
	StillBlocking []string `json:"still_blocking"`
}

// Table counts the rows that moved from one table to its side table, and those that the branch still adds to it.
type Table struct {
	Name      string   `json:"table"`
	SideTable string   `json:"side_table"`
	Rows      int64    `json:"rows"`
	Kept      int64    `json:"kept"`
	Reasons   []Reason `json:"reasons"`
}

func (t Table) String() string {
	return fmt.Sprintf("%s: set %s aside in %s, and kept %s", t.Name, format.Plural(t.Rows, "row"), t.SideTable, format.Count(t.Kept))
}

// Reason counts the moved rows that failed one check. A row may have several.
type Reason struct {
	Check string `json:"check"`
	Rows  int64  `json:"rows"`
}

// refusal is a cause to leave the branch as it is, which lies in its rows.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// errOvertaken reports that another writer changed what the rows were sorted by.
var errOvertaken = &lake.ConflictError{Reason: "other writers keep changing the branch's tables; run the quarantine again"}

// Check refuses a job that can do nothing on any rows.
func (j Job) Check() error {
	if len(j.Config.SideTables()) == 0 {
		return fmt.Errorf("no table has a side table; give one a `quarantine` in %s", j.Config.Path)
	}
	if lake.IsStaged(j.Branch) {
		return errors.New("a staged snapshot has no branch to set rows aside on; write with spark.wap.branch")
	}
	return lake.CheckBranchName(j.Branch)
}

// Run moves the rows. It first puts right what an earlier run left unfinished.
func (j Job) Run(ctx context.Context) (*Result, error) {
	if err := j.Check(); err != nil {
		return nil, err
	}
	for attempt := 0; ; attempt++ {
		result := &Result{Branch: j.Branch, Tables: []Table{}, StillBlocking: []string{}}
		err := j.attempt(ctx, result)
		if cause, refused := errors.AsType[refusal](err); refused {
			result.Refused, err = cause.Error(), nil
		}
		if err == nil {
			return result, nil
		}
		if !errors.Is(err, errOvertaken) || attempt == backoff.Retries {
			return nil, err
		}
		if err := backoff.Sleep(ctx, backoff.Delay(attempt)); err != nil {
			return nil, err
		}
	}
}

func (j Job) attempt(ctx context.Context, result *Result) error {
	if err := j.repair(ctx); err != nil {
		return err
	}
	change, err := j.Lake.Resolve(ctx, j.Branch)
	if err != nil {
		return err
	}
	if err := change.CheckMoves(); errors.Is(err, lake.ErrHalfMoved) {
		return errOvertaken
	} else if err != nil {
		return err
	}
	r, err := j.Open(ctx, change)
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // Only a scratch folder is at stake.
	s := &sorting{Job: j, reader: r}
	defer s.removeUnused()
	blocking, err := s.sort(ctx)
	if err != nil {
		return err
	}
	for _, c := range blocking {
		result.StillBlocking = append(result.StillBlocking, c.message)
	}
	for _, l := range s.losing() {
		reasons, err := l.reasons(ctx, r.DB)
		if err != nil {
			return err
		}
		result.Tables = append(result.Tables, Table{Name: l.Name, SideTable: l.rules.Quarantine.Table, Rows: l.movedRows, Kept: l.now.gained, Reasons: reasons})
	}
	return s.land(ctx)
}
