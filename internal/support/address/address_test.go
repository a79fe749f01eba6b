package address_test

import (
	"io/fs"
	"testing"

	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/wapgate/wapgate/internal/support/address"
	"github.com/wapgate/wapgate/policies"
)

func TestGoAndTheGateAgreeOnWhoIsTheSame(t *testing.T) {
	const workflow = "https://example.com/lake/sign.yml@refs/heads/"
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"cfo@example.com", "CFO@Example.COM", true},
		{"trésorier@example.com", "TRÉSORIER@example.com", true},
		{"cfo", "cfo", true},
		{"cfo", "CFO", false},
		{"cfo@example.com", "coo@example.com", false},
		{"cfo@example.com", "cfo", false},
		{workflow + "main", workflow + "Main", false},
		{"risk@example.com", "ris\u212a@example.com", false},
		{"risk@example.com", "ri\u017fk@example.com", false},
		{"risk@example.com", "r\u0130sk@example.com", false},
		{"risk@example.com", "r\u0131sk@example.com", false},
	} {
		for _, pair := range [][]string{{c.a, c.b}, {c.b, c.a}} {
			if got := address.Same(pair[0], pair[1]); got != c.same {
				t.Errorf("%q: Go says %t", pair, got)
			}
			if got := gateSays(t, pair); got != c.same {
				t.Errorf("%q: the gate says %t", pair, got)
			}
		}
	}
}

func gateSays(t *testing.T, pair []string) bool {
	t.Helper()
	gate, err := fs.ReadFile(policies.Files(), "gates/abac.rego")
	if err != nil {
		t.Fatal(err)
	}
	query := rego.Query("data.wapgate.gates.abac.same_name(input[0], input[1])")
	results, err := rego.New(query, rego.Module("abac.rego", string(gate)), rego.Input(pair)).Eval(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return results.Allowed()
}
