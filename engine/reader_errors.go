package engine

import (
	"context"
	"net/url"
	"regexp"
	"slices"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/mask"
)

// rewordedError is an error whose own text can't be shown.
type rewordedError struct {
	text  string
	cause error
}

func (e rewordedError) Error() string { return e.text }
func (e rewordedError) Unwrap() error { return e.cause }

// hidePartitions masks restricted cells in the paths that an error quotes:
// writers name a file's folders after its partition values.
func (r *reader) hidePartitions(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	for _, tc := range r.change.Tables {
		for _, spec := range tc.Table.Metadata().PartitionSpecs() {
			for _, f := range spec.Fields() {
				folder := regexp.MustCompile(`/(` + regexp.QuoteMeta(f.Name) + `|` + regexp.QuoteMeta(url.QueryEscape(f.Name)) + `)=[^/]*/`)
				if folder.MatchString(text) && r.mayBeRestricted(ctx, tc, f.SourceID()) {
					text = folder.ReplaceAllString(text, "/${1}="+mask.Hidden+"/")
				}
			}
		}
	}
	if text == err.Error() {
		return err
	}
	return rewordedError{text, err}
}

func (r *reader) mayBeRestricted(ctx context.Context, tc *lake.TableChange, fieldID int) bool {
	t, err := r.table(ctx, tc.Name)
	if err != nil {
		return true
	}
	return !slices.ContainsFunc(mask.Fields(t.Head.Schema), func(f mask.Field) bool {
		_, restricted := t.Restricted.Covering(f)
		return f.ID == fieldID && !restricted
	})
}
