package quarantine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/evaluators"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report/format"
)

// sorting is one attempt to part a branch's good rows from its bad ones.
type sorting struct {
	Job
	// reader reads the branch as the rounds so far would leave it.
	reader *reader.Reader
	loads  []*load
	// sent says that a commit may name the files that were written.
	sent bool
}

// check is an expectation, as one round measured it.
type check struct {
	*facts.Check
	culprits plan.Culprits
	// message is that of the gate's finding, if the check blocks.
	message string
}

// id tells a check from the others, and from its own other tiers.
func (c check) id() string { return fmt.Sprint(c.Table, c.Name, c.Severity, c.Scope, c.AllowedPct) }

// losing returns the loads from which rows move.
func (s *sorting) losing() []*load {
	return slices.DeleteFunc(slices.Clone(s.loads), func(l *load) bool { return l.movedRows == 0 })
}

// sort takes rounds until one moves no row, and returns the checks that still block.
func (s *sorting) sort(ctx context.Context) ([]check, error) {
	if err := s.findLoads(ctx); err != nil {
		return nil, err
	}
	failedAtFirst, hasBlocked := map[string]int64{}, map[string]bool{}
	for round := 0; ; round++ {
		checks, err := s.judge(ctx)
		if err != nil {
			return nil, err
		}
		// A check that has blocked loses all its failing rows, even if `mostly` lets it pass halfway.
		var blocking, mending []check
		for _, c := range checks {
			if round == 0 {
				failedAtFirst[c.id()] = c.Failing
			}
			if c.message != "" {
				blocking, hasBlocked[c.id()] = append(blocking, c), true
			}
			if hasBlocked[c.id()] {
				mending = append(mending, c)
			}
		}
		// Twins come last, so that the one that stays is one that passes the other checks.
		moved, err := s.takeRound(ctx, mending, (*load).findFailing)
		if err == nil && !moved {
			moved, err = s.takeRound(ctx, mending, (*load).findTwins)
		}
		if err != nil {
			return nil, err
		}
		if !moved {
			return blocking, s.checkHarm(blocking, failedAtFirst)
		}
	}
}

func (s *sorting) findLoads(ctx context.Context) error {
	for _, t := range s.reader.Change.Tables {
		rules, _ := s.Config.Table(t.Name)
		if rules.Quarantine == nil || !t.Changed() {
			continue
		}
		l, err := newLoad(ctx, s.reader, s.Config, t.Name)
		if err != nil {
			return err
		}
		if err := s.checkMax(ctx, l, 0); err != nil {
			return err
		}
		s.loads = append(s.loads, l)
	}
	return nil
}

// judge measures the expectations, and asks the gate about each.
func (s *sorting) judge(ctx context.Context) ([]check, error) {
	r := s.reader
	measured, culprits, err := evaluators.Culprits(ctx, evaluators.Request{
		Config: s.Config, Change: r.Change, Session: r.Session, Table: r.FindWithBefore, Now: s.Now,
	})
	if err != nil {
		return nil, err
	}
	checks := make([]check, len(measured))
	for i, fact := range measured {
		checks[i] = check{Check: fact, culprits: culprits[i]}
		findings, err := s.Gates.BlockedBy(ctx, fact)
		if err != nil {
			return nil, err
		}
		if len(findings) > 0 {
			checks[i].message = findings[0].Message
		}
	}
	return checks, nil
}

// finder returns the rows of a load that must go because of some of its checks.
type finder func(*load, context.Context, *reader.Reader, []check) (batch, error)

// takeRound moves the rows that find gives, and reports whether there were any.
func (s *sorting) takeRound(ctx context.Context, checks []check, find finder) (bool, error) {
	next := *s.reader.Change
	next.Tables = slices.Clone(next.Tables)
	taken := map[*load]int64{}
	for _, l := range s.loads {
		own := slices.DeleteFunc(slices.Clone(checks), func(c check) bool { return c.Table != l.Name || c.Failing == 0 })
		found, err := find(l, ctx, s.reader, own)
		if err != nil {
			return false, err
		}
		if found.rows == 0 {
			continue
		}
		if err := s.checkMax(ctx, l, found.rows); err != nil {
			return false, err
		}
		at := slices.IndexFunc(next.Tables, func(t *lake.TableChange) bool { return t.Name == l.Name })
		if next.Tables[at], err = s.without(ctx, l, found); err != nil {
			return false, err
		}
		taken[l] = found.rows
	}
	if len(taken) == 0 {
		return false, nil
	}
	s.reader = s.reader.On(&next)
	for _, l := range s.loads {
		if taken[l] > 0 {
			if err := l.recount(ctx, s.reader, taken[l]); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

// without returns the change that a load's table would have without a batch of its rows.
func (s *sorting) without(ctx context.Context, l *load, found batch) (*lake.TableChange, error) {
	if err := l.checkMovable(); err != nil {
		return nil, err
	}
	if err := l.take(ctx, s.reader.DB, found); err != nil {
		return nil, err
	}
	amended, err := lake.Amend(ctx, l.Name, l.Table.Table, s.Branch, l.amendment())
	if err != nil {
		return nil, err
	}
	return s.Lake.ResolveAmended(ctx, amended)
}

// checkMax refuses a load that would be past its `max` with so many more rows set aside.
func (s *sorting) checkMax(ctx context.Context, l *load, more int64) error {
	aside := l.asideBefore + l.movedRows + more
	if aside == 0 {
		return nil
	}
	findings, err := s.Gates.PastQuarantineMax(ctx, evaluators.SetAside(l.Name, *l.rules.Quarantine, aside, max(l.now.gained-more, 0)))
	if err != nil || len(findings) == 0 {
		return err
	}
	limit := l.rules.Quarantine.Max.Value
	if l.rules.Quarantine.Max.Percent {
		limit += "%"
	}
	return refuse("at least %s of the %s brought to %s fail its checks, which is past the quarantine's max of %s (%s); fix the rows at their source and write the branch again",
		format.Count(aside), format.Plural(l.asideBefore+l.first.gained, "row"), l.Name, limit, l.rules.Quarantine.Place)
}

// checkHarm refuses moves that delete rows of main, or that leave more rows failing a check than before.
func (s *sorting) checkHarm(blocking []check, failedAtFirst map[string]int64) error {
	var names []string
	for _, l := range s.losing() {
		if lost := l.first.changed - l.now.changed; lost > 0 {
			return refuse("setting the failing rows of %s aside would delete %s of main, of which they are new versions; fix them at their source and write the branch again",
				l.Name, format.Plural(lost, "row"))
		}
		names = append(names, l.Name)
	}
	for _, c := range blocking {
		more := c.Failing - failedAtFirst[c.id()]
		if more <= 0 {
			continue
		}
		remedy := "those rows are on main, so fix the failing ones at their source and write the branch again"
		if rules, _ := s.Config.Table(c.Table); rules.Quarantine == nil && len(s.reader.Change.Table(c.Table).Added) > 0 {
			remedy = "give " + c.Table + " a `quarantine`, so that they can go along"
		}
		return refuse("setting the failing rows of %s aside would make %s of %s fail %s; %s", strings.Join(names, ", "), format.Plural(more, "row"), c.Table, c.Name, remedy)
	}
	return nil
}

// removeUnused removes the files that no commit can name, as far as it can.
func (s *sorting) removeUnused() {
	for _, l := range s.loads {
		l.removeUnused(s.sent)
	}
}
