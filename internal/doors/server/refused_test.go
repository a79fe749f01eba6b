package server

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/servetest"
)

// expectRefusals checks door:actor:branch:cause of each record at an address, and returns the next page's.
func (r *rig) expectRefusals(address string, want ...string) (next string) {
	r.t.Helper()
	var page struct {
		Refused []engine.Refusal
		Next    string
	}
	must(r.t, json.Unmarshal([]byte(r.expect(r.call("cfo", "GET "+address, ""), 200).text), &page))
	var got []string
	for _, rec := range page.Refused {
		got = append(got, fmt.Sprintf("%s:%s:%s:%s", rec.Door, rec.Actor, rec.Branch, rec.Cause))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Fatalf("%s gives %v, want %v", address, got, want)
	}
	return page.Next
}

// fastForward asks the guarded catalog to move main to a branch, if main is at a snapshot.
func (r *rig) fastForward(branch string, from int64) answer {
	body, err := json.Marshal(map[string]any{
		"requirements": []table.Requirement{table.AssertRefSnapshotID("main", &from)},
		"updates":      []table.Update{table.NewSetSnapshotRefUpdate("main", r.Orders.Branch(branch).Head(), table.BranchRef, -1, -1, -1)},
	})
	must(r.t, err)
	return r.call("etl", "POST /iceberg/v1/namespaces/sales/tables/orders", string(body))
}

func TestEachDoorOfTheServerKeepsWhatItRefuses(t *testing.T) {
	r := newRig(t, servetest.Logins)
	const list = "/v1/ledger/refused"
	r.expect(r.call("etl", "POST /v1/audits", about(servetest.Bad, "notify", true)), 200)
	r.expect(r.call("cfo", "GET /review?branch="+servetest.Big, ""), 200)
	r.expect(r.call("cfo", "GET /", ""), 200)
	r.expect(r.call("etl", "POST /v1/hooks/pre-merge", about(servetest.Good)), 200)
	r.expect(r.call("etl", "POST /v1/hooks/pre-merge", about("typo")), 404)
	r.expect(r.fastForward(servetest.Bad, 1), 409)
	r.expectRefusals(list)
	r.expect(r.call("cfo", "GET /ledger/refused", ""), 200, "No refused publish is on record.")

	r.expect(r.fastForward(servetest.Bad, r.Orders.Main().Head()), 403)
	r.expect(r.call("cfo", "POST /v1/publish", about(servetest.Bad)), 422)
	r.expect(r.call("assistant", "POST /mcp",
		`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "dxp.lakehouse.branch.publish", "arguments": {"branch_name": "etl/good", "approval_id": "none"}}}`,
		"Accept", "application/json, text/event-stream"), 200, "a person must approve")
	for id := range 3 {
		r.expect(r.call("etl", "POST /v1/hooks/pre-merge", about(servetest.Big)), 428)
		r.Orders.Main().Append([]any{10 + id, 1})
	}
	next := r.expectRefusals(list+"?limit=3", "hook:etl:etl/big:needs_approval", "mcp:assistant:etl/good:needs_approval", "api:cfo:etl/bad:blocked")
	if next = r.expectRefusals(next, "guard:etl:etl/bad:blocked"); next != "" {
		t.Errorf("the last page leads to %s", next)
	}
	r.expectRefusals(list+"?person=coo&table=sales.orders&since=1h", "hook:etl:etl/big:needs_approval")
	r.expect(r.call("cfo", "GET /ledger/refused", ""), 200,
		"Held for approval", "<dd>cfo and coo</dd>", "1,000 to 1,500 (&#43;50.0%)", "Data checks (between)", "though every gate passed")
	r.expect(r.call("cfo", "GET /ledger", ""), 200, `href="/ledger/refused"`)

	for query, status := range map[string]int{"before=1": 400, "before=": 400, "since=soon": 400, "limit=0": 400, "table=sales.order": 404} {
		r.expect(r.call("cfo", "GET "+list+"?"+query, ""), status, `"error"`)
		r.expect(r.call("cfo", "GET /ledger/refused?"+query, ""), status, "<html")
	}
	r.expect(r.call("", "GET "+list, ""), 401)
}

func TestARefusalThatCannotBeKeptIsLoggedAndAnsweredAsEver(t *testing.T) {
	r := newRig(t, servetest.Logins)
	must(t, os.MkdirAll(filepath.Join(r.Dir, ".wapgate"), 0o700))
	must(t, os.WriteFile(filepath.Join(r.Dir, ".wapgate", "refused"), nil, 0o600))
	r.expect(r.call("etl", "POST /v1/hooks/pre-merge", about(servetest.Big)), 428, "needs_approval")
	r.expect(r.fastForward(servetest.Bad, r.Orders.Main().Head()), 403, "main is unchanged")
	if n := strings.Count(r.log.String(), "was not recorded"); n != 2 {
		t.Errorf("%d warnings in %s", n, r.log)
	}
}
