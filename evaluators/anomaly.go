package evaluators

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/anomaly"
	"github.com/wapgate/wapgate/internal/measure/learn"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/profile"
	"github.com/wapgate/wapgate/internal/measure/scan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

func init() { registry["anomaly"] = gatherAnomaly }

// watched is a table with a watch, and how it is profiled.
type watched struct {
	*table
	request measure.ProfileRequest
	// empty reports that the branch has a load for it with no rows.
	empty bool
}

// gatherAnomaly sets each watched table's load against its history.
func gatherAnomaly(ctx context.Context, s *subject, in *facts.Input) error {
	var all []watched
	unchanged := !slices.ContainsFunc(s.Change.Tables, (*lake.TableChange).Changed)
	for _, t := range s.tables {
		if t.rules.Watch == nil || !t.audited() {
			continue
		}
		request, err := t.profileRequest()
		if err != nil {
			return fmt.Errorf("%s: watch: %w", t.rules.Watch.Place, err)
		}
		if empty := t.loadsNothing() || unchanged && t.Unwritten; empty || t.Changed() {
			all = append(all, watched{t, request, empty})
			if err := s.Session.PrefetchProfile(ctx, request); err != nil {
				return err
			}
		}
	}
	// It comes last, when the columns that look like personal data are known.
	var judge func() error
	judge = func() error {
		if len(s.waiting) > 0 {
			s.thenTry(judge)
			return nil
		}
		for _, w := range all {
			judged, err := w.judge(ctx, s, in, len(all))
			if err != nil {
				return err
			}
			// A rollback restores old rows, and a compaction or a delete adds none. Their profiles are still kept, for the next load.
			if in.Action != facts.ActionRollback && (w.empty || in.Tables[w.Name].RowsAdded > 0) {
				in.Anomaly.Tables = append(in.Anomaly.Tables, judged)
			}
		}
		s.Session.SaveProfiles(ctx)
		return nil
	}
	if len(all) > 0 {
		s.thenTry(judge)
	}
	return nil
}

// loadsNothing reports whether all of the branch's commits are appends of no files. One that stages a change is no load.
func (t *table) loadsNothing() bool {
	loads := slices.ContainsFunc(t.Commits, func(c lake.Commit) bool { return !c.Stages() })
	return loads && !slices.ContainsFunc(t.Commits, func(c lake.Commit) bool {
		return c.Operation != "append" || len(c.Added)+len(c.Removed) > 0
	})
}

// profileRequest chooses what is profiled: every column, and every field of a struct, that isn't ignored.
func (t *table) profileRequest() (measure.ProfileRequest, error) {
	watch := t.rules.Watch
	request := measure.ProfileRequest{Table: t.Name, Keep: 1}
	for _, name := range watch.Ignore {
		// A namespace's watch may name columns that only some of its tables have.
		if _, err := t.field(name); err != nil && !watch.Shared && !t.everHad(name) {
			return request, err
		}
	}
	if watch.Column != "" {
		f, err := t.field(watch.Column)
		if err != nil {
			return request, err
		}
		column, err := t.profileColumn(f)
		switch {
		case err != nil:
			return request, err
		case column.Restricted:
			return request, fmt.Errorf("%s.%s is restricted, and findings would name its periods; watch another column, or write `watch: true`", t.Name, f.Path)
		case column.Kind != profile.Time:
			return request, fmt.Errorf("%s.%s is a %s, and periods need a date or a timestamp; without one, write `watch: true`", t.Name, f.Path, f.Type)
		case watch.Grain == "hour" && f.Type.Type() == "date":
			return request, fmt.Errorf("%s.%s is a date, so it has no hours; use `grain: day`", t.Name, f.Path)
		}
		request.Time, request.Grain, request.Keep = &column, watch.Grain, anomaly.Kept(watch.Grain)
	}
	for _, f := range mask.Fields(t.Head.Schema) {
		_, isStruct := f.Type.(*iceberg.StructType)
		ignored := slices.ContainsFunc(watch.Ignore, func(name string) bool { return overlaps(name, f.Path) })
		if column, err := t.profileColumn(f); err == nil && !isStruct && !ignored && !strings.EqualFold(f.Path, watch.Column) {
			if t.alike.IsVolatile(f) {
				// Each rebuild overwrites its history, so only its nulls say anything.
				column.Kind, column.Restricted = profile.Opaque, true
			}
			request.Columns = append(request.Columns, column)
		}
	}
	return request, nil
}

// profileColumn fails for a field that a row has no one value of, or that can't be read.
func (t *table) profileColumn(f mask.Field) (c measure.ProfileColumn, err error) {
	c = measure.ProfileColumn{Column: profile.Column{Name: f.Path}, Type: f.Type, Top: f.Top()}
	if _, readable := scan.SQLType(c.Top.Type); !readable {
		return c, fmt.Errorf("%s.%s is a %s, which can't be read", t.Name, c.Top.Name, c.Top.Type)
	}
	c.Restricted = t.restricted.Touches(f)
	switch name, _, _ := strings.Cut(f.Type.Type(), "("); {
	case c.Restricted:
	case slices.Contains([]string{"int", "long", "float", "double", "decimal"}, name):
		c.Kind = profile.Number
	case slices.Contains([]string{"string", "boolean", "uuid"}, name):
		c.Kind = profile.Text
	case name == "date" || strings.HasPrefix(name, "timestamp"):
		c.Kind = profile.Time
	}
	c.SQL, err = t.column(f.Path)
	return c, err
}

// judge shares the budget of false alarms among so many tables.
func (w watched) judge(ctx context.Context, s *subject, in *facts.Input, tables int) (*facts.Watched, error) {
	watch := w.rules.Watch
	t := anomaly.Table{
		Columns: lists.Map(w.request.Columns, func(c measure.ProfileColumn) profile.Column { return c.Column }),
		Grain:   watch.Grain, FalseAlarms: watch.FalseAlarms.Share() / float64(tables),
		Unusual: slices.Concat(lists.Map(watch.Unusual, config.Moment.Hours)...),
		Hidden:  func(column string) bool { return isSuspect(in, column, w.Name) },
	}
	judge := w.byCommits
	if w.request.Time != nil {
		t.Time, t.HasHours, judge = w.request.Time.Name, w.request.Time.Type.Type() != "date", w.byPeriods
	}
	result, err := judge(ctx, s, t)
	if err != nil {
		return nil, err
	}
	approvers := config.Approvers{Role: w.rules.Owner, Count: 1}
	if watch.Approvers != nil {
		approvers = *watch.Approvers
	}
	number := func(x float64) facts.Number {
		return facts.Number(strconv.FormatFloat(anomaly.Rounded(x), 'f', -1, 64))
	}
	return &facts.Watched{
		Table: w.Name, Column: t.Time, Grain: result.Grain, Role: approvers.Role, Count: approvers.Count,
		History: result.History, Needs: learn.Needs, Threshold: number(result.Threshold), Place: facts.Place(watch.Place),
		Signals: lists.Map(result.Signals, func(s anomaly.Signal) facts.Signal {
			return facts.Signal{
				Period: s.Period, Measure: s.Measure, Column: s.Column, Subject: s.Subject, WholeLoad: s.WholeLoad,
				Observed: number(s.Observed), Low: number(s.Low), High: number(s.High), Score: number(s.Score), Text: s.Text, Chart: s.Chart,
			}
		}),
	}, nil
}

// scheduleCommits of main tell whether a period takes one load or many. That is three days of loads every five minutes.
const scheduleCommits = 3 * 24 * 12

func (w watched) byPeriods(ctx context.Context, s *subject, t anomaly.Table) (anomaly.Result, error) {
	load := anomaly.Load{Empty: w.empty, Unwritten: w.Unwritten, MainRows: w.Base.Rows(), Loads: w.MainLoads(scheduleCommits)}
	load.Read = func(grain string) (profile.Change, error) {
		w.request.Grain, w.request.Keep = grain, anomaly.Kept(grain)
		return s.Session.Profiles(ctx, w.request)
	}
	return anomaly.JudgePeriods(t, load)
}

func (w watched) byCommits(ctx context.Context, s *subject, t anomaly.Table) (anomaly.Result, error) {
	loads, erasure, err := w.pastLoads(ctx, s)
	if err != nil {
		return anomaly.Result{}, err
	}
	var main, branch []anomaly.Commit
	for _, snapshot := range slices.Backward(loads) {
		main = append(main, anomaly.Commit{ID: snapshot.SnapshotID, Time: time.UnixMilli(snapshot.TimestampMs).In(s.Config.Location)})
	}
	w.request.Erasure = erasure
	profiles, err := s.Session.CommitProfiles(ctx, w.request, lists.Map(main, func(c anomaly.Commit) int64 { return c.ID }))
	if err != nil {
		return anomaly.Result{}, err
	}
	for i, c := range main {
		main[i].Profile = profiles[profile.Period(c.ID)]
	}
	// A branch's summaries are only claims, so each commit that adds rows is judged, unless it rewrites as many.
	for _, c := range w.Commits {
		if p := profiles[profile.Period(c.Snapshot)]; p.Rows > 0 && (isLoad(c.Operation) || p.Rows > lake.Rows(c.Removed) || len(w.Commits) == 1) {
			branch = append(branch, anomaly.Commit{Time: c.Time.In(s.Config.Location), Profile: p})
		}
	}
	if w.empty && len(main) > 0 {
		branch = append(branch, anomaly.Commit{Time: main[len(main)-1].Time, Profile: &profile.Profile{}})
	}
	return anomaly.JudgeCommits(t, main, branch), nil
}

// pastLoads returns the commits of main that are history, newest first, and the snapshot that the last erasure since the oldest left.
func (w watched) pastLoads(ctx context.Context, s *subject) (loads []*icetable.Snapshot, erasure *int64, _ error) {
	var erasures []ledger.SealedTable
	// Leaving out an erasure's commits takes history further back, where there may be another.
	for {
		if loads = w.loadsBut(erasures); len(loads) == 0 {
			return nil, nil, nil
		}
		found, err := s.Erasures(ctx, w.TableChange, loads[len(loads)-1])
		if err != nil {
			return nil, nil, err
		}
		if len(found) <= len(erasures) {
			return loads, erasure, nil
		}
		erasures, erasure = found, found[0].After
	}
}

// loadsBut leaves out the overwrites in which some erasures only wrote old rows again. They would teach that loading a file twice is usual.
func (w watched) loadsBut(erasures []ledger.SealedTable) (loads []*icetable.Snapshot) {
	for _, snapshot := range w.MainCommits(scheduleCommits) {
		// The oldest that is left can't be told from its parent.
		whole := snapshot.ParentSnapshotID == nil || w.ParentOf(snapshot) != nil
		if snapshot.Summary == nil || !isLoad(string(snapshot.Summary.Operation)) || !whole || len(loads) == anomaly.Kept("commit") {
			continue
		}
		erases := slices.ContainsFunc(erasures, func(e ledger.SealedTable) bool { return lake.Spans(w.Table, e.Before, e.After, snapshot.SnapshotID) })
		if !erases || snapshot.Summary.Operation == icetable.OpAppend || lake.RowsGained(snapshot) > 0 {
			loads = append(loads, snapshot)
		}
	}
	return loads
}

func isLoad(operation string) bool { return operation == "append" || operation == "overwrite" }
