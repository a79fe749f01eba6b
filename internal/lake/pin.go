package lake

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/support/backoff"
)

// pin loads the governed tables as they were at one moment. Catalogs load one
// table at a time, so a single pass could see half of another's transaction.
func (l *Lake) pin(ctx context.Context, branch string) ([]named, error) {
	const maxPasses = 30
	var passes [][]named
	for n := range maxPasses {
		pass, err := l.loadAll(ctx)
		if err != nil || len(pass) <= 1 {
			return pass, err
		}
		passes = append(passes[max(len(passes)-2, 0):], pass)
		if n >= 1 && len(moved(branch, passes[len(passes)-2:])) == 0 {
			return pass, nil
		}
		// A stream may never let two passes agree. If all the other tables stood
		// still around its middle reading, that reading fits them.
		if n >= 2 && len(moved(branch, passes)) == 1 {
			return passes[1], nil
		}
		if n >= 3 {
			if err := backoff.Sleep(ctx, rand.N(time.Duration(n)*5*time.Millisecond)); err != nil {
				return nil, err
			}
		}
	}
	return nil, &ConflictError{
		Table:  strings.Join(moved(branch, passes), ", "),
		Reason: fmt.Sprintf("these tables kept moving over %d readings, so no one moment could be pinned; try again", maxPasses),
	}
}

// moved names the tables whose refs or schema are not the same in every pass.
func moved(branch string, passes [][]named) []string {
	type reading struct {
		name, uuid string
		main, tip  int64
		schema     int
	}
	seen := map[reading]int{}
	for _, pass := range passes {
		for _, t := range pass {
			meta := t.Metadata()
			tip, _ := tipOf(meta, branch) // resolving reports it
			seen[reading{t.name, meta.TableUUID().String(), orZero(IDOf(meta.CurrentSnapshot())), orZero(IDOf(tip)), meta.CurrentSchema().ID}]++
		}
	}
	var names []string
	for r, n := range seen {
		if n < len(passes) {
			names = append(names, r.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
