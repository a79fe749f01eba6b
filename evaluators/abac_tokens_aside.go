package evaluators

import (
	"context"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask/token"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/sql"
	"github.com/wapgate/wapgate/internal/trust/maskkey"
)

// copiedFromAside finds the retired keys whose tokens come back in mended rows. A row keeps the token with
// which it was set aside, whatever key the job that loads it again has. The side table is read only while it
// holds a retired key that the column has left.
func (k *keyTrace) copiedFromAside(ctx context.Context, c *tokenColumn) (found []*claim, _ error) {
	if c.table.rules.Quarantine == nil || k.keys.Named() == "" || c.InCollection() || !c.mayGainCopies() {
		return nil, nil
	}
	aside, err := k.columnAside(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, key := range aside.Keys {
		if !k.keys.IsRetired(key) || slices.Contains(c.Keys, key) {
			continue
		}
		from, until := k.keys.Tenure(key)
		query := fmt.Sprintf(`SELECT count(*) FROM added.%s AS r SEMI JOIN base.%s AS a
			ON %s = %s AND starts_with(%[3]s, %[5]s) AND epoch_us(a.%s) BETWEEN %d AND %d`,
			sql.TableIdent(c.Table), sql.TableIdent(aside.Table), c.Value("r."), aside.Value("a."),
			sql.Literal(token.Prefix), sql.Ident(lake.ColumnTime), from.UnixMicro(), until.UnixMicro())
		result, err := k.Session.Query(ctx, plan.Query{Name: "the tokens copied from " + aside.Name(), Raw: true, SQL: query})
		if err != nil {
			return nil, err
		}
		if result.Rows[0][0].Int() > 0 {
			found = append(found, &claim{source: byRepeats, key: key})
		}
	}
	return found, nil
}

// mayGainCopies reports whether a commit adds tokens that it may have copied. Only an import can show that it
// made them all. A rollback is judged by the keys that the ledger has for what it restores.
func (c *tokenColumn) mayGainCopies() bool {
	for i, commit := range c.table.Commits {
		summary := commit.Summary
		madeAll := summary[lake.KeyImport] != "" && summary[lake.KeyMaskKey] != "" && summary[lake.KeyCopiedTokens] == ""
		if _, undoes := undoneBy(commit); !madeAll && !undoes && c.commits[i].of(tokenCells(c.Field)) > 0 {
			return true
		}
	}
	return false
}

// columnAside returns a column's copy in its side table. That has no keys if there is none.
func (k *keyTrace) columnAside(ctx context.Context, c *tokenColumn) (maskkey.Column, error) {
	at := slices.IndexFunc(k.tables, func(t *table) bool { return t.Name == c.table.rules.Quarantine.Table })
	if at < 0 {
		return maskkey.Column{}, nil
	}
	side := k.tables[at]
	if _, dated := side.Base.Schema.FindFieldByName(lake.ColumnTime); !dated {
		return maskkey.Column{}, nil
	}
	columns, err := k.keys.Columns(ctx, side.TableChange, side.restricted)
	for _, column := range columns {
		if column.Path == c.Path {
			return column, nil
		}
	}
	return maskkey.Column{}, err
}
