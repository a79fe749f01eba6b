package scenario

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/support/suggest"
)

// Config returns the project's config, cut down to the scenario's tables and
// pointed at a lake in dir. It keeps no way to reach the real lake or its state.
func (s Scenario) Config(ctx context.Context, p Project, dir string) (*config.Config, error) {
	from := p.Config
	c := &config.Config{
		Version: from.Version, Path: from.Path, Dir: from.Dir, Policies: from.Policies, Gating: from.Gating,
		Timezone: from.Timezone, Location: from.Location, RequireAuthor: from.RequireAuthor, RollbackWindow: from.RollbackWindow,
		State: filepath.Join(dir, "state"), Tables: map[string]config.Table{},
		Catalog: config.Properties{
			"name": "default", "type": "sql",
			"uri":       "sqlite:///" + filepath.ToSlash(filepath.Join(dir, "catalog.db")),
			"warehouse": "file://" + filepath.ToSlash(filepath.Join(dir, "warehouse")),
		},
	}
	c.Gates = map[string]config.Gate{}
	var err error
	if c.People, err = s.people(from.People); err != nil {
		return nil, err
	}
	if _, own := p.Queries[s.Subject]; own {
		return c, s.isolate(c, p)
	}
	if len(s.KPIs)+len(s.Params) > 0 {
		return nil, fmt.Errorf("`kpis` and `params` are for a gate's own scenarios, and none of your gates is called %s; name the file GATE_test.yaml", s.Subject)
	}
	s.keepRules(c, from)
	return c, errors.Join(s.keepKPIs(ctx, c, p), s.keepGates(ctx, c, p))
}

// isolate leaves one gate, with its own defaults, and the masks that it would meet.
func (s Scenario) isolate(c *config.Config, p Project) error {
	for _, name := range p.Gates {
		c.Gates[name] = config.Gate{Tuning: config.Tuning{Mode: config.ModeOff, Place: s.Place}}
	}
	c.Gates[s.Subject] = config.Gate{Tuning: config.Tuning{Params: s.Params, Place: s.Place}}
	for name, t := range s.Tables {
		rules, _ := p.Config.Table(name)
		kept := config.Table{Owner: rules.Owner, Columns: map[string]config.Column{}, Place: s.Place}
		for column, rule := range rules.Columns {
			if t.has(column) {
				rule.Ratio = ""
				kept.Columns[column] = rule
			}
		}
		c.Tables[name] = kept
	}
	for _, name := range s.KPIs {
		k, ok := p.Config.KPIs[name]
		if !ok {
			return fmt.Errorf("the config has no KPI %q; the nearest is %q", name, suggest.Nearest(name, p.Config.KPINames()))
		}
		c.AddKPI(name, k)
	}
	return nil
}

// has matches a column's name in any case, as an audit does.
func (t Table) has(column string) bool {
	names := slices.Collect(maps.Keys(t.Columns))
	for _, row := range slices.Concat(t.Base, t.Add) {
		names = slices.AppendSeq(names, maps.Keys(row))
	}
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, column) })
}

func (s Scenario) holds(table string) bool { _, ok := s.Tables[table]; return ok }

func (s Scenario) keepRules(c, from *config.Config) {
	for name := range s.Tables {
		rules, _ := from.Table(name)
		rules.Expect = slices.DeleteFunc(rules.Expect, func(e config.Expectation) bool {
			return e.References != nil && !s.holds(e.References.Table)
		})
		if rules.Quarantine != nil && !s.holds(rules.Quarantine.Table) {
			rules.Quarantine = nil
		}
		c.Tables[name] = rules
	}
}

// keepKPIs keeps those that can be measured on the scenario's tables.
func (s Scenario) keepKPIs(ctx context.Context, c *config.Config, p Project) error {
	kpis := maps.Clone(p.Config.KPIs)
	for before := -1; before != len(kpis); {
		before = len(kpis)
		for name, k := range kpis {
			ok, err := s.measurable(ctx, p, k, kpis)
			if err != nil {
				return fmt.Errorf("%s: KPI %s: %w", k.Place, name, err)
			} else if !ok {
				delete(kpis, name)
			}
		}
	}
	for _, name := range p.Config.KPINames() {
		if k, ok := kpis[name]; ok {
			c.AddKPI(name, k)
		}
	}
	return nil
}

func (s Scenario) measurable(ctx context.Context, p Project, k config.KPI, others map[string]config.KPI) (bool, error) {
	if k.Table != "" {
		return s.holds(k.Table), nil
	} else if k.From != "" {
		return s.answers(ctx, p.Parser, "SELECT 1 FROM "+k.From)
	}
	tree, err := sql.ParseExpr(ctx, p.Parser, k.Expr)
	for column := range sql.All[*sql.ColumnRef](tree) {
		for name := range p.Config.KPIs {
			if _, kept := others[name]; !kept && strings.EqualFold(strings.Join(column.Parts, "."), name) {
				return false, nil
			}
		}
	}
	return true, err
}

// keepGates keeps the config's tunings, and switches off gates that read other tables.
func (s Scenario) keepGates(ctx context.Context, c *config.Config, p Project) error {
	for name, g := range p.Config.Gates {
		kept := config.Gate{Tuning: g.Tuning, Tables: map[string]config.Tuning{}}
		for table := range s.Tables {
			kept.Tables[table] = g.For(table)
		}
		c.Gates[name] = kept
	}
	for name, queries := range p.Queries {
		for _, q := range queries {
			if ok, err := s.answers(ctx, p.Parser, q.SQL); err != nil {
				return fmt.Errorf("%s: %w", q.Name, err)
			} else if !ok {
				c.Gates[name] = config.Gate{Tuning: config.Tuning{Mode: config.ModeOff, Place: s.Place}}
			}
		}
	}
	return nil
}

// answers reports whether the scenario has every table that a query reads.
func (s Scenario) answers(ctx context.Context, parser sql.Parser, query string) (bool, error) {
	tree, err := parser.ParseQuery(ctx, query)
	for table := range sql.All[*sql.NamedTable](tree) {
		written := strings.ToLower("." + strings.Join(table.Parts(), "."))
		isIt := func(name string) bool { return strings.HasSuffix(written, "."+strings.ToLower(name)) }
		if table.Schema != "" && !slices.ContainsFunc(slices.Collect(maps.Keys(s.Tables)), isIt) {
			return false, nil
		}
	}
	return true, err
}

// people gives everybody a new key, since only people with keys could meet an
// approval, and a real one may live in a KMS.
func (s Scenario) people(configured map[string]config.Person) (map[string]config.Person, error) {
	roles := s.People
	if roles == nil {
		roles = map[string][]string{}
		for name, p := range configured {
			roles[name] = p.Roles
		}
	}
	people := map[string]config.Person{}
	for name := range roles {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		der, err := x509.MarshalPKIXPublicKey(key.Public())
		if err != nil {
			return nil, err
		}
		text := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
		people[name] = config.Person{Key: string(text), PublicKey: text, Roles: roles[name], Place: s.Place}
	}
	return people, nil
}
