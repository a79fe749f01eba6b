package ingest

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/measure/mask/token"
)

// KeyUse says where an import is about to put tokens.
type KeyUse struct {
	// Table is nil if the import creates it.
	Table  *table.Table
	Fields []mask.Field
}

// checkKey refuses the mask key before anything is written. Cells that are tokens
// already need no key, so a wrong one is no matter until a cell needs it.
func (im *importer) checkKey(ctx context.Context) error {
	if im.AdmitKey == nil || len(im.MaskKey) == 0 || len(im.result.Tokenized) == 0 {
		return nil
	}
	use := KeyUse{Fields: slices.DeleteFunc(mask.Fields(im.schema), func(f mask.Field) bool { return !slices.Contains(im.result.Tokenized, f.Path) })}
	if im.target != nil {
		use.Table = im.target.table
	}
	var refusal error
	if im.keyWarnings, refusal = im.AdmitKey(ctx, use); refusal == nil {
		return nil
	}
	refuseTokens := func() error {
		if im.madeToken.Load() {
			return refusal
		}
		return nil
	}
	err := im.dryRun(ctx, refuseTokens)
	return cmp.Or(refuseTokens(), err)
}

// stateKey puts the mask key's id in a commit's summary, if a token was made under it.
func (im *importer) stateKey(summary map[string]string) (err error) {
	if !im.madeToken.Load() {
		return nil
	}
	switch {
	case im.copiedToken.Load():
		summary[lake.KeyCopiedTokens] = "true"
	case im.Overwrite && im.Where == "":
		summary[lake.KeyReloaded] = "true"
	}
	im.result.Warnings = append(im.result.Warnings, im.keyWarnings...)
	summary[lake.KeyMaskKey], err = token.KeyID(im.MaskKey)
	return err
}
