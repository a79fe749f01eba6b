package mcp

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type agent struct {
	*servetest.Shop
	t       *testing.T
	engine  *engine.Engine
	session *sdk.ClientSession
}

func newAgent(t *testing.T, opts Options) *agent {
	a := &agent{Shop: servetest.NewShop(t, ""), t: t}
	var err error
	a.engine, err = engine.Open(t.Context(), engine.Options{Config: a.Path, Actor: "assistant", CacheDir: t.TempDir()})
	must(t, err)
	near, far := sdk.NewInMemoryTransports()
	_, err = newServer(a.engine, opts).Connect(t.Context(), far, nil)
	must(t, err)
	a.session, err = sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), near, nil)
	must(t, err)
	t.Cleanup(func() {
		must(t, a.session.Close())
		must(t, a.engine.Close())
	})
	return a
}

type args = map[string]any

// call checks that a tool succeeds or fails, and that its structured result or its error holds the text.
func (a *agent) call(tool string, arguments args, succeeds bool, says string) {
	a.t.Helper()
	result, err := a.session.CallTool(a.t.Context(), &sdk.CallToolParams{Name: "dxp.lakehouse.branch." + tool, Arguments: arguments})
	must(a.t, err)
	said, err := json.Marshal(result.StructuredContent)
	must(a.t, err)
	if result.IsError {
		said = []byte(result.Content[0].(*sdk.TextContent).Text)
	}
	if result.IsError == succeeds || !strings.Contains(string(said), says) {
		a.t.Fatalf("%s %v: want %q, got %s", tool, arguments, says, said)
	}
}

func (a *agent) approval(person, branch string) string {
	a.t.Helper()
	statement, _, err := a.engine.PrepareApproval(a.t.Context(), branch, engine.ApproveOptions{})
	must(a.t, err)
	signed, err := a.engine.SubmitSignature(a.t.Context(), branch, statement, a.Sign(person, statement))
	must(a.t, err)
	return signed.ID
}

func TestExactlyTheseToolsAndParameters(t *testing.T) {
	for prefix, opts := range map[string]Options{"dxp.lakehouse.branch.": {}, "dxp_lakehouse_branch_": {Underscores: true}} {
		listed, err := newAgent(t, opts).session.ListTools(t.Context(), nil)
		must(t, err)
		got := map[string][]string{}
		for _, tool := range listed.Tools {
			properties, _ := tool.InputSchema.(args)["properties"].(args)
			got[tool.Name] = slices.Sorted(maps.Keys(properties))
			if tool.OutputSchema == nil {
				t.Errorf("%s has no output schema", tool.Name)
			}
		}
		if want := (map[string][]string{
			prefix + "list": nil, prefix + "create": {"branch_name", "source_snapshot", "tables"},
			prefix + "wap_audit": {"branch_name"}, prefix + "publish": {"approval_id", "branch_name"},
		}); !reflect.DeepEqual(got, want) {
			t.Errorf("got %v", got)
		}
	}
}

func TestBranchFromASnapshotKeepsAll64Bits(t *testing.T) {
	a := newAgent(t, Options{})
	id := fmt.Sprint(a.Orders.Branch(servetest.Big).Head())
	a.call("create", args{"branch_name": "copy", "source_snapshot": id}, true, `"`+id+`"`)
	a.call("create", args{"branch_name": "by-number", "source_snapshot": json.Number(id)}, true, `"`+id+`"`)
	a.call("create", args{"branch_name": "by-null", "source_snapshot": nil}, true, fmt.Sprintf(`"%d"`, a.Orders.Main().Head()))
	a.call("create", args{"branch_name": "copy"}, false, "exists")
	a.call("create", args{"branch_name": "other", "source_snapshot": "1"}, false, "snapshot")
	a.call("list", nil, true, `"authors":["assistant","etl"]`)
	a.call("wap_audit", args{"branch_name": "copy"}, true, `"verdict":"needs_approval"`)
	a.call("wap_audit", args{"branch": "copy"}, false, "branch")
}

func TestBranchOnSomeTables(t *testing.T) {
	a := newAgent(t, Options{})
	a.call("create", args{"branch_name": "b", "tables": []string{"sales.ordres"}}, false, "not a governed table")
	a.call("create", args{"branch_name": "b", "tables": []string{"sales.orders"}}, true, `"name":"sales.orders"`)
}

func TestAgentsPublishNeedsAPersonsApprovalOfThisAudit(t *testing.T) {
	a := newAgent(t, Options{})
	publish := func(branch, id string, succeeds bool, says string) {
		t.Helper()
		a.call("publish", args{"branch_name": branch, "approval_id": id}, succeeds, says)
	}
	a.call("wap_audit", args{"branch_name": servetest.Good}, true, `"verdict":"pass"`)
	stale := a.approval("cfo", servetest.Good)
	a.Orders.Branch(servetest.Good).As("etl").Append([]any{9, 1})
	another := a.approval("cfo", servetest.Big)
	for _, id := range []string{"", "made-up", stale, another} {
		publish(servetest.Good, id, false, "approv")
	}
	publish(servetest.Big, another, false, "needs_approval")
	if rows := a.Orders.Main().Ints("id"); len(rows) != 1 {
		t.Fatalf("main holds %v", rows)
	}
	valid := a.approval("cfo", servetest.Good)
	publish(servetest.Good, valid, true, `"block":1`)
	publish(servetest.Good, valid, true, `"block":1`)
}

func TestAnotherPersonsRejectionHoldsAnApprovedPassingBranch(t *testing.T) {
	a := newAgent(t, Options{})
	approval := a.approval("cfo", servetest.Good)
	statement, _, err := a.engine.PrepareApproval(t.Context(), servetest.Good, engine.ApproveOptions{Reject: true, Reason: "not today"})
	must(t, err)
	_, err = a.engine.SubmitSignature(t.Context(), servetest.Good, statement, a.Sign("coo", statement))
	must(t, err)
	a.call("publish", args{"branch_name": servetest.Good, "approval_id": approval}, false, "blocked")
}

func TestCallsInAPipeAreAnsweredThoughItEnds(t *testing.T) {
	const calls = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"sh","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"no/such"}
{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"dxp.lakehouse.branch.wap_audit","arguments":{"branch_name":"etl/good"}}}
{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"dxp.lakehouse.branch.wap_audit","arguments":{"branch_name":"etl/big"}}}
{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":4}}
`
	a := newAgent(t, Options{})
	for ending, says := range map[string]string{"": "<nil>", "nonsense\n": "must be JSON-RPC"} {
		var out strings.Builder
		err := Serve(t.Context(), a.engine, Options{}, strings.NewReader(calls+ending), &out)
		if !strings.Contains(fmt.Sprint(err), says) || !strings.Contains(out.String(), `"verdict":"pass"`) {
			t.Errorf("ending in %q: %v\n%s", ending, err, &out)
		}
	}
}

func TestSlowFastMCPListsCreatesAuditsAndPublishes(t *testing.T) {
	testenv.Slow(t)
	script, err := filepath.Abs("testdata/agent.py")
	must(t, err)
	for _, transport := range []string{"stdio", "http"} {
		t.Run(transport, func(t *testing.T) {
			shop := servetest.NewShop(t, servetest.Logins)
			host := servetest.NewHost(t, shop.Path)
			host.Env = append(host.Env, "AGENT_TOKEN="+servetest.Token("assistant"), "CFO_KEY="+shop.Key("cfo"), "FASTMCP_CHECK_FOR_UPDATES=off")
			target := transport
			if transport == "http" {
				host.Serve()
				target = host.URL + "/mcp"
			}
			host.Run(servetest.Clients(t), script, target, shop.CSV(10, 20))
			if rows := shop.Orders.Main().Ints("id"); len(rows) != 2 {
				t.Fatalf("main holds %v", rows)
			}
		})
	}
}
