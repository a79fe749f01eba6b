package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/guard/rest"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/lake/tablemeta"
	"github.com/wapgate/wapgate/internal/support/backoff"
)

// maxPlans bounds how often one request is planned again while other writers get in first.
const maxPlans = 20

// planned is an engine's commit to the view, and the commit to the real table that it comes to.
type planned struct {
	name   string
	table  *table.Table
	commit table.TableCommit
}

func (v view) commitTable(ctx context.Context, body rest.Commit) (any, error) {
	body.Identifier = rest.IDOf(v.Ident())
	sent, err := body.Parse()
	if err != nil {
		return nil, err
	}
	if catalogs.Creates(sent.Requirements) {
		return v.endStagedCreate(ctx, body)
	}
	return v.commitOne(ctx, func() (planned, error) { return v.plan(ctx, body) })
}

func (v view) plan(ctx context.Context, body rest.Commit) (planned, error) {
	sent, err := body.Parse()
	if err != nil {
		return planned{}, err
	}
	if catalogs.Creates(sent.Requirements) {
		return planned{}, rest.BadRequest("a transaction may not create a table; create %s first", strings.Join(sent.Identifier, "."))
	}
	name, tbl, err := v.writable(ctx, sent.Identifier)
	if err != nil {
		return planned{}, err
	}
	return v.planOn(ctx, name, tbl, sent)
}

func (v view) planOn(ctx context.Context, name string, tbl *table.Table, sent table.TableCommit) (planned, error) {
	commit, err := v.Lake.OnBranch(ctx, name, tbl, v.branch, v.actor, sent)
	return planned{name, tbl, commit}, err
}

// commitOne sends one table's commit, and answers with the view that results.
func (v view) commitOne(ctx context.Context, plan func() (planned, error)) (answer fields, _ error) {
	var ident table.Identifier
	err := v.send(ctx, func() ([]planned, error) {
		p, err := plan()
		return []planned{p}, err
	}, func(commits []rest.Commit) (err error) {
		ident = commits[0].Identifier.Ident()
		request := v.For(rest.CommitTable, ident)
		if request.Body, err = json.Marshal(commits[0]); err == nil {
			answer, err = v.behind(ctx, request)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := v.show(ident, answer); err != nil {
		// Any 4xx would have the engine delete files that the branch now holds.
		return nil, fmt.Errorf("wapgate: the commit landed, but the table cannot be read back: %v", err)
	}
	return answer, nil
}

func (v view) commitTransaction(ctx context.Context, body rest.Transaction) (any, error) {
	if len(body.Commits) == 1 && creates(body.Commits[0]) {
		v.Request = v.For(rest.CommitTable, body.Commits[0].Identifier.Ident())
		_, err := v.commitTable(ctx, body.Commits[0])
		return nil, err
	}
	return nil, v.send(ctx, func() (plans []planned, _ error) {
		for _, commit := range body.Commits {
			p, err := v.plan(ctx, commit)
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(plans, func(other planned) bool { return other.name == p.name }) {
				return nil, rest.BadRequest("a transaction may not name %s twice", p.name)
			}
			plans = append(plans, p)
		}
		return plans, nil
	}, func(commits []rest.Commit) error {
		_, err := v.pass(ctx, rest.Transaction{Commits: commits})
		return err
	})
}

// send plans and commits, and plans again if the real tables have changed meanwhile. What another
// branch or main did may be no matter to the engine's commit; if it is, the next plan says so with a 409.
func (v view) send(ctx context.Context, plan func() ([]planned, error), commit func([]rest.Commit) error) error {
	for attempt := 1; ; attempt++ {
		plans, err := plan()
		if err != nil {
			return v.failure(err)
		}
		commits := make([]rest.Commit, len(plans))
		for i, p := range plans {
			if commits[i], err = rest.CommitOf(p.commit); err != nil {
				return v.failure(err)
			}
		}
		refusal := commit(commits)
		if refusal == nil || rest.ErrorOf(refusal).Code >= http.StatusInternalServerError {
			return refusal
		}
		outrun, err := v.outrun(ctx, plans, refusal)
		switch {
		case err != nil:
			return err
		case !outrun:
			return refusal
		case attempt == maxPlans:
			return fmt.Errorf("%w: other writers got in first %d times", table.ErrCommitFailed, attempt)
		}
		if err := backoff.Sleep(ctx, backoff.Delay(0)); err != nil {
			return v.failure(err)
		}
	}
}

// outrun reports whether a refused commit's tables have changed since it was planned. Some servers call
// an outdated snapshot a bad request, and some refuse a transaction of which they have committed a part.
func (v view) outrun(ctx context.Context, plans []planned, refusal error) (outrun bool, _ error) {
	for _, p := range plans {
		now, err := v.Lake.LoadOn(context.WithoutCancel(ctx), p.name, v.branch)
		if err != nil && rest.ErrorOf(err).Code == http.StatusNotFound {
			outrun = true
			continue
		} else if err != nil {
			return false, fmt.Errorf("wapgate: the commit was refused (%v), and %s cannot be read back: %v", refusal, p.name, err)
		}
		outrun = outrun || now.MetadataLocation() != p.table.MetadataLocation()
		for _, update := range p.commit.Updates {
			if u, _ := tablemeta.Inspect(update); u.Snapshot != nil && now.SnapshotByID(u.Snapshot.SnapshotID) != nil {
				return false, &rest.Error{Type: "CommitStateUnknownException", Code: http.StatusInternalServerError,
					Message: fmt.Sprintf("wapgate: the catalog refused the commit (%v), but the branch %s of %s holds it; look at the branch before you write again", refusal, v.branch, p.name)}
			}
		}
	}
	return outrun, nil
}
