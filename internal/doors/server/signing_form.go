package server

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"maps"
	"slices"

	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/present/page"
	"github.com/wapgate/wapgate/internal/report"
)

// signingForm returns what a page needs to sign and publish the report that it shows.
// A fault here is logged, and never keeps a reader from the report.
func (s *generation) signingForm(ctx context.Context, r *report.Report) (form page.Signing) {
	if !slices.ContainsFunc(r.Tables, func(t report.Table) bool { return t.Changed }) {
		return form
	}
	var err error
	if form.Receipt, err = s.engine.Receipt(ctx, r); err != nil {
		s.log.Warn("a review page has no receipt, so any commit on main outdates it", "error", s.secrets.Replace(err.Error()))
	}
	choices, err := inside.Of(s.engine).Choices(ctx, r)
	if err != nil {
		s.log.Warn("a review page can't tell who may sign", "error", s.secrets.Replace(err.Error()))
	}
	for _, name := range slices.Sorted(maps.Keys(choices)) {
		// A person's file also holds the keys that theirs replaced.
		for key, rest := pem.Decode(s.cfg.People[name].PublicKey); key != nil; key, rest = pem.Decode(rest) {
			form.Signers = append(form.Signers, page.Signer{Name: name, Key: base64.StdEncoding.EncodeToString(key.Bytes), Choice: choices[name]})
		}
	}
	return form
}
