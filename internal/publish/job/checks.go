package job

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/support/option"
)

// strays describes, for each table, the commits that main has gained since before.
func (j Job) strays(ctx context.Context, before map[string]int64) ([]string, error) {
	after, err := j.Lake.Mains(ctx)
	var strays []string
	for _, name := range slices.Sorted(maps.Keys(after)) {
		var from *int64
		if id, ok := before[name]; ok {
			from = &id
		}
		if from != nil && *from == after[name] {
			continue
		}
		tbl, err := j.Lake.Load(ctx, name)
		if err != nil {
			return strays, err
		}
		const shown = 5
		history, _ := lake.History(tbl, from, after[name])
		slices.Reverse(history)
		var commits []string
		for _, s := range history[:min(len(history), shown)] {
			commit := fmt.Sprint("commit ", s.SnapshotID)
			if s.Summary != nil && s.Summary.Properties[lake.KeyAuthor] != "" {
				commit += " by " + s.Summary.Properties[lake.KeyAuthor]
			}
			commits = append(commits, commit)
		}
		if more := len(history) - shown; more > 0 {
			commits = append(commits, fmt.Sprintf("%d more", more))
		}
		strays = append(strays, fmt.Sprintf("Main of %s moved while the command ran (%s). If that was the command, it missed the branch, and this audit does not cover what it wrote.",
			name, strings.Join(commits, ", ")))
	}
	return strays, err
}

// checkNotDoubled refuses a resumed job that started over: on some table, its
// first commit adds the very rows of one that the branch had kept.
func (j Job) checkNotDoubled(ctx context.Context, before lake.Branch) error {
	for _, h := range before.Heads {
		if h.Ahead == 0 {
			continue
		}
		tbl, err := j.Lake.LoadOn(ctx, h.Table, j.Branch)
		if err != nil {
			return err
		}
		c, err := lake.OwnChange(ctx, h.Table, tbl, j.Branch)
		if err != nil {
			return err
		}
		live := map[string]bool{}
		for _, u := range c.Added {
			live[u.Key] = true
		}
		// An overwrite may well write the same rows, since it removes the first copy.
		stands := func(commit lake.Commit) bool {
			hasRows := len(commit.Added) > 0 || lake.InMove(commit.Summary)
			return hasRows && !slices.ContainsFunc(commit.Added, func(u lake.Unit) bool { return !live[u.Key] })
		}
		kept := 1 + slices.IndexFunc(c.Commits, func(commit lake.Commit) bool { return commit.Snapshot == h.Snapshot })
		at := slices.IndexFunc(c.Commits[kept:], stands)
		if at < 0 {
			continue
		}
		first := c.Commits[kept+at]
		for _, old := range c.Commits[:kept] {
			written, err := c.FirstAdded(ctx, old)
			if err != nil {
				return err
			}
			if !stands(old) || lake.Rows(written) != lake.Rows(first.Added) {
				continue
			}
			if same, err := j.SameRows(ctx, c, first.Added, written); err != nil {
				return err
			} else if same {
				return option.Errorf("the command wrote again what %s had kept: on %s, commit %d adds the same rows as commit %d. Nothing was published; run it with %s",
					j.Branch, h.Table, first.Snapshot, old.Snapshot, option.RunReset)
			}
		}
	}
	return nil
}
