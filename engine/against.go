package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/evaluators"
	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/config/rulebook"
	"github.com/wapgate/wapgate/internal/config/semantic"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/policy"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/kpi"
)

// AuditAgainst is Audit with a comparison of definitions. It is the only audit that main can have.
func (e forDoors) AuditAgainst(ctx context.Context, branch string, against inside.OtherConfig, opts any) (_ *Report, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	other, err := config.ParseOther(against.Text, against.Path, e.cfg)
	if err == nil {
		err = semantic.Merge(other)
	}
	if err != nil {
		return nil, fmt.Errorf("the config to compare with: %w", err)
	}
	req := auditRequest{AuditOptions: opts.(AuditOptions)}
	defer e.trimCache(req.AuditOptions)
	var a *audit
	if branch == "main" {
		a, err = e.auditMain(ctx, req)
	} else {
		a, err = e.auditBranch(ctx, branch, req)
	}
	if err != nil {
		return nil, err
	}
	c := &report.Comparison{Config: against.Name, KPIs: []report.ComparedKPI{}}
	if err := e.listChanges(c, other); err != nil {
		return nil, err
	}
	req.era = a.era
	if err := e.compareKPIs(ctx, c, a, req, other); err != nil {
		return nil, err
	}
	a.report.Against = c
	return a.report, nil
}

func (e *Engine) auditMain(ctx context.Context, req auditRequest) (*audit, error) {
	req.era = e.era(ctx)
	change, err := e.lake.ResolveMain(ctx)
	if err != nil {
		return nil, err
	}
	return e.auditChange(ctx, change, req)
}

// listChanges says how today's config differs from another, and what that can't show.
func (e *Engine) listChanges(c *report.Comparison, other *config.Config) error {
	code, err := e.codeRules()
	if err != nil {
		return err
	}
	otherCode, err := policy.RulesOf(other)
	if err != nil {
		code = nil
		c.Notes = append(c.Notes, fmt.Sprintf("The Rego was not compared, since that of %s can't be read: %v.", c.Config, err))
	}
	c.Changes = append([]report.DefinitionChange{}, rulebook.Of(e.cfg, nil, code).Changes(rulebook.Of(other, nil, otherCode))...)
	if shared := config.SharedSources(e.cfg, other); len(shared) > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf(
			"Both configs were read with today's %s, so an edit there doesn't show. To see one, compare with a checkout that has its own.", format.List(shared, 5)))
	}
	return nil
}

// compareKPIs measures under another config's definitions the KPIs that it defines differently.
func (e *Engine) compareKPIs(ctx context.Context, c *report.Comparison, a *audit, req auditRequest, other *config.Config) error {
	c.KPIs = pairKPIs(e.cfg, other, c.Changes)
	// A time zone moves each date in SQL, and so may move any KPI.
	zoneDiffers := other.Timezone != e.cfg.Timezone
	var todays, others []string
	for _, k := range c.KPIs {
		if k.Status != report.DefinitionRemoved {
			todays = append(todays, k.Name)
		}
		sameText := k.Status == report.DefinitionSame || k.Status == report.DefinitionRenamed
		if k.Status != report.DefinitionAdded && (!sameText || zoneDiffers) {
			others = append(others, cmp.Or(k.RenamedFrom, k.Name))
		}
	}
	today, _, err := e.totals(ctx, a, req, e.cfg, todays)
	if err != nil {
		return err
	}
	// All but the KPIs and their zone stays today's: the catalog, the masks and the limits on SQL.
	mixed := *e.cfg
	mixed.KPIs, mixed.Timezone, mixed.Location = other.KPIs, other.Timezone, other.Location
	then, files, err := e.totals(ctx, a, req, &mixed, others)
	if err != nil {
		return fmt.Errorf("as %s defines it: %w", c.Config, err)
	}
	c.FilesRead = files
	for i, k := range c.KPIs {
		was := then[cmp.Or(k.RenamedFrom, k.Name)]
		if was == nil && k.Status != report.DefinitionAdded {
			was = today[k.Name]
		}
		c.KPIs[i].OnMain, c.KPIs[i].OnBranch = kpi.Redefine(was, today[k.Name])
	}
	return nil
}

// pairKPIs lists the KPIs of both configs, without figures.
func pairKPIs(today, other *config.Config, changes []report.DefinitionChange) []report.ComparedKPI {
	kpis := []report.ComparedKPI{}
	row := func(cfg *config.Config, name string) report.ComparedKPI {
		defined := cfg.KPIs[name]
		k := report.ComparedKPI{Name: name, Title: defined.Title, Status: report.DefinitionSame, Format: defined.Format, Currency: defined.Currency}
		if at := slices.IndexFunc(changes, func(c report.DefinitionChange) bool { return c.Kind == report.OfKPI && c.Subject == name }); at >= 0 {
			k.Status = changes[at].Action
			if k.Status == report.DefinitionRenamed {
				k.RenamedFrom = changes[at].Was
			}
		}
		return k
	}
	for _, name := range today.KPINames() {
		kpis = append(kpis, row(today, name))
	}
	for _, name := range other.KPINames() {
		if k := row(other, name); k.Status == report.DefinitionRemoved {
			kpis = append(kpis, k)
		}
	}
	return kpis
}

// totals measures some of a config's KPIs on the snapshots of an audit.
func (e *Engine) totals(ctx context.Context, a *audit, req auditRequest, cfg *config.Config, names []string) (_ map[string]*kpi.Total, filesRead int, _ error) {
	if len(names) == 0 {
		return nil, 0, nil
	}
	readers := e.readers
	readers.Config = cfg
	r, err := readers.OpenForAudit(ctx, a.change, e.cache(ctx, req), req.Engine)
	if err != nil {
		return nil, 0, err
	}
	defer r.Close() //nolint:errcheck // Only a scratch folder is at stake.
	totals, err := evaluators.Totals(ctx, evaluators.Request{Config: cfg, Change: r.Change, Session: r.Session, Table: r.FindWithBefore}, names)
	filesRead, _ = r.DB.Stats()
	return totals, filesRead, err
}
