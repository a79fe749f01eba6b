package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/guard/rest"
	"github.com/wapgate/wapgate/internal/lake"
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
	err := v.untilSent(ctx, func() (again bool, _ error) {
		p, err := plan()
		if err != nil {
			return false, v.failure(err)
		}
		ident = p.commit.Identifier
		single := v.call
		single.Request = v.For(rest.CommitTable, ident)
		raw, refusal := single.passCommit(ctx, p.commit)
		if refusal == nil {
			return false, tablemeta.Convert(raw, &answer)
		}
		if !rest.IsRefusal(refusal) {
			return false, refusal
		}
		switch landed, outrun, err := v.readBack(ctx, p); {
		case err != nil:
			return false, err
		case landed:
			return false, v.partlyLanded([]string{p.name}, refusal)
		default:
			return outrun, refusal
		}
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

// commitTransaction believes neither a success nor a refusal. Some servers commit a
// transaction table by table, so it sends again whatever part is missing.
func (v view) commitTransaction(ctx context.Context, body rest.Transaction) (any, error) {
	if len(body.Commits) == 1 && creates(body.Commits[0]) {
		v.Request = v.For(rest.CommitTable, body.Commits[0].Identifier.Ident())
		_, err := v.commitTable(ctx, body.Commits[0])
		return nil, err
	}
	var landed []string
	err := v.untilSent(ctx, func() (again bool, _ error) {
		plans, commits, err := v.planAll(ctx, body.Commits)
		if err != nil {
			return false, v.failure(err)
		}
		_, reply := v.pass(ctx, rest.Transaction{Commits: commits})
		if reply != nil && !rest.IsRefusal(reply) {
			return false, reply
		}
		var missing []rest.Commit
		for i, p := range plans {
			shown, outrun, err := v.readBack(ctx, p)
			if err != nil {
				return false, err
			}
			if shown {
				landed = append(landed, p.name)
			} else if reply != nil || lake.Lacks(p.table.Metadata(), p.commit) {
				missing, again = append(missing, body.Commits[i]), again || outrun
			}
		}
		body.Commits = missing
		if len(missing) == 0 && len(plans) > 0 {
			return false, nil
		}
		return again, cmp.Or(reply, errors.New("wapgate: the catalog answered success, but does not show the commit"))
	})
	if err != nil && len(landed) > 0 {
		return nil, v.partlyLanded(landed, err)
	}
	return nil, err
}

func creates(raw rest.Commit) bool {
	commit, err := raw.Parse()
	return err == nil && catalogs.Creates(commit.Requirements)
}

func (v view) planAll(ctx context.Context, sent []rest.Commit) (plans []planned, commits []rest.Commit, _ error) {
	for _, body := range sent {
		p, err := v.plan(ctx, body)
		if err != nil {
			return nil, nil, err
		}
		if slices.ContainsFunc(plans, func(other planned) bool { return other.name == p.name }) {
			return nil, nil, rest.BadRequest("a transaction may not name %s twice", p.name)
		}
		commit, err := rest.CommitOf(p.commit)
		if err != nil {
			return nil, nil, err
		}
		plans, commits = append(plans, p), append(commits, commit)
	}
	return plans, commits, nil
}

// untilSent repeats an attempt while the real tables change under it. What another branch or
// main did may be no matter to the engine's commit; if it is, the next plan says so with a 409.
func (v view) untilSent(ctx context.Context, attempt func() (again bool, err error)) error {
	for range maxPlans {
		if again, err := attempt(); !again {
			return err
		}
		if err := backoff.Sleep(ctx, backoff.Delay(0)); err != nil {
			return v.failure(err)
		}
	}
	return fmt.Errorf("%w: other writers got in first %d times", table.ErrCommitFailed, maxPlans)
}

// readBack reports whether a table shows a commit, and whether it has changed since
// that was planned. Some servers call an outdated snapshot a bad request.
func (v view) readBack(ctx context.Context, p planned) (landed, outrun bool, _ error) {
	now, err := v.Lake.LoadOn(context.WithoutCancel(ctx), p.name, v.branch)
	if rest.IsNotFound(err) {
		return false, true, nil
	} else if err != nil {
		return false, false, fmt.Errorf("wapgate: %s cannot be read back, so the commit's outcome is unknown: %v", p.name, err)
	}
	// A commit that changes nothing has not landed, whatever the table shows.
	landed = lake.Lacks(p.table.Metadata(), p.commit) && !lake.Lacks(now.Metadata(), p.commit)
	return landed, now.MetadataLocation() != p.table.MetadataLocation(), nil
}

// partlyLanded has the engine keep its files.
func (v view) partlyLanded(tables []string, cause error) error {
	return rest.StateUnknown("wapgate: the commit failed (%v), but the branch %s holds it on %s; look at the branch before you write again",
		cause, v.branch, strings.Join(tables, ", "))
}
