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

func (e forDoors) KPINames(ctx context.Context) ([]string, error) {
	_, sealed, err := e.state.Ledger.Named(ctx)
	kpis := e.cfg.KPINames()
	for _, name := range sealed {
		if _, configured := e.cfg.KPIs[name]; !configured {
			kpis = append(kpis, name)
		}
	}
	return kpis, err
}

// History returns the figures of some KPIs at the publishes and rollbacks that changed
// their tables. They come from the stored reports, so it works Offline. One that
// may rest on a column which has been restricted since is withheld.
func (e *Engine) History(ctx context.Context, kpis []string, filter LogFilter, paging LogPaging) ([]KPIHistory, error) {
	var wanted []ledger.KPI
	masks := e.readers.Masks.ForFigures()
	for _, name := range kpis {
		defined, configured := e.cfg.KPIs[name]
		if !configured {
			if err := e.checkKPIWasSealed(ctx, name); err != nil {
				return nil, err
			}
		}
		withheld := func(b *Block) (bool, error) { return masks.Withhold(ctx, b, name) }
		wanted = append(wanted, ledger.KPI{Name: name, Title: defined.Title, Table: defined.Table, Withheld: withheld})
	}
	return e.state.Ledger.KPIHistories(ctx, wanted, filter, paging)
}

func (e *Engine) checkKPIWasSealed(ctx context.Context, name string) error {
	known, err := forDoors{e}.KPINames(ctx)
	switch {
	case err != nil || slices.Contains(known, name):
		return err
	case len(known) == 0:
		return fmt.Errorf("%s: %w; the config has none", name, ErrNoKPI)
	}
	return fmt.Errorf("%s: %w; did you mean %s?", name, ErrNoKPI, suggest.Nearest(name, known))
}
