package server

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/config"
)

func (r *rig) bearing(token, route, body string) answer {
	return r.call("", route, body, "Authorization", "Bearer "+token)
}

const commitOrders = "POST /iceberg/v1/namespaces/sales/tables/orders"

// asOwner asks the catalog for what only the owner of sales.orders may do, and can do again.
func (r *rig) asOwner(token string) answer {
	location, _ := json.Marshal(r.Dir + "/" + rand.Text())
	return r.bearing(token, commitOrders, `{"requirements": [], "updates": [{"action": "set-location", "location": `+string(location)+`}]}`)
}

const financeTeam = "    groups: {finance-team: [finance], board: [executive]}\n"

func TestAGroupMakesAnOwner(t *testing.T) {
	i := newIssuer(t)
	r := newRig(t, i.config())
	member := i.token(claims{"groups": []string{"staff", "finance-team"}})
	r.expect(r.asOwner(member), 403, "does not hold that role")
	r.reload("    names:", financeTeam+"    names:")
	r.expect(r.asOwner(member), 200)
	r.expect(r.asOwner(i.token(claims{"groups": "finance-team"})), 200)
	if i.asked.Load() > 0 {
		t.Error("UserInfo was asked, though the tokens said all")
	}
	overage := claims{"_claim_names": claims{"groups": "src1"}, "_claim_sources": claims{"src1": claims{"endpoint": i.url + "/userinfo"}}}
	for _, tc := range []struct {
		claims claims
		says   string
	}{
		{claims{"groups": []string{"board", "Finance-Team", "finance"}}, "own login\""},
		{claims{"groups": []string{}}, "own login\""},
		{claims{"groups": []any{"finance-team", 7}}, "neither a name nor a list of names"},
		{overage, "there are too many"},
		{claims{"hasgroups": true}, "there are too many"},
		{nil, "the token has no groups claim"},
	} {
		r.expect(r.asOwner(i.token(tc.claims)), 403, "does not hold that role", tc.says)
	}
	// What the config gives a person doesn't wait on the groups.
	overage["email"] = "finance@example.com"
	r.expect(r.asOwner(i.token(overage)), 200)
	r.expect(r.asOwner(i.token(claims{"email": "bot@example.com", "groups": "finance-team"})), 401, "agent")
}

func TestAClaimIsFoundByItsPath(t *testing.T) {
	var token claimSet
	must(t, json.Unmarshal([]byte(`{"realm_access": {"roles": "realm"}, "https://example.com/groups": "url",
		"resource_access": {"lake": {"roles": "other"}, "lake.gate": {"roles": "dotted"}}}`), &token))
	for path, want := range map[string]string{
		"realm_access.roles": "realm", "https://example.com/groups": "url", "resource_access.lake.gate.roles": "dotted",
		"roles": "", "realm_access.roles.more": "", "realm_access/roles": "", "realm_access.": "",
	} {
		if got := token.text(path); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
}

func TestAGroupsLoginAnswersForASchemaChangeButSignsNothing(t *testing.T) {
	i := newIssuer(t)
	r := newRig(t, i.config()+financeTeam)
	r.reload("roles: [executive, finance]", "roles: [executive]")
	r.Orders.AddColumns("note string")
	r.Orders.Main().Append([]any{9, 0, "a cell that would be lost"})
	member := i.token(claims{"groups": []string{"finance-team", "board"}})
	const dropNote = `{"requirements": [], "updates": [{"action": "set-current-schema", "schema-id": 0}]}`
	r.expect(r.bearing(i.token(claims{"groups": "board"}), commitOrders, dropNote), 403, "only the owner")
	r.expect(r.bearing(member, commitOrders, dropNote), 200)
	if _, kept := r.Orders.Load().Schema().FindFieldByName("note"); kept {
		t.Error("the column is still there")
	}
	reports, err := filepath.Glob(filepath.Join(r.Dir, ".wapgate", "reports", "*.json"))
	if len(reports) != 1 {
		t.Fatal(reports, err)
	}
	if sealed, err := os.ReadFile(reports[0]); !strings.Contains(string(sealed), "answered by analyst@example.com") {
		t.Errorf("%v: %s", err, sealed)
	}
	r.Orders.Branch("large").As("etl").Append([]any{5, 500})
	r.expect(r.bearing(member, "POST /v1/publish", about("large")), 428, `"can_sign":["cfo","coo"]`)

	t.Log("Nor does a login answer for a changed definition, which its holder has not seen.")
	r.reload("kpis:\n", "definitions: {approvers: finance}\nkpis:\n  orders: {table: sales.orders, sql: count(*)}\n")
	r.Orders.AddColumns("note string")
	r.Orders.Main().Append([]any{10, 0, "another cell"})
	r.expect(r.bearing(member, commitOrders, dropNote), 403, "The KPI orders is new")
}

func TestUserInfoGivesWhatATokenLacks(t *testing.T) {
	i := newIssuer(t)
	r := newRig(t, i.config()+financeTeam)
	bare := func(info claims) string {
		token := i.token(claims{"email": nil, "jti": rand.Text()})
		i.userInfo.Store(token, info)
		return token
	}
	member := bare(claims{"sub": "1", "email": "analyst@example.com", "groups": []string{"finance-team"}})
	r.expect(r.bearing(member, "POST /v1/branches", about("mine")), 201, `"authors":["analyst@example.com"]`)
	r.expect(r.asOwner(member), 200)
	if n := i.asked.Load(); n != 1 {
		t.Errorf("UserInfo was asked %d times about one token", n)
	}
	for says, info := range map[string]claims{
		"another subject":  {"sub": "2", "email": "analyst@example.com"},
		"is about another": {"email": "analyst@example.com"},
		"not verified":     {"sub": "1", "email": "analyst@example.com", "email_verified": "false"},
		"nor has":          {"sub": "1"},
	} {
		r.expect(r.bearing(bare(info), "GET /v1/branches", ""), 401, says)
	}
	mixedUp := i.token(nil)
	i.userInfo.Store(mixedUp, claims{"sub": "2", "groups": "finance-team"})
	r.expect(r.asOwner(mixedUp), 403, "another subject")

	i.userInfo.Store("a", claims{"sub": "1", "email": "finance@example.com"})
	r.expect(r.call("", "GET /", "", "Cookie", i.logIn(r, claims{"email": nil})), 200, `"who">cfo<`)
}

// logIn takes a browser through the code flow, and returns its cookies.
func (i *issuer) logIn(r *rig, token claims) string {
	r.t.Helper()
	begun := r.expect(r.call("", "GET /login/oidc", ""), 303)
	to, err := url.Parse(begun.header.Get("Location"))
	must(r.t, err)
	token["nonce"] = to.Query().Get("nonce")
	i.challenge <- to.Query().Get("code_challenge")
	i.idToken <- i.token(token)
	return r.expect(r.call("", "GET /login/callback?code=c&state="+to.Query().Get("state"), "", "Cookie", begun.cookies()), 303).cookies()
}

func TestAnAddressLogsInInAnyCase(t *testing.T) {
	i := newIssuer(t)
	r := newRig(t, "  auditor@example.com: {roles: [finance]}\n"+strings.Replace(i.config(), "*@example.com", "*@Example.com", 1))
	as := func(email string) string { return i.token(claims{"email": email}) }
	r.expect(r.bearing(as("Analyst@EXAMPLE.com"), "POST /v1/branches", about("a")), 201, `"authors":["Analyst@EXAMPLE.com"]`)
	r.expect(r.bearing(as("Finance@example.COM"), "POST /v1/branches", about("b")), 201, `"authors":["cfo"]`)
	r.expect(r.bearing(as("BOT@example.com"), "POST /v1/publish", about(good)), 403, "approval_required")
	r.expect(r.asOwner(as("Auditor@example.com")), 401, "name in the config")
	r.expect(r.bearing(as("Clerk"), "GET /v1/branches", ""), 403, "not in server.oidc.allow")

	job := r.expect(r.call("", "POST /v1/audits", about(good), "Prefer", "respond-async", "Authorization", "Bearer "+as("Analyst@example.com")), 202)
	r.expect(r.bearing(as("analyst@example.com"), "GET "+job.header.Get("Location")+"?wait=60", ""), 200, `"verdict":"pass"`)

	r.Orders.Branch("own").As("FINANCE@example.com").Append([]any{5, 500})
	r.expect(r.bearing(as("analyst@example.com"), "POST /v1/audits", about("own")), 200, `"can_sign":["coo"]`)
}

func TestGroupsThatCannotWorkAreRefused(t *testing.T) {
	for keys, says := range map[string]string{
		"groups_claim: roles":        "no group has a role",
		"groups: {finance-team: []}": "list its roles",
	} {
		text := fmt.Sprintf("catalog: {type: glue}\ntables: {a.b: {}}\nserver: {oidc: {issuer: i, client_id: c, %s}}", keys)
		if _, err := config.Parse([]byte(text), "wapgate.yaml"); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: %v", keys, err)
		}
	}
}
