package ledger

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/panics"
)

// FigureState says whether a point has its figure.
type FigureState string

// The states of a figure.
const (
	// Measured has a Value, unless the KPI had none, as over no rows.
	Measured FigureState = "measured"
	// Withheld could give a restricted cell away.
	Withheld FigureState = "withheld"
	// Erased may have been one row's cell, or was in a report of which nothing was kept.
	Erased FigureState = "erased"
)

// KPIPoint is a KPI as a publish or a rollback left it.
type KPIPoint struct {
	Block  int64       `json:"block"`
	Time   time.Time   `json:"time"`
	Kind   Kind        `json:"kind"`
	Branch string      `json:"branch,omitempty"`
	State  FigureState `json:"state"`
	Value  *string     `json:"value"`
	// Delta and DeltaPct are from main as it was just before. The block itself keeps DeltaPct, so it outlasts an erasure.
	Delta    *string   `json:"delta"`
	DeltaPct *string   `json:"delta_pct"`
	Format   string    `json:"format,omitempty"`
	Currency string    `json:"currency,omitempty"`
	Undoes   int64     `json:"undoes,omitempty"`
	UndoneBy []Undoing `json:"undone_by,omitempty"`
	Erasure  bool      `json:"erasure,omitempty"`
	// Redefined reports that the figure is the first under a new definition.
	Redefined bool `json:"redefined,omitempty"`
	// Unlanded names the tables that the figure counts on, and that did not land.
	Unlanded []string `json:"unlanded,omitempty"`
}

// KPIHistory is a page of the publishes that changed a KPI's tables.
type KPIHistory struct {
	Name  string `json:"name"`
	Title string `json:"title,omitempty"`
	// Points are oldest first.
	Points []KPIPoint `json:"points"`
	// Unmeasured counts those that have no point, because the config didn't have the KPI on those tables then.
	Unmeasured int `json:"unmeasured,omitempty"`
	Rest
}

// KPI names one whose history is wanted.
type KPI struct {
	Name, Title string
	// Table is one that it reads, if any is known.
	Table string
	// Withheld, if set, reports that a block's figure may no longer be shown.
	Withheld func(*Block) (bool, error)
}

// totals returns the KPIs' totals as a block sealed them, or reports that neither its report nor a kept record is left.
func (l *Ledger) totals(ctx context.Context, b *Block) (kpis []report.KPI, erased bool, _ error) {
	r, err := l.ReportOf(ctx, b)
	if r == nil {
		return nil, err == nil && b.Report != "", err
	}
	for _, k := range r.KPIs {
		kpis = append(kpis, report.KPI{Name: k.Name, Move: k.Move, Format: k.Format, Currency: k.Currency, Tables: k.Tables, Erased: k.Erased})
	}
	return kpis, false, nil
}

// figures reads each block's totals once for all the KPIs of one call. None are kept
// longer, so that an erasure by any process takes effect at once.
type figures struct {
	*Ledger
	head   *Block
	wanted []KPI
	read   map[int64]sealedTotals
}

type sealedTotals struct {
	kpis   map[string]report.KPI
	erased bool
}

// KPIHistories returns a page of each KPI's history.
func (l *Ledger) KPIHistories(ctx context.Context, kpis []KPI, filter Filter, paging Paging) ([]KPIHistory, error) {
	head, err := l.head(ctx)
	if err != nil {
		return nil, err
	}
	f := &figures{Ledger: l, head: &head.block, wanted: kpis, read: map[int64]sealedTotals{}}
	histories := make([]KPIHistory, len(kpis))
	for i, kpi := range kpis {
		if histories[i], err = f.history(ctx, kpi, filter, paging); err != nil {
			return nil, err
		}
	}
	return histories, nil
}

func (f *figures) history(ctx context.Context, kpi KPI, filter Filter, paging Paging) (KPIHistory, error) {
	h := KPIHistory{Name: kpi.Name, Title: kpi.Title, Points: []KPIPoint{}}
	tables, err := f.tablesOf(ctx, kpi)
	if err != nil {
		return h, err
	}
	// A block names a KPI only if it moved by some percentage, which a first load or a rise from zero doesn't.
	keeps := func(s Summary) bool {
		return (slices.Contains(s.KPIs, kpi.Name) || s.Kind.commits() && overlap(s.Tables, tables)) && filter.Keeps(s)
	}
	page, err := f.page(ctx, f.head.Number, query{keeps: keeps, tables: tables, kpis: []string{kpi.Name}}, paging)
	if err != nil {
		return h, err
	}
	if err := f.load(ctx, page.Blocks...); err != nil {
		return h, err
	}
	h.Rest = page.Rest
	var previous *Block
	for _, b := range slices.Backward(page.Blocks) {
		point, ok := f.point(b, kpi.Name)
		if !ok {
			h.Unmeasured++
			continue
		}
		if kpi.Withheld != nil {
			if withheld, err := kpi.Withheld(b); err != nil {
				return h, err
			} else if withheld {
				point.State, point.Value, point.Delta, point.DeltaPct = Withheld, nil, nil, nil
			}
		}
		if point.Redefined, err = f.redefines(ctx, b, previous, kpi.Name); err != nil {
			return h, err
		}
		point.UndoneBy, previous = page.UndoneBy[b.Number], b
		h.Points = append(h.Points, point)
	}
	return h, nil
}

// tablesOf returns the tables that a KPI reads, by the report of the last block that named it or, if none did, of the last publish.
func (f *figures) tablesOf(ctx context.Context, kpi KPI) ([]string, error) {
	s := &scan{Ledger: f.Ledger, size: f.head.Number, at: cmp.Or(f.head.index().KPIs[kpi.Name], f.head.Number), oldest: 1}
	s.keeps = func(s Summary) bool { return s.Kind.commits() }
	last, err := s.take(ctx, 1)
	if err != nil {
		return nil, err
	}
	if err := f.load(ctx, last...); err != nil {
		return nil, err
	}
	var tables []string
	for _, b := range last {
		tables = slices.Clone(f.read[b.Number].kpis[kpi.Name].Tables)
	}
	if kpi.Table != "" {
		tables = append(tables, kpi.Table)
	}
	return tables, nil
}

func (f *figures) load(ctx context.Context, blocks ...*Block) error {
	unread := slices.DeleteFunc(slices.Clone(blocks), func(b *Block) bool { return f.read[b.Number].kpis != nil })
	loaded := make([]sealedTotals, len(unread))
	err := panics.Each(len(unread), parallelReads, func(i int) error {
		kpis, erased, err := f.totals(ctx, unread[i])
		loaded[i] = sealedTotals{map[string]report.KPI{}, erased}
		for _, k := range kpis {
			if slices.ContainsFunc(f.wanted, func(wanted KPI) bool { return wanted.Name == k.Name }) {
				loaded[i].kpis[k.Name] = k
			}
		}
		return err
	})
	for i, b := range unread {
		f.read[b.Number] = loaded[i]
	}
	return err
}

// point reports false if the block's audit didn't measure the KPI on a table that it changed.
func (f *figures) point(b *Block, name string) (KPIPoint, bool) {
	p := KPIPoint{Block: b.Number, Time: b.Time, Kind: b.Kind, Branch: b.Branch, Undoes: b.Undoes, Erasure: b.Erasure}
	if f.read[b.Number].erased {
		p.State = Erased
		if pct, named := b.KPIs[name]; named {
			p.DeltaPct, p.Unlanded = &pct, b.Unlanded
		}
		return p, true
	}
	k := f.read[b.Number].kpis[name]
	p.State, p.Value, p.Delta, p.DeltaPct, p.Format, p.Currency = Measured, k.Branch, k.Delta, k.DeltaPct, k.Format, k.Currency
	if k.Erased {
		p.State = Erased
	} else if k.BranchWithheld {
		p.State, p.Value = Withheld, nil
	}
	for _, table := range b.Unlanded {
		if slices.Contains(k.Tables, table) {
			p.Unlanded = append(p.Unlanded, table)
		}
	}
	return p, overlap(k.Tables, Names(b.Tables)) || len(p.Unlanded) > 0
}
