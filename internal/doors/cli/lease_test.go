package cli

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

const restrictedCell = "buyer@example.com"

func (o *office) grant(terms string) string {
	o.Helper()
	return o.run(0, "lease grant --key ciso.key "+terms)
}

// keepsNo checks that no file of the state or the cache holds a text.
func (o *office) keepsNo(text string) {
	o.Helper()
	for _, root := range []string{".wapgate", os.Getenv("WAPGATE_CACHE")} {
		o.ok(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && strings.Contains(o.read(path), text) {
				o.Errorf("%s holds %q", path, text)
			}
			return err
		}))
	}
}

func TestPlainCellsPassUnderTheirAuthorsLease(t *testing.T) {
	o := newOffice(t)
	o.orders.Branch("etl").As("etl").Append([]any{3, "1.00", restrictedCell})
	plain := o.finding(o.report(1, "eval etl", "No lease allows that"), "plain_cells")
	o.run(2, "waive etl --reason late --for 1h --key sre.key --finding "+plain.ID, "abac gate can't be waived")

	var lease engine.Lease
	o.decode(&lease, 0, "lease grant --key ciso.key --to etl --tag PII --table sales.orders --column email --for 1h --reason backfill")
	o.run(0, "lease list", lease.ID+" active etl pii in sales.orders, column email", "ciso backfill")
	o.equal(o.report(0, "publish etl --as ci").Leases, []string{lease.ID})
	o.run(0, "log 1", "lease "+lease.ID+" by ciso: backfill")
	o.run(0, "verify", "1 signature")
	o.keepsNo(restrictedCell)
}

func TestALeaseKnowsAnAddressInAnyCase(t *testing.T) {
	o := newOffice(t)
	o.orders.Branch("etl").As("Analyst@Example.com").Append([]any{3, "1.00", restrictedCell})
	id := o.grant("--to analyst@example.com --tag pii --for 1h")
	o.equal(o.report(0, "eval etl").Leases, []string{id})
	o.run(0, "diff etl --as ANALYST@example.com", restrictedCell)
}

func TestALeaseThatDoesNotApplySaysWhy(t *testing.T) {
	const terms = "--to etl --tag pii --for 1h"
	for says, prepare := range map[string]func(o *office){
		"expired at":                 func(o *office) { o.grant("--to etl --tag pii --for 1ns") },
		"was revoked":                func(o *office) { o.run(0, "lease revoke --key ciso.key "+o.grant(terms)) },
		"is for another person, ci":  func(o *office) { o.grant("--to ci --tag pii --for 1h") },
		"is for another column, fax": func(o *office) { o.grant(terms + " --column fax") },
		"No lease allows that":       func(o *office) { o.grant("--to etl --tag sox --for 1h") },
		"is for another table, sales.refunds": func(o *office) {
			o.lake.Create("sales.refunds", "id long")
			o.configure("tables:", "tables:\n  sales.refunds: {}")
			o.grant(terms + " --table sales.refunds")
		},
		"is not signed by `security`": func(o *office) {
			o.grant(terms)
			o.configure("[security]", "[legal]")
			o.run(0, "lease list", "ciso doesn't hold the role security")
		},
	} {
		t.Run(says, func(t *testing.T) {
			o := newOffice(t)
			o.orders.Branch("etl").As("etl").Append([]any{3, "1.00", restrictedCell})
			prepare(o)
			o.run(1, "publish etl --as ci", says)
			o.silentOn(restrictedCell)
			o.run(0, "query --as etl --branch etl 'FROM sales.orders'")
			o.silentOn(restrictedCell)
		})
	}
}

func TestALeaseFromAnotherLakeOpensNothing(t *testing.T) {
	staging := newOffice(t)
	staging.grant("--to etl --tag pii --for 1h")
	o := newOffice(t)
	o.write("ciso.pub", o.read(filepath.Join(staging.lake.Dir, "ciso.pub")))
	o.ok(os.CopyFS(".wapgate", os.DirFS(filepath.Join(staging.lake.Dir, ".wapgate"))))
	o.orders.Branch("etl").As("etl").Append([]any{3, "1.00", restrictedCell})
	o.run(1, "eval etl")
	o.run(0, "lease list", "unauthorized", "granted for another lake")
}

func TestOnlySecurityGrantsAndOnlyItOrTheHolderRevokes(t *testing.T) {
	o := newOffice(t)
	for flags, says := range map[string]string{
		"--for 1h --key cfo.key":                      "cfo doesn't hold the role security",
		"--for 1h --key stranger.key":                 "unknown key",
		"--key ciso.key":                              "--for",
		"--for soon --key ciso.key":                   "not a duration",
		"--for 1h --key ciso.key --table sales.order": "not a governed table",
	} {
		o.run(2, "lease grant --to cfo --tag pii "+flags, says)
	}
	o.run(0, "lease list", "There is no lease.")

	first, second := o.grant("--to cfo --tag pii --for 1h"), o.grant("--to cfo --tag pii --for 1h")
	o.run(2, "lease revoke --key coo.key "+first, "neither holds the role security nor this lease")
	o.run(2, "lease revoke --key ciso.key nothing", "there is no lease nothing")
	o.run(0, "lease revoke --key cfo.key "+first)
	o.run(0, "lease list", first+" revoked", second+" active")
}

func TestTheLedgerRecordsEachUnmasking(t *testing.T) {
	o := newOffice(t)
	o.configure("{owner: finance,", "{owner: finance, columns: {email: {mask: on_read}},")
	o.orders.Branch("etl").As("etl").Append([]any{nil, "1.00", restrictedCell})
	id := o.grant("--to analyst --tag pii --for 1h")
	const query = "query --branch etl 'SELECT email FROM sales.orders'"

	o.run(0, query+" --as intern")
	o.silentOn(restrictedCell)
	o.run(1, "eval etl --as analyst --format json")
	o.silentOn(restrictedCell)
	o.run(0, "query 'SELECT sum(revenue) FROM sales.orders' --as analyst")
	o.run(2, "eval etl --unmask --as intern", "no active lease")
	o.run(0, "log", "The ledger is empty.")

	for i, use := range []struct {
		code    int
		command string
	}{{0, query}, {0, "diff etl"}, {1, "eval etl --unmask --format json"}} {
		o.run(use.code, use.command+" --as analyst", restrictedCell)
		b := o.block(i + 1)
		o.equal([]any{b.Kind, b.Actor, b.Command, b.Read, b.Signatures[0].ID}, []any{"access", "analyst", strings.Fields(use.command)[0], "[sales.orders]", id})
	}
	o.run(0, "verify", "3 blocks and 3 signatures")
	o.keepsNo(restrictedCell)

	o.ok(os.Remove(".wapgate/gate.key"))
	o.run(2, query+" --as analyst", "only if the ledger records it")
	o.silentOn(restrictedCell)
}

func TestALeaseUnmasksTheSampleOfEachGate(t *testing.T) {
	o := newOffice(t)
	o.configure("{owner: finance,", "{owner: finance, columns: {email: {mask: on_read}},")
	o.orders.Main().Append([]any{3, "1.00", "gone@example.com"})
	o.orders.Branch("etl").As("etl").Overwrite(laketest.Where("id", 3), []any{nil, "1.00", restrictedCell})
	o.grant("--to analyst --tag pii --for 1h")

	o.run(1, "eval etl --as analyst --format json", "rows_removed", "not_null")
	o.silentOn("gone@example.com")
	o.run(1, "eval etl --unmask --as analyst --format json", "gone@example.com", restrictedCell)
}

func TestRemovingATagNeedsSecurityEvenAfterCommitsOnMain(t *testing.T) {
	o := newOffice(t)
	o.sell("first", 3, "1.00")
	o.run(0, "publish first")
	o.orders.SetDoc("email", "")
	o.sell("main", 4, "1.00")
	o.run(0, "adopt --key cfo.key", "stays in force until security accepts that")

	o.sell("etl", 5, "1.00")
	o.approve("etl", "cfo")
	o.equal(o.finding(o.report(3, "publish etl"), "tag_removed").Role, "security")
	o.approve("etl", "ciso")
	o.run(0, "publish etl")
	o.sell("next", 6, "1.00")
	o.run(0, "publish next")
}

func TestATagFromTheConfigSurvivesARenameAndPublishes(t *testing.T) {
	o := newOffice(t)
	o.orders.AddColumns("phone string")
	o.configure("{owner: finance,", "{owner: finance, columns: {phone: {tags: [pii]}},")
	o.run(0, "adopt --key cfo.key")
	o.orders.RenameColumn("phone", "contact")
	o.sell("first", 3, "1.00")
	o.run(0, "publish first")

	o.orders.Branch("etl").As("etl").Append([]any{4, "1.00", nil, "call me"})
	o.run(1, "publish etl", "sales.orders.contact is tagged pii")

	o.configure("columns: {phone: {tags: [pii]}},", "")
	o.sell("untagged", 5, "1.00")
	o.run(3, "publish untagged", "sales.orders.contact is no longer tagged pii")
}
