package measure

import (
	"cmp"
	"fmt"

	"golang.org/x/sync/errgroup"
)

const parallelTables = 8

// inParallel does n steps, and returns the error of the first that failed, so
// that the same fault is reported on every run.
func inParallel(n int, step func(i int) error) error {
	errs := make([]error, n)
	var g errgroup.Group
	g.SetLimit(parallelTables)
	for i := range n {
		g.Go(func() error {
			// No caller can recover a panic in this goroutine.
			defer func() {
				if fault := recover(); fault != nil {
					errs[i] = fmt.Errorf("internal error: %v", fault)
				}
			}()
			errs[i] = step(i)
			return nil
		})
	}
	return cmp.Or(g.Wait(), cmp.Or(errs...))
}
