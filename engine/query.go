package engine

import (
	"context"

	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/report"
)

// Rows are cells as text. A nil cell is null.
type Rows = report.Sample

// QueryResult is the answer to a query.
type QueryResult struct {
	Rows
	// Leases are the actor's leases that unmasked columns. The ledger has recorded their use.
	Leases []string `json:"leases,omitempty"`
}

// Query runs one SELECT on a branch, or on main if branch is empty. Restricted
// cells are masked unless the actor holds a lease for them.
func (e *Engine) Query(ctx context.Context, sql, branch string) (_ *QueryResult, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	r, err := e.readers.Inspect(ctx, branch)
	if err != nil {
		return nil, err
	}
	return e.query(ctx, r, sql)
}

// query closes the reader.
func (e *Engine) query(ctx context.Context, r *reader.Reader, sql string) (*QueryResult, error) {
	defer r.Close() //nolint:errcheck // Only a scratch folder is at stake.
	q := plan.Query{Name: "query", SQL: sql, Shown: true, Adhoc: true}
	reads, err := r.Reads(ctx, q)
	if err != nil {
		return nil, err
	}
	result := &QueryResult{}
	if result.Leases, err = e.useLeases(ctx, "query", reads); err != nil {
		return nil, err
	}
	result.Rows, err = r.Text(ctx, q)
	return result, err
}
