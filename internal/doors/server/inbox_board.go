package server

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/present/view"
)

const (
	// attention is how long after a request somebody is taken to look at the inbox.
	attention = time.Minute
	// verdictLife bounds how long a verdict is current, since gates also read the clock and tables that aren't governed.
	verdictLife = 10 * time.Minute
	// failureLife is shorter, since an outage ends without any commit.
	failureLife = time.Minute
	// rest keeps a busy main from having one branch audited without pause.
	rest = 5 * time.Second
	// firstTurn is how long an audit may keep the others waiting. One that needs more gets twice as much each time.
	firstTurn = 20 * time.Second
	// handicap is how much longer a branch waits for each of these: nobody sees it, it has an older verdict, it is slow.
	handicap = 2 * time.Minute
	// surveyReuse is for how many times its own duration a survey serves the audits. A survey
	// reads every branch, so with one for each audit the work would grow with their square.
	surveyReuse = 20
)

// board keeps the inbox's verdicts for the readers to whom the gates say the same.
// It has at most one entry for each open branch.
type board struct {
	// actor is who its audits act as. It is empty on the board that most readers share.
	actor string
	// survey is the one from which the last branch was picked, and serves until surveyLapses. Only pick uses them.
	survey       *inside.Survey
	surveyLapses time.Time

	mu      sync.Mutex
	entries map[string]*entry
	// lookedAt is the last request, and shown the branches that it got.
	lookedAt time.Time
	shown    []string
	// idle is set while there has been no request since the last search for work found none.
	idle bool
}

// entry is what a board knows of one branch.
type entry struct {
	// since is when the branch's last audit ended, even unfinished, or else when it was first seen.
	since time.Time
	// turn is how long its next audit may take.
	turn time.Duration
	// kept is nil until an audit has ended.
	kept *kept
}

// kept is the outcome of an audit, with the survey's stamp and basis from before it began.
type kept struct {
	view.Summary
	stamp, basis string
	began, ended time.Time
}

// standing is what the inbox can say of a branch now.
type standing struct {
	view.Summary
	// audited is zero if the Summary comes from no audit.
	audited time.Time
	// current is false while the branch awaits an audit. The Summary is then as of audited, or says nothing.
	current bool
}

func newBoard(actor string) *board { return &board{actor: actor, entries: map[string]*entry{}} }

// standings has an item for each of a survey's branches.
func (b *board) standings(survey *inside.Survey, now time.Time) []standing {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := make([]standing, len(survey.Branches))
	for i, branch := range survey.Branches {
		all[i] = b.standingOf(branch, survey.Basis, now)
	}
	return all
}

func (b *board) standingOf(branch inside.Branch, basis string, now time.Time) standing {
	switch {
	case branch.Damaged:
	case branch.State != engine.BranchOpen:
		return standing{Summary: view.SummaryOfState(branch.BranchState), current: true}
	case len(branch.Tables) == 0 && branch.PartlyPublishedAs == 0:
		return standing{Summary: view.NothingChanged(), current: true}
	}
	e := b.entries[branch.Name]
	if e == nil || !e.kept.isOf(branch, now) {
		return standing{Summary: view.NotYetAudited()}
	}
	life := verdictLife
	if e.kept.Verdict == view.Unauditable {
		life = failureLife
	}
	return standing{e.kept.Summary, e.kept.began, e.kept.basis == basis && now.Sub(e.kept.ended) < life}
}

// isOf reports that the audit was of the branch and the signatures as they are, on whatever main.
func (k *kept) isOf(branch inside.Branch, now time.Time) bool {
	return k != nil && k.stamp == branch.Stamp && (k.Lapses.IsZero() || now.Before(k.Lapses))
}

// look notes a request, and the branches that it was shown.
func (b *board) look(shown []string, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lookedAt, b.shown, b.idle = now, shown, false
}

// wanted reports that somebody looks, and that there may be work.
func (b *board) wanted(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.idle && now.Sub(b.lookedAt) < attention
}

// pause leaves the board alone until the next request.
func (b *board) pause() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.idle = true
}

// pick is next on a recent survey. It also returns that survey's basis. An audit that finds more than the survey
// saw is filed under the old stamp, and so is never current. Only a new survey can say that nothing is due.
func (b *board) pick(takeSurvey func() (*inside.Survey, error)) (branch inside.Branch, basis string, turn time.Duration, err error) {
	began := time.Now()
	if b.survey != nil && began.Before(b.surveyLapses) {
		if branch, turn = b.next(b.survey, began); turn > 0 {
			return branch, b.survey.Basis, turn, nil
		}
	}
	b.survey = nil
	survey, err := takeSurvey()
	if err != nil {
		return branch, "", 0, err
	}
	branch, turn = b.next(survey, began)
	if turn > 0 {
		b.survey, b.surveyLapses = survey, time.Now().Add(surveyReuse*time.Since(began))
	}
	return branch, survey.Basis, turn, nil
}

// next forgets what a survey has overtaken, and picks the branch to audit and its time. That is zero if none is due. Each
// turn sends a branch to the back of the line, so neither a busy main nor a branch that never rests keeps another waiting.
func (b *board) next(survey *inside.Survey, now time.Time) (inside.Branch, time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	type candidate struct {
		inside.Branch
		due time.Time
	}
	var line []candidate
	entries, resting := map[string]*entry{}, false
	for _, branch := range survey.Branches {
		known := b.standingOf(branch, survey.Basis, now)
		if known.current && known.audited.IsZero() {
			continue
		}
		e := cmp.Or(b.entries[branch.Name], &entry{since: now, turn: firstTurn})
		entries[branch.Name] = e
		switch {
		case known.current:
			continue
		case known.Verdict == view.Checking:
			e.kept = nil
		case now.Sub(e.since) < rest:
			resting = true
			continue
		}
		line = append(line, candidate{branch, e.due(slices.Contains(b.shown, branch.Name))})
	}
	b.entries = entries
	if len(line) == 0 {
		// A request that came during the survey may have seen more than it did.
		b.idle = !resting && b.lookedAt.Before(now)
		return inside.Branch{}, 0
	}
	first := slices.MinFunc(line, func(x, y candidate) int { return cmp.Or(x.due.Compare(y.due), y.Updated.Compare(x.Updated)) })
	return first.Branch, entries[first.Name].turn
}

// due is the branch's place in the line. It says nothing of when its audit begins.
func (e *entry) due(shown bool) time.Time {
	due := e.since
	for _, handicapped := range []bool{!shown, e.kept != nil, e.turn > firstTurn} {
		if handicapped {
			due = due.Add(handicap)
		}
	}
	return due
}

// record ends the turn that next gave a branch. The audit is nil if it was cut short.
func (b *board) record(branch string, audit *kept, began, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	e := b.entries[branch]
	e.since = now
	if audit != nil {
		audit.began, audit.ended = began, now
		e.kept = audit
	} else if now.Sub(began) >= e.turn {
		e.turn *= 2
	}
}
