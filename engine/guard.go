package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/wapgate/wapgate/internal/guard"
	"github.com/wapgate/wapgate/internal/guard/rest"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/trust/refusal"
)

// GuardOptions connect the guarded catalog to the server that mounts it.
type GuardOptions struct {
	// Login proves who sent a request, and is required. An empty name with no
	// error lets in a caller who is nobody in particular.
	Login func(*http.Request) (name string, err error)
	// Roles, if set, is called with a request that Login has named, and gives the roles
	// that its caller holds beyond those under `people`. They make nobody a signer. After an
	// error the caller holds none of them, and a refusal for want of the owner quotes it.
	Roles func(*http.Request) ([]string, error)
	// Admit, if set, is held around each audit, to bound how many run at once.
	Admit func(context.Context) (release func(), err error)
	// Timeout, if not zero, bounds one audit.
	Timeout time.Duration
	// Branch, if set, has the catalog serve only the view of that branch, whatever the warehouse.
	Branch string
}

// GuardedCatalog returns an Iceberg REST catalog, served below /iceberg, in front
// of the engine's own. A commit that would move main of a governed table is
// audited in line, and lands and is sealed only if the gates pass. With the
// warehouse branch:NAME, an engine reads and writes that branch as main.
func (e *Engine) GuardedCatalog(ctx context.Context, opts GuardOptions) (http.Handler, error) {
	if opts.Login == nil {
		return nil, errors.New("the guarded catalog needs GuardOptions.Login")
	}
	if opts.Branch != "" {
		if err := lake.CheckBranchName(opts.Branch); err != nil {
			return nil, err
		}
	}
	behind, err := rest.New(ctx, e.lake.Catalog(), e.cfg.Catalog)
	if err != nil {
		return nil, err
	}
	gate := func(ctx context.Context, s guard.Submission) (*Report, error) {
		if opts.Admit != nil {
			release, err := opts.Admit(ctx)
			if err != nil {
				return nil, err
			}
			defer release()
		}
		if opts.Timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, opts.Timeout)
			defer cancel()
		}
		return e.As(s.Actor).gateSubmission(ctx, s)
	}
	g := &guard.Guard{Config: e.cfg, Lake: e.lake, Behind: behind, Login: opts.Login, Roles: opts.Roles, Gate: gate, Now: e.now, Branch: opts.Branch}
	return g.Handler(), nil
}

func (e *Engine) gateSubmission(ctx context.Context, s guard.Submission) (*Report, error) {
	if s.Rehearsal {
		return e.rehearse(ctx, s)
	}
	p, err := e.startPublishing(ctx, "", PublishOptions{Door: refusal.DoorGuard, amend: s.AnswerByLogin})
	if err != nil {
		return nil, err
	}
	p.trail.tables = s.Tables
	r, err := p.run(ctx, s.Resolve)
	if errors.Is(err, lake.ErrUnsettled) {
		err = fmt.Errorf("%w: %w", guard.ErrUnknown, err)
	}
	return r, err
}

// rehearse audits a submission as its publish would, and lands nothing.
func (e *Engine) rehearse(ctx context.Context, s guard.Submission) (r *Report, err error) {
	defer func() {
		e.keepRefusal(ctx, trail{door: refusal.DoorGuard, tables: s.Tables, measuring: true, report: r}, err)
	}()
	defer e.trimCache(AuditOptions{})
	era := e.era(ctx)
	change, err := s.Resolve(ctx)
	if err != nil {
		return nil, err
	}
	a, err := e.auditChange(ctx, change, auditRequest{era: era, publishing: true})
	if err != nil {
		return nil, err
	}
	s.AnswerByLogin(a.report)
	return a.report, nil
}
