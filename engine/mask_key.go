package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/ingest"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask/token"
	"github.com/wapgate/wapgate/internal/trust"
	"github.com/wapgate/wapgate/internal/trust/maskkey"
)

func (e forDoors) RotateMask(ctx context.Context, req trust.MaskRequest) (_ *trust.MaskRotation, err error) {
	defer e.readers.Masks.HideInError(ctx, &err)
	return e.clerk().RotateMask(ctx, e.readers.Masks, req)
}

func (e *Engine) maskKeys(ctx context.Context) (*maskkey.History, error) {
	return maskkey.Read(ctx, e.state.Ledger, e.now())
}

// jobMaskKey returns the id of the mask key that a job inherits, or "" if there is none.
func jobMaskKey() (string, error) {
	if key, err := token.KeyFromEnv(); err == nil {
		return token.KeyID(key)
	}
	return "", nil
}

// admitMaskKey holds an import's key to those of main's tokens, and of the branch's.
func (e *Engine) admitMaskKey(ctx context.Context, o ingest.Options, use ingest.KeyUse) (warnings []string, _ error) {
	keys, err := e.maskKeys(ctx)
	if err != nil {
		return nil, err
	}
	all := sync.OnceValues(func() ([]maskkey.Column, error) {
		columns, err := keys.OnMain(ctx, e.lake, e.readers.Masks)
		if err != nil && keys.Named() == "" {
			// A loader may have the right to read only its own table. The others could only lead to a warning, which the audit gives.
			return nil, ctx.Err()
		}
		return columns, err
	})
	var held []maskkey.Column
	var onBranch []string
	if use.Table != nil {
		main, err := e.lake.ResolveTable(ctx, o.Table, use.Table, table.MainBranch)
		if err != nil {
			return nil, err
		}
		if held, err = keys.OfTable(ctx, main, e.readers.Masks); err != nil {
			return nil, err
		}
		if onBranch, err = lake.StatedMaskKeys(use.Table.Metadata(), o.Branch); err != nil {
			return nil, err
		}
		onBranch = slices.DeleteFunc(onBranch, func(id string) bool { return !token.IsKeyID(id) })
	}
	var columns []maskkey.Column
	for _, f := range use.Fields {
		c := maskkey.Column{Table: o.Table, Field: f, Keys: maskkey.Union(onBranch)}
		if at := slices.IndexFunc(held, func(c maskkey.Column) bool { return c.ID == f.ID }); at >= 0 {
			c.Keys = maskkey.Union(held[at].Keys, onBranch)
		}
		columns = append(columns, c)
	}
	return keys.Admit(o.MaskKey, columns, o.Overwrite && o.Where == "", all)
}
