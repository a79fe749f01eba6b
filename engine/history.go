package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/support/suggest"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

type (
	// KPIHistory has a KPI's Points, oldest first. Next is the Before of its older ones, or 0 if there are none.
	KPIHistory = ledger.KPIHistory
	// KPIPoint is a KPI's Value as one Block left it. Its State is "measured", "withheld" or "erased".
	KPIPoint = ledger.KPIPoint
)

// ErrNoKPI is returned for a KPI that neither the config nor the ledger names.
var ErrNoKPI = errors.New("no such KPI")

// LogNames are what the ledger can be asked about.
type LogNames struct {
	// Tables are those that a block names, sorted.
	Tables []string
	// KPIs are the config's, in its order, and then those that only the ledger still names.
	KPIs []string
}

// LogNames needs no catalog.
func (e *Engine) LogNames(ctx context.Context) (LogNames, error) {
	tables, sealed, err := e.state.Ledger.Named(ctx)
	kpis := e.cfg.KPINames()
	for _, name := range sealed {
		if _, configured := e.cfg.KPIs[name]; !configured {
			kpis = append(kpis, name)
		}
	}
	return LogNames{Tables: tables, KPIs: kpis}, err
}

// History returns the figures of some KPIs at the publishes and rollbacks that changed
// their tables. They come from the stored reports, so it needs no catalog.
func (e *Engine) History(ctx context.Context, kpis []string, filter LogFilter, paging LogPaging) ([]KPIHistory, error) {
	var wanted []ledger.KPI
	for _, name := range kpis {
		defined, configured := e.cfg.KPIs[name]
		if !configured {
			if err := e.checkKPIWasSealed(ctx, name); err != nil {
				return nil, err
			}
		}
		wanted = append(wanted, ledger.KPI{Name: name, Title: defined.Title, Table: defined.Table})
	}
	return e.state.Ledger.KPIHistories(ctx, wanted, filter, paging)
}

func (e *Engine) checkKPIWasSealed(ctx context.Context, name string) error {
	known, err := e.LogNames(ctx)
	switch {
	case err != nil || slices.Contains(known.KPIs, name):
		return err
	case len(known.KPIs) == 0:
		return fmt.Errorf("%s: %w; the config has none", name, ErrNoKPI)
	}
	return fmt.Errorf("%s: %w; did you mean %s?", name, ErrNoKPI, suggest.Nearest(name, known.KPIs))
}
