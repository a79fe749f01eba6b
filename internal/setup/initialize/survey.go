package initialize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/support/option"
)

// profiledRows is how many of a table's rows are read by default.
const profiledRows = 5_000_000

// draftTables profiles the tables that the draft's patterns name, or all.
func draftTables(ctx context.Context, readers reader.Opener, draft *Draft, opts Options, result *Result) (err error) {
	defer readers.Masks.HideInError(ctx, &err)
	change, err := tablesToDraft(ctx, readers, draft, cmp.Or(opts.Branch, table.MainBranch), result)
	if err != nil {
		return err
	}
	if opts.Branch != "" && opts.Branch != table.MainBranch && !slices.ContainsFunc(change.Tables, func(t *lake.TableChange) bool { return t.HasBranch }) {
		return fmt.Errorf("none of the tables has the branch %s", opts.Branch)
	}
	r, err := readers.Open(ctx, change)
	if err != nil {
		return err
	}
	defer r.Close() //nolint:errcheck // Only a scratch folder is at stake.
	for i, tc := range change.Tables {
		readers.Progress("Profiling tables", int64(i), int64(len(change.Tables)))
		source, err := r.Find(ctx, tc.Name)
		if err != nil {
			return err
		}
		t, err := profileTable(ctx, r.Session, source, cmp.Or(opts.MaxRows, profiledRows))
		if err != nil {
			return fmt.Errorf("%w\n%w", err, option.Errorf("To leave %s out, name the other tables with %s", tc.Name, option.InitTables))
		}
		draft.Tables = append(draft.Tables, t)
		draft.Patterns = slices.DeleteFunc(draft.Patterns, func(name string) bool { return name == tc.Name })
	}
	if err := linkTables(ctx, draft.Tables); err != nil {
		return err
	}
	// A reference can show that a column is a key, so keys are final only now.
	for _, t := range draft.Tables {
		if t.key != nil {
			t.checks = slices.Insert(t.checks, 0, "unique: "+list(names(t.key)))
		}
	}
	return nil
}

// tablesToDraft resolves the tables that exist. If the user named none, one that
// can't be loaded is left out, since a shared catalog holds other people's too.
func tablesToDraft(ctx context.Context, readers reader.Opener, draft *Draft, branch string, result *Result) (*lake.Change, error) {
	named := len(draft.Patterns) > 0
	if !named {
		namespaces, err := listNamespaces(ctx, readers.Lake().Catalog())
		if err != nil {
			return nil, err
		}
		for _, namespace := range namespaces {
			draft.Patterns = append(draft.Patterns, namespace+".*")
		}
	}
	change := &lake.Change{Branch: branch}
	for _, pattern := range slices.Clone(draft.Patterns) {
		matching := lake.New(readers.Lake().Catalog(), []string{pattern})
		names, err := matching.Names(ctx)
		failures := []error{err}
		for _, name := range names {
			if change.Table(name) != nil {
				continue
			}
			switch tc, err := resolveOne(ctx, readers, name, branch); {
			case err == nil:
				change.Tables = append(change.Tables, tc)
			case !matching.Excuses(name, err):
				failures = append(failures, err)
			}
		}
		switch err := errors.Join(failures...); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err == nil:
		case !named:
			draft.Patterns = slices.DeleteFunc(draft.Patterns, func(p string) bool { return p == pattern })
			result.Warnings = append(result.Warnings, "Left out: "+strings.ReplaceAll(err.Error(), "\n", "; "))
		case errors.Is(err, catalog.ErrNoSuchTable), errors.Is(err, catalog.ErrNoSuchNamespace):
			result.Warnings = append(result.Warnings, "Governed, but no audit will run until it exists: "+err.Error())
		default:
			return nil, err
		}
	}
	if len(change.Tables)+len(draft.Patterns) == 0 && len(result.Warnings) > 0 {
		return nil, errors.New("no table could be read\n" + strings.Join(result.Warnings, "\n"))
	}
	slices.SortFunc(change.Tables, func(a, b *lake.TableChange) int { return strings.Compare(a.Name, b.Name) })
	return change, nil
}

func resolveOne(ctx context.Context, readers reader.Opener, name, branch string) (*lake.TableChange, error) {
	if !config.IsTableName(name) {
		return nil, fmt.Errorf("%q can't be named in the config", name)
	}
	tbl, err := readers.Lake().Load(ctx, name)
	if err != nil {
		return nil, err
	}
	readers.Masks.RestrictFolders(tbl, tbl.Schema(), namedAsPersonal)
	tc, err := readers.Lake().ResolveTable(ctx, name, tbl, branch)
	if err != nil {
		readers.Masks.LearnFolders(ctx, name, tbl)
		readers.Masks.HideInError(ctx, &err)
	}
	return tc, err
}
