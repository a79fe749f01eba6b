package page_test

import (
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/present/page"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

func TestABlocksPageSaysWhatKindOfBlockItIs(t *testing.T) {
	stored := &report.Report{Verdict: report.Pass, Block: new(int64(4)), Gates: []report.Gate{{Name: "blast_radius", Findings: []report.Finding{
		{Kind: report.KindWarn, KPI: "revenue", Message: `revenue by team = "it moves on" moves from 1 to 2`, Next: "Fix the rows."},
	}}}, KPIs: []report.KPI{{Name: "revenue"}}}
	for name, c := range map[string]struct {
		block       page.Block
		says, omits []string
	}{
		"an access": {
			page.Block{Entry: &ledger.Block{
				Kind: ledger.Access, Actor: "auditor", Read: []string{"sales.members"},
				Signatures: []ledger.Signature{{Kind: "lease", Signer: "ciso", Reason: "year end"}},
			}},
			[]string{"An access has no report", "auditor read restricted data", "sales.members", "granted by <b>ciso</b>: “year end”"},
			[]string{"Approved", "Undo"},
		},
		"a partial landing with a waiver": {
			page.Block{Stored: stored, Entry: &ledger.Block{
				Kind: ledger.Publish, Actor: "etl", Branch: "<i>b</i>", Unlanded: []string{"sales.items"},
				Signatures: []ledger.Signature{{Kind: "waiver", Signer: "sre"}},
			}},
			[]string{"etl published part of &lt;i&gt;b", "They include sales.items, which did not land", "waived by <b>sre</b>", "“it moves on” moved from 1 to 2"},
			[]string{"Approved", "Fix the rows", "<i>b"},
		},
	} {
		html, err := page.Frame{}.Block(c.block).HTML()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, text := range c.says {
			if !strings.Contains(html, text) {
				t.Errorf("%s: no %q in %s", name, text, html)
			}
		}
		for _, text := range c.omits {
			if strings.Contains(html, text) {
				t.Errorf("%s: %q is in %s", name, text, html)
			}
		}
	}
}
