package server

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/present/view"
)

// desk works a board with a clock of its own. Each audit takes a second, and passes.
type desk struct {
	*board
	survey *inside.Survey
	now    time.Time
}

// newDesk has the open branches b0, b1 and so on, of which the last is the newest.
func newDesk(branches int) *desk {
	d := &desk{board: newBoard(""), survey: &inside.Survey{}, now: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)}
	for i := range branches {
		b := inside.Branch{Name: fmt.Sprint("b", i), Tables: []string{"sales.orders"}, Updated: d.now.Add(time.Duration(i-branches) * time.Hour)}
		b.State = engine.BranchOpen
		d.survey.Branches = append(d.survey.Branches, b)
	}
	return d
}

func (d *desk) audit() string {
	branch, turn := d.next(d.survey, d.now)
	began := d.now
	d.now = d.now.Add(time.Second)
	if turn > 0 {
		d.record(branch.Name, &kept{Summary: view.Summary{Verdict: view.Ready}, stamp: branch.Stamp, basis: d.survey.Basis}, began, d.now)
	}
	return branch.Name
}

func TestTheBranchesOnTheScreenAreAuditedFirstAndThenTheNewest(t *testing.T) {
	d := newDesk(4)
	d.look([]string{"b1"}, d.now)
	got := []string{d.audit(), d.audit(), d.audit(), d.audit(), d.audit()}
	if want := []string{"b1", "b3", "b2", "b0", ""}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestNeitherABusyMainNorARestlessBranchKeepsTheInboxFromFilling(t *testing.T) {
	d := newDesk(300)
	audits := map[string]int{}
	for i := range 1500 {
		d.look([]string{"b0", "b1"}, d.now)
		d.survey.Basis, d.survey.Branches[0].Stamp = fmt.Sprint(i), fmt.Sprint(i)
		audits[d.audit()]++
	}
	d.survey.Basis = "moved again"
	for i, known := range d.standings(d.survey, d.now)[1:] {
		if name := fmt.Sprint("b", i+1); known.Verdict != view.Ready || known.current || known.audited.IsZero() || audits[name] < 2 {
			t.Fatalf("after %d audits, %s is %+v", audits[name], name, known)
		}
	}
}

func TestSurveysTakeLittleOfTheTimeThatFillsTheInbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, surveys, audits := newDesk(300), 0, 0
		takeSurvey := func() (*inside.Survey, error) {
			surveys++
			time.Sleep(time.Second)
			return &inside.Survey{Branches: slices.Clone(d.survey.Branches)}, nil
		}
		for {
			branch, basis, turn, err := d.pick(takeSurvey)
			must(t, err)
			if turn == 0 {
				break
			}
			audits++
			// The last branch in the line gets a commit just before its audit, which a kept survey can't know.
			if branch.Name == "b0" {
				d.survey.Branches[0].Stamp = "moved"
			}
			began := time.Now()
			time.Sleep(time.Second / 10)
			d.record(branch.Name, &kept{Summary: view.Summary{Verdict: view.Ready}, stamp: branch.Stamp, basis: basis}, began, time.Now())
		}
		// One survey serves 200 of these audits. The third finds the commit, and the fourth that nothing is left.
		if surveys != 4 || audits != 301 || !d.standings(d.survey, time.Now())[0].current {
			t.Errorf("%d surveys served %d audits", surveys, audits)
		}
	})
}

func TestASlowAuditLetsTheOthersGoFirstAndThenGetsLonger(t *testing.T) {
	d := newDesk(3)
	d.look([]string{"b2"}, d.now)
	slow, turn := d.next(d.survey, d.now)
	d.record(slow.Name, nil, d.now, d.now.Add(turn))
	d.now = d.now.Add(turn)
	others := []string{d.audit(), d.audit()}
	again, longer := d.next(d.survey, d.now)
	if !slices.Equal(others, []string{"b1", "b0"}) || again.Name != "b2" || longer != 2*turn {
		t.Fatalf("after %s had %v came %q, and then %s had %v", slow.Name, turn, others, again.Name, longer)
	}
}

func TestAVerdictGrowsOldAndAFailureSooner(t *testing.T) {
	for verdict, life := range map[view.Progress]time.Duration{view.Ready: 10 * time.Minute, view.Unauditable: time.Minute} {
		d := newDesk(1)
		d.entries[d.audit()].kept.Verdict = verdict
		young, old := d.standings(d.survey, d.now.Add(life-time.Second))[0], d.standings(d.survey, d.now.Add(life))[0]
		if !young.current || old.current || old.Verdict != verdict {
			t.Errorf("%s is %+v, and then %+v", verdict, young, old)
		}
	}
}

func TestABoardForgetsBranchesAndRestsWhenNobodyLooks(t *testing.T) {
	d := newDesk(3)
	if d.wanted(d.now) {
		t.Error("nobody has looked yet")
	}
	d.look(nil, d.now)
	d.audit()
	if !d.wanted(d.now) || d.wanted(d.now.Add(time.Minute)) {
		t.Error("a look should last a minute")
	}
	d.survey.Branches = d.survey.Branches[:2]
	d.survey.Branches[1].State = engine.BranchPublished
	if got := []string{d.audit(), d.audit()}; !slices.Equal(got, []string{"b0", ""}) || len(d.entries) != 1 || d.wanted(d.now) {
		t.Errorf("it audited %q, and keeps %v", got, d.entries)
	}
}

func TestSpareWorkGivesWayOnlyWhenTheJobsNeedEveryWorker(t *testing.T) {
	q := newQueue(2, 0, time.Hour, slog.New(slog.DiscardHandler))
	hold := func() {
		release, err := q.hold(t.Context())
		must(t, err)
		t.Cleanup(release)
	}
	var errs []error
	q.spare(t.Context(), func(ctx context.Context) bool {
		for range 2 {
			hold()
			errs = append(errs, ctx.Err())
		}
		return false
	})
	if !slices.Equal(errs, []error{nil, context.Canceled}) {
		t.Errorf("after each job, the spare work had %v", errs)
	}
	q.spare(t.Context(), func(context.Context) bool {
		t.Error("it ran with no worker to spare")
		return false
	})
}

func TestSpareWorkGetsAShareOfAWorkerThatIsNeverFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(1, 1, time.Hour, slog.New(slog.DiscardHandler))
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Second)
		defer cancel()
		// Two callers keep the worker and the queue full, with jobs of a second.
		var callers sync.WaitGroup
		for range 2 {
			callers.Go(func() {
				for ctx.Err() == nil {
					began := time.Now()
					answer := q.do(t.Context(), func(context.Context) reply {
						time.Sleep(time.Second)
						return reply{status: 200}
					})
					if took := time.Since(began); answer.status != 200 || took > 7*time.Second {
						t.Errorf("a job got %d after %v", answer.status, took)
						return
					}
				}
			})
		}
		steps := 0
		for ctx.Err() == nil {
			time.Sleep(spareInterval)
			q.spare(ctx, func(ctx context.Context) bool {
				select {
				case <-time.After(1100 * time.Millisecond):
					steps++
				case <-ctx.Done():
				}
				return true
			})
		}
		callers.Wait()
		// Four steps fit in a loan, and there is one about every 22 seconds.
		if steps < 32 || steps > 40 {
			t.Errorf("%d steps ended", steps)
		}
	})
}
