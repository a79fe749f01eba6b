package evaluators

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/mask/token"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/trust/maskkey"
)

// How the key of some tokens is known: the values of facts.AddedTokens.Source.
const (
	bySummary  = "summary"
	byRun      = "run"
	byRepeats  = "repeats"
	byRollback = "rollback"
	byNothing  = "none"
)

const (
	// comparedLoads is how many of main's loads say how often tokens repeat. Older ones have too few before them.
	comparedLoads = 4
	// fewestLoads on main give two to compare.
	fewestLoads = 3
)

// keyTrace works out which mask keys made the tokens that a change adds.
type keyTrace struct {
	*subject
	keys *maskkey.History
	// columns are those of the changed tables.
	columns []*tokenColumn
}

// tokenColumn is a column of a changed table that may hold tokens.
type tokenColumn struct {
	maskkey.Column
	table *table
	// commits count what each commit added.
	commits []*counts
	// onMain and removed count tokens, if the column may be changing its key.
	onMain, removed *counts
	// added are the keys of the tokens that the change adds, as far as they are worked out.
	added []string
}

// claim is what some commits say of their tokens' key.
type claim struct {
	source, key string
	commits     []lake.Commit
}

// tokenCells counts a field's tokens. Whatever else has their prefix is a plain cell, and blocked as one.
func tokenCells(f mask.Field) string {
	return "sum(" + f.Count(func(cell string) string { return "starts_with(" + cell + ", " + sql.Literal(token.Prefix) + ")" }) + ")"
}

// follow adds a changed table's columns, given the counts of its commits.
func (k *keyTrace) follow(ctx context.Context, t *table, commits []*counts) (err error) {
	if k.MaskKeys == nil || !t.Changed() || len(maskkey.Fields(t.Head.Schema, t.restricted)) == 0 {
		return nil
	}
	if k.keys == nil {
		if k.keys, err = k.MaskKeys(ctx); err != nil {
			return err
		}
	}
	columns, err := k.keys.Columns(ctx, t.TableChange, t.restricted)
	for _, column := range columns {
		c := &tokenColumn{Column: column, table: t, commits: commits}
		k.columns = append(k.columns, c)
		undoes := k.keys.Named() != "" && slices.ContainsFunc(t.Commits, func(c lake.Commit) bool { return c.Summary[lake.KeyRollback] != "" })
		mayChangeKey := len(c.Keys) > 1 || slices.ContainsFunc(c.Keys, k.keys.IsRetired) || len(c.Keys) > 0 && undoes
		if !mayChangeKey {
			continue
		}
		m := plan.Measure{Name: "the tokens of " + c.Name(), Table: t.Name, Rows: plan.Base, Apart: true, Values: []string{tokenCells(c.Field)}}
		c.onMain = askCounts(&k.sheet, m)
		if len(t.Removed) > 0 {
			m.Rows = plan.Removed
			c.removed = askCounts(&k.sheet, m)
		}
	}
	return err
}

// kept returns the keys of main's tokens, unless the change leaves none of those.
func (c *tokenColumn) kept() []string {
	if cells := tokenCells(c.Field); c.onMain != nil && c.onMain.onMain(cells) == c.removed.of(cells) {
		return nil
	}
	// A reload of a mixed column writes the rows that had its key just as they were, so they don't count as removed.
	if key := reloadedUnder(c.table.TableChange); slices.Contains(c.Keys, key) {
		return []string{key}
	}
	return c.Keys
}

// reloadedUnder returns the key under which an import made all of a table's tokens afresh, or "".
func reloadedUnder(t *lake.TableChange) string {
	if lake.Rows(lake.OnlyIn(t.Removed, t.Added)) != t.Base.Rows() {
		return ""
	}
	for _, commit := range slices.Backward(t.Commits) {
		if commit.Summary[lake.KeyReloaded] != "" {
			return commit.Summary[lake.KeyMaskKey]
		}
	}
	return ""
}

// describe gives the facts of each column, once the counts are in.
func (k *keyTrace) describe(ctx context.Context) (all []facts.TokenColumn, _ error) {
	for _, c := range k.columns {
		f, err := k.describeColumn(ctx, c)
		if err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	for i, c := range k.columns {
		// Only a column that moves on to a key in force parts with the others.
		movesOn := slices.ContainsFunc(c.added, func(key string) bool { return !slices.Contains(c.Keys, key) && !k.keys.IsRetired(key) })
		if !movesOn || k.keys.Named() == "" || k.Config.IsSideTable(c.Table) {
			continue
		}
		others, err := k.allColumns(ctx)
		if err != nil {
			return nil, err
		}
		all[i].LeftBehind = k.keys.Behind(slices.DeleteFunc(others, func(other maskkey.Column) bool { return other.Name() == c.Name() || k.Config.IsSideTable(other.Table) }))
	}
	return all, nil
}

func (k *keyTrace) describeColumn(ctx context.Context, c *tokenColumn) (facts.TokenColumn, error) {
	f := facts.TokenColumn{Table: c.Table, Column: c.Path, Field: c.ID, Before: c.Keys, Quarantine: k.Config.IsSideTable(c.Table)}
	claims, err := k.claimsOf(ctx, c)
	if err != nil {
		return f, err
	}
	copied, err := k.copiedFromAside(ctx, c)
	if err != nil {
		return f, err
	}
	for _, claim := range append(claims, copied...) {
		weighed, unfamiliar, err := k.weigh(ctx, c, claim)
		if err != nil {
			return f, err
		}
		for _, tokens := range weighed {
			standing, err := k.keys.Standing(tokens.Key, maskkey.Union(c.Keys, c.added), func() ([]maskkey.Column, error) { return k.allColumns(ctx) })
			if err != nil {
				return f, err
			}
			tokens.Standing = string(standing)
			if block := k.keys.Retirement(tokens.Key); block != nil {
				tokens.RetiredBy = block.Number
			}
			f.Added, c.added = append(f.Added, tokens), append(c.added, tokens.Key)
		}
		if unfamiliar != nil {
			f.Unfamiliar = unfamiliar
		}
	}
	if f.After, err = k.after(ctx, c); err != nil {
		return f, err
	}
	f.Retired, f.Named = slices.ContainsFunc(f.After, k.keys.IsRetired), k.keys.Named()
	return f, nil
}

// claimsOf groups the commits that add tokens to a column by what they say of their key.
func (k *keyTrace) claimsOf(ctx context.Context, c *tokenColumn) (claims []*claim, _ error) {
	for i, commit := range c.table.Commits {
		if c.commits[i].of(tokenCells(c.Field)) == 0 {
			continue
		}
		stated, err := k.statedBy(ctx, c, commit)
		if err != nil {
			return nil, err
		}
		for _, tokens := range stated {
			at := slices.IndexFunc(claims, func(c *claim) bool { return c.source == tokens.Source && c.key == tokens.Key })
			if at < 0 {
				at, claims = len(claims), append(claims, &claim{source: tokens.Source, key: tokens.Key})
			}
			claims[at].commits = append(claims[at].commits, commit)
		}
	}
	return claims, nil
}

// statedBy returns the keys that a commit's tokens are said to have, each with its Source.
func (k *keyTrace) statedBy(ctx context.Context, c *tokenColumn, commit lake.Commit) (all []facts.AddedTokens, _ error) {
	if undone, ok := undoneBy(commit); ok {
		keys, err := k.keys.Before(ctx, c.table.TableChange, c.ID, undone)
		return lists.Map(keys, func(key string) facts.AddedTokens { return facts.AddedTokens{Key: key, Source: byRollback} }), err
	}
	writers, err := k.writersOf(c.Table, commit)
	for _, writer := range writers {
		tokens := facts.AddedTokens{Source: byNothing}
		switch stated := writer.Summary[lake.KeyMaskKey]; {
		case token.IsKeyID(stated):
			tokens.Source, tokens.Key = bySummary, stated
		case stated != "":
			// It isn't quoted, since it may be the key.
			return nil, fmt.Errorf("%s: what commit %d has under %s is not a key's id, as `wapgate key mask-id` prints one. Write the branch again, and if that is the key itself, rotate it",
				c.Table, writer.Snapshot, lake.KeyMaskKey)
		case token.IsKeyID(writer.JobMaskKey):
			tokens.Source, tokens.Key = byRun, writer.JobMaskKey
		}
		if !slices.Contains(all, tokens) {
			all = append(all, tokens)
		}
	}
	return all, err
}

// writersOf returns the commits that first wrote a commit's rows: for rows that were set aside, those that they were taken from.
func (k *keyTrace) writersOf(table string, commit lake.Commit) (writers []lake.Commit, _ error) {
	moves, err := commit.Moves()
	for _, m := range moves {
		from := k.Change.Table(m.From)
		if m.To != table || from == nil {
			continue
		}
		for _, writer := range from.Commits {
			if its, _ := writer.Moves(); slices.Contains(its, m) {
				writers = append(writers, writer)
			}
		}
	}
	if len(writers) == 0 {
		writers = append(writers, commit)
	}
	return writers, err
}

// undoneBy returns the snapshot that a commit rolls back, if it does.
func undoneBy(c lake.Commit) (snapshot int64, ok bool) {
	snapshot, err := strconv.ParseInt(c.Summary[lake.KeyRollback], 10, 64)
	return snapshot, err == nil
}

// weigh holds a claim to the data, and returns the keys of its tokens. Two keys never give one
// token, so a token that main has already was made under main's key, whatever the writer says.
func (k *keyTrace) weigh(ctx context.Context, c *tokenColumn, claim *claim) ([]facts.AddedTokens, *facts.Unfamiliar, error) {
	claimed := facts.AddedTokens{Key: claim.key, Source: claim.source}
	if claim.source == byRollback || claim.source == byRepeats || slices.Contains(c.Keys, claim.key) {
		return []facts.AddedTokens{claimed}, nil, nil
	}
	repeats, unfamiliar, err := k.search(ctx, c, claim)
	switch {
	case err != nil:
		return nil, nil, err
	case claim.source != byNothing && k.keys.Anonymous(c.Keys) && unfamiliar != nil:
		// It may be the wrong key, so it doesn't become the column's yet.
		return []facts.AddedTokens{{Key: maskkey.Unrecorded, Source: claim.source}}, unfamiliar, nil
	case claim.source != byNothing && (!repeats || k.keys.Anonymous(c.Keys)):
		return []facts.AddedTokens{claimed}, nil, nil
	case !repeats:
		claimed.Key = k.presumed(c)
		return []facts.AddedTokens{claimed}, unfamiliar, nil
	}
	proven := facts.AddedTokens{Key: c.Keys[0], Source: byRepeats}
	if claim.source == bySummary {
		return []facts.AddedTokens{proven, claimed}, nil, nil
	}
	// A job that has a key may still only copy tokens.
	return []facts.AddedTokens{proven}, nil, nil
}

// search reports whether a claim's commits repeat a token of a column that holds one key. If
// they don't, although main's last loads all did, it says how unusual that is.
func (k *keyTrace) search(ctx context.Context, c *tokenColumn, claim *claim) (repeats bool, _ *facts.Unfamiliar, _ error) {
	// Until a block names a key, only an unusual load is of interest, and that takes a history.
	unsure := claim.source == byNothing || k.keys.Anonymous(c.Keys)
	if len(c.Keys) != 1 || k.Config.IsSideTable(c.Table) || c.InCollection() || unsure && k.keys.Named() == "" && len(c.table.Base.Groups) < fewestLoads {
		return false, nil, nil
	}
	t, _, err := k.Table(ctx, c.Table)
	if err != nil {
		return false, nil, err
	}
	added, earlier, err := k.Session.RepeatedTokens(ctx, t, c.Field, claim.commits)
	if err != nil || added.Known > 0 {
		return added.Known > 0, nil, err
	}
	return false, unfamiliarity(added, earlier), nil
}

// unfamiliarity compares a load that repeats no token with the last loads before it. It is nil unless each of those repeated some.
func unfamiliarity(added measure.Repeats, earlier []measure.Repeats) *facts.Unfamiliar {
	earlier = slices.DeleteFunc(earlier, func(load measure.Repeats) bool { return load.Tokens == 0 })
	earlier = earlier[:min(len(earlier), comparedLoads)]
	var usual measure.Repeats
	for _, load := range earlier {
		if load.Known == 0 {
			return nil
		}
		usual.Tokens, usual.Known = usual.Tokens+load.Tokens, usual.Known+load.Known
	}
	if len(earlier) == 0 || added.Tokens*usual.Known < usual.Tokens {
		return nil
	}
	return &facts.Unfamiliar{Tokens: added.Tokens, Loads: len(earlier), Expected: added.Tokens * usual.Known / usual.Tokens}
}

// presumed is the key of tokens that nothing speaks for: that of the tokens which they join, or else the lake's.
func (k *keyTrace) presumed(c *tokenColumn) string {
	switch kept := c.kept(); {
	case k.Config.IsSideTable(c.Table) && k.keys.Named() != "":
		// Its own old tokens say nothing of the table that the rows come from.
		return k.keys.Named()
	case len(kept) == 1:
		return kept[0]
	case k.keys.Named() != "":
		return k.keys.Named()
	}
	return maskkey.Unrecorded
}

// after returns the keys of the head's tokens.
func (k *keyTrace) after(ctx context.Context, c *tokenColumn) ([]string, error) {
	if commits := c.table.Commits; len(commits) == 1 {
		// Undoing main's last commit leaves the column just as it was.
		if undone, ok := undoneBy(commits[0]); ok && lake.SameID(&undone, lake.IDOf(c.table.Base.Snapshot)) {
			before, err := k.keys.Before(ctx, c.table.TableChange, c.ID, undone)
			return maskkey.Union(before), err
		}
	}
	keys := maskkey.Union(c.kept(), c.added)
	if len(keys) > 1 && !k.keys.IsRetired(maskkey.Unrecorded) {
		// The first key that is stated is taken to be that of the older tokens too.
		keys = slices.DeleteFunc(keys, func(key string) bool { return key == maskkey.Unrecorded })
	}
	return keys, nil
}

// allColumns returns the columns of all governed tables, with the keys that the change leaves them, as far as those are worked out.
func (k *keyTrace) allColumns(ctx context.Context) ([]maskkey.Column, error) {
	byName := map[string]maskkey.Column{}
	for _, t := range k.tables {
		if _, governed := k.Config.Table(t.Name); !governed || t.Changed() {
			continue
		}
		columns, err := k.keys.Columns(ctx, t.TableChange, t.restricted)
		if err != nil {
			return nil, err
		}
		for _, c := range columns {
			byName[c.Name()] = c
		}
	}
	for _, c := range k.columns {
		byName[c.Name()] = maskkey.Column{Table: c.Table, Field: c.Field, Keys: maskkey.Union(c.kept(), c.added)}
	}
	return lists.Map(slices.Sorted(maps.Keys(byName)), func(name string) maskkey.Column { return byName[name] }), nil
}
