package policy

import (
	"path/filepath"
	"testing"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/policy/facts"
)

func TestTheCommandIsHeldToMaxAsAnAuditIs(t *testing.T) {
	for _, c := range []struct {
		amount facts.Number
		gates  string
		want   int
	}{
		{"1", "{}", 0},
		{"1.000000000001", "{}", 1},
		{"2", "{quarantine: warn}", 0},
		{"2", "{quarantine: {tables: {s.t: off}}}", 0},
	} {
		cfg, err := config.ParseRules([]byte("tables: {s.t: {quarantine: s.bad}}\ngates: "+c.gates), filepath.Join(t.TempDir(), config.FileName))
		if err != nil {
			t.Fatal(err)
		}
		gates, err := Load(t.Context(), cfg)
		if err != nil {
			t.Fatal(err)
		}
		aside := facts.SetAside{Table: "s.t", SideTable: "s.bad", Max: facts.Share{Amount: c.amount, Limit: "1", Percent: true}, Place: facts.Place{File: config.FileName, Line: 1}}
		if findings, err := gates.PastQuarantineMax(t.Context(), aside); err != nil || len(findings) != c.want {
			t.Errorf("%s%% under %s: got %v, %v; want %d findings", c.amount, c.gates, findings, err, c.want)
		}
	}
}
