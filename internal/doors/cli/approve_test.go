package cli

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/signing"
)

func TestTwoExecutivesLetALargeMoveThrough(t *testing.T) {
	o := newOffice(t)
	o.sell("etl", 3, "85.01")
	o.equal(o.finding(o.report(3, "publish etl"), "max_change").CanSign, "[ceo cfo coo]")

	id := o.run(0, "approve etl --yes --key cfo.key", "revenue", "Signed by cfo")
	r := o.report(3, "publish etl")
	move := o.finding(r, "max_change")
	o.equal([]any{r.Approvals[0].ID, move.SignedBy, move.CanSign}, []any{id, "[cfo]", "[ceo coo]"})
	o.mainHolds(1, 2)

	o.approve("etl", "coo")
	o.equal(*o.report(0, "publish etl --as ci").Block, 1)
	o.mainHolds(1, 2, 3)
	o.equal(o.signedIn(1), "[approval:cfo approval:coo]")
	o.run(0, "log", "publish etl ci sales.orders Approved by cfo and coo")
	o.run(0, "log 1", "approval "+id+" by cfo", "revenue +8.5", r.Digest)
	o.equal(o.report(0, "log 1 --report").Digest, r.Digest)
	o.run(0, "verify", "Verified 1 block, 2 signatures and 1 table.")
}

func TestOneKeyCountsOnceHoweverOftenOrUnderWhateverName(t *testing.T) {
	o := newOffice(t)
	o.configure("ceo.pub", "cfo.pub")
	o.sell("etl", 3, "90.00")
	o.approve("etl", "cfo", "cfo")
	o.equal(len(o.finding(o.report(3, "publish etl", "counts once"), "max_change").SignedBy), 1)
	o.approve("etl", "coo")
	o.run(0, "eval etl")
}

func TestAnAuthorAStrangerAndAPersonWithoutTheRoleDoNotCount(t *testing.T) {
	o := newOffice(t)
	o.orders.Branch("etl").As("cfo").Append([]any{3, "90.00", nil})
	whys := []string{"cfo is an author of the branch", "unknown key", "sre doesn't hold the role executive"}
	for i, name := range []string{"cfo", "stranger", "sre"} {
		o.run(0, "approve etl --yes --key "+name+".key", "doesn't count", whys[i])
	}
	o.approve("etl", "coo")
	o.run(3, "publish etl", whys...)
	o.mainHolds(1, 2)
}

func TestACommitWithNoAuthorWarnsOrBlocks(t *testing.T) {
	o := newOffice(t)
	o.orders.Branch("etl").Append([]any{3, "90.00", nil})
	o.approve("etl", "cfo", "coo")
	o.run(0, "eval etl", "self-approval is unchecked")
	o.configure("people:", "require_author: true\npeople:")
	o.approve("etl", "cfo", "coo")
	o.run(1, "publish etl", "`require_author` is set")
}

func TestAnyChangeButACommentOrOrderVoidsAnApproval(t *testing.T) {
	o := newOffice(t)
	o.configure("people:", "policies: [policies]\npeople:")
	o.write("policies/own.rego", "package wapgate.gates.own\n\ndeny contains \"too many rows\" if input.tables[\"sales.orders\"].rows_added > 10\n")
	signedHead := o.sell("etl", 3, "90.00")
	o.approve("etl --allow-rebase", "cfo", "coo")

	o.configure("{table: sales.orders, sql: sum(revenue), max_change: 8.5%}", "{max_change: 8.5%, sql: sum(revenue), table: sales.orders} # the board's")
	o.run(0, "eval etl")

	for _, edit := range [][3]string{{"wapgate.yaml", "8.5%", "8.6%"}, {"policies/own.rego", "> 10", "> 11"}} {
		o.edit(edit[0], edit[1], edit[2])
		o.run(3, "publish etl", "void: it is stale")
		o.edit(edit[0], edit[2], edit[1])
	}

	o.sell("etl", 4, "0.00")
	o.run(3, "publish etl", "void: it is stale")
	o.orders.Branch("etl").Set(signedHead)
	o.run(0, "eval etl")

	o.orders.AddColumns("note string")
	o.run(3, "publish etl", "void: it is stale")
	o.mainHolds(1, 2)
}

func TestAnApprovalIsVoidOnAnotherBranchTableOrLake(t *testing.T) {
	o := newOffice(t)
	o.configure("tables:", "tables:\n  sales.archive: {owner: finance}")
	archive := o.lake.Create("sales.archive", "id long, revenue decimal(12,2), email string '[PII]'")
	archive.Main().Append([]any{1, "600.00", nil}, []any{2, "400.00", nil})
	head := o.orders.Branch("etl").As("etl").Delete(laketest.Where("id", 1))
	o.configure("8.5%", "99%")
	original := o.approve("etl", "cfo").Path
	o.run(0, "eval etl")

	o.orders.Branch("twin").Set(head)
	o.write(filepath.Join(filepath.Dir(o.approve("twin", "sre").Path), "copy.json"), o.read(original))
	o.run(3, "publish twin", "signed for another branch, etl")
	o.run(2, "approve twin --bundle "+original, "signed for another branch, etl")

	o.orders.Branch("etl").Remove()
	archive.Branch("etl").As("etl").Delete(laketest.Where("id", 1))
	o.run(3, "publish etl", "void: it is stale")

	other := newOffice(t)
	for _, key := range o.files(filepath.Join(o.lake.Dir, "*.pub")) {
		other.write(filepath.Base(key), o.read(key))
	}
	other.configure("tables:", "tables:\n  sales.archive: {owner: finance}")
	other.configure("8.5%", "99%")
	other.lake.Create("sales.archive", "id long, revenue decimal(12,2), email string '[PII]'")
	other.orders.Branch("etl").As("etl").Delete(laketest.Where("id", 1))
	other.ok(os.CopyFS(".wapgate", os.DirFS(filepath.Join(o.lake.Dir, ".wapgate"))))
	other.run(3, "publish etl", "void: it is stale")
}

func TestAnApprovalCannotBeUsedAgainAfterARollback(t *testing.T) {
	o := newOffice(t)
	files := o.orders.Branch("etl").WriteFiles([]any{3, "90.00", nil})
	o.orders.Branch("etl").As("etl").CommitFiles(files, nil)
	o.approve("etl --allow-rebase", "cfo", "coo")
	o.run(0, "publish etl")

	o.equal(o.finding(o.report(3, "rollback 1 --as sre"), "rollback").Role, "finance")
	o.approve("rollback/1", "cfo")
	o.run(0, "rollback 1 --as sre")
	o.mainHolds(1, 2)
	o.run(0, "log 2", "Undoes block 1")

	o.orders.Branch("etl").Cut().As("etl").CommitFiles(files, nil)
	o.run(3, "publish etl", "it was spent when block 1 published this change")
	o.approve("etl", "cfo", "coo")
	o.run(0, "publish etl")
	o.run(0, "verify", "Verified 3 blocks, 5 signatures")
}

func TestARejectionBlocksUntilThatPersonApproves(t *testing.T) {
	o := newOffice(t)
	o.sell("etl", 3, "90.00")
	o.run(2, "approve etl --yes --key cfo.key --reject", "needs a reason")
	o.approve("etl --reject --reason 'the feed ran twice'", "cfo")
	o.approve("etl --allow-rebase", "coo", "ceo")
	o.run(1, "publish etl", "cfo rejected this change: the feed ran twice")

	o.sell("main", 4, "1.00")
	o.run(1, "publish etl --rebase", "cfo rejected this change")
	o.approve("etl", "cfo")
	o.run(0, "publish etl --rebase")
	o.mainHolds(1, 2, 3, 4)
}

func TestARejectionOutlastsItsFindingWhenMainGrows(t *testing.T) {
	o := newOffice(t)
	o.sell("etl", 3, "90.00")
	o.approve("etl --reject --reason 'the feed ran twice'", "coo")
	o.sell("main", 4, "800.00") // The move is now 5%.
	o.run(1, "publish etl --rebase", "coo rejected this change")
	o.approve("etl", "coo")
	o.run(0, "publish etl --rebase")
}

func TestARejectionHoldsABranchThatPasses(t *testing.T) {
	o := newOffice(t)
	o.sell("etl", 3, "1.00")
	o.run(0, "approve etl --yes --key sre.key --reject --reason 'the feed ran twice'", "Signed by sre")
	o.run(1, "publish etl", "sre rejected this change: the feed ran twice")
	o.mainHolds(1, 2)
	o.approve("etl", "sre")
	o.run(0, "publish etl")
	o.run(0, "verify")
}

func TestOnlyAWaiverClearsADeny(t *testing.T) {
	o := newOffice(t)
	o.sell("etl", nil, "90.00")
	o.approve("etl", "cfo", "coo", "ceo")
	r := o.report(1, "publish etl")
	waive := "waive etl --reason 'a known gap' --finding " + o.finding(r, "not_null").ID

	o.run(2, waive+" --for 4h --key coo.key", "coo holds neither the role finance")
	o.run(2, waive+" --for 4h --key stranger.key", "unknown key")
	o.run(2, waive+" --key sre.key", "--for")
	o.run(2, "waive etl --reason r --for 4h --key sre.key --finding nothing", "it is blocked by "+o.finding(r, "not_null").ID)
	o.run(2, "waive etl --reason r --for 4h --key sre.key --finding "+o.finding(r, "max_change").ID, "needs an approval")
	o.run(0, waive+" --for 1ns --key cfo.key", "doesn't count", "expired")
	o.run(1, "publish etl", "expired")

	id := o.run(0, waive+" --for 4h --key sre.key")
	o.run(0, "publish etl", "a known gap")
	o.run(0, "log 1", "waiver "+id+" by sre: a known gap")
	o.run(0, "verify")

	// The finding has the same id, but the change is another.
	o.sell("etl", nil, "1.00")
	o.run(1, "publish etl")
}

func TestWhenMainMovesOnlyAllowRebaseHolds(t *testing.T) {
	o := newOffice(t)
	o.sell("etl", 3, "90.00")
	o.approve("etl --allow-rebase", "cfo")
	o.approve("etl", "coo")
	o.run(0, "eval etl")

	o.sell("main", 4, "10.00")
	o.run(3, "publish etl --rebase", "signed without --allow-rebase")
	o.approve("etl --allow-rebase", "coo")
	o.run(0, "rebase etl")
	o.run(0, "eval etl")

	o.sell("main", 5, "10.00")
	o.run(0, "publish etl --rebase")
	o.mainHolds(1, 2, 3, 4, 5)
	o.equal(o.signedIn(1), "[approval:cfo approval:coo]")
	o.run(0, "verify")
}

func TestAllowRebaseEndsWhenTheMoveOutgrowsItsTolerance(t *testing.T) {
	o := newOffice(t)
	o.sell("etl", 3, "90.00")
	o.approve("etl --allow-rebase", "cfo", "coo")
	o.approve("etl --allow-rebase --tolerance 400%", "ceo")
	o.sell("main", 4, "-775.00") // 90 is 40% of the 225 that are left.
	r := o.report(3, "publish etl --rebase", "was 9 when it was signed and is now 40")
	o.equal(o.finding(r, "max_change").SignedBy, "[ceo]")
	o.mainHolds(1, 2, 4)
}

func TestDeletingARowNeedsTheOwner(t *testing.T) {
	o := newOffice(t)
	o.sell("main", 3, "1.00")
	o.orders.Branch("etl").As("etl").Delete(laketest.Where("id", 3))
	o.approve("etl", "coo", "ceo")
	o.run(3, "publish etl", "coo doesn't hold the role finance")
	o.approve("etl", "cfo")
	o.run(0, "publish etl")
	o.mainHolds(1, 2)
	o.equal(o.signedIn(1), "[approval:cfo]")
}

func TestARoleThatTooFewHoldBlocks(t *testing.T) {
	o := newOffice(t)
	o.configure("coo.pub", "cfo.pub")
	o.configure("ceo.pub", "cfo.pub")
	o.sell("etl", 3, "90.00")
	o.run(1, "eval etl", "can never be met")
}

func TestDriftIsSummedOverRecentPublishes(t *testing.T) {
	o := newOffice(t)
	o.configure("max_change: 8.5%", "max_change: 8.5%, drift: {publishes: 2, max_change: 12%}")
	// Each is 5% of main.
	o.sell("first", 3, "50.00")
	o.run(0, "publish first")
	o.sell("second", 4, "52.50")
	o.run(0, "publish second")
	o.sell("third", 5, "55.13")
	o.run(3, "publish third", "drifted 15% over this branch and the 2 publishes before it", "revenue, drift", "12% PAST", "Rows that moved revenue most")

	// 1% fits, and leaves the first 5% outside the window: 5 + 1 + 4.95.
	o.sell("small", 6, "11.03")
	o.run(0, "publish small")
	o.run(0, "publish third --rebase")
}

func TestAnExpiredOrAlteredApprovalSaysWhich(t *testing.T) {
	o := newOffice(t)
	o.sell("etl", 3, "90.00")
	o.approve("etl --expires 1ns", "cfo")
	path := o.approve("etl --reason checked", "coo").Path
	bundle, err := signing.ParseBundle([]byte(o.read(path)))
	o.ok(err)
	statement := string(bundle.Statement())
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	o.edit(path, encode(statement), encode(strings.Replace(statement, "checked", "unread", 1)))

	r := o.report(3, "publish etl", "expired at", "altered after it was signed: the signature doesn't match coo's key")
	o.equal(o.finding(r, "max_change").SignedBy, "[]")
}

func TestApproveSignsOnlyWhatWasAgreedTo(t *testing.T) {
	o := newOffice(t)
	o.sell("etl", 3, "90.00")
	seen := o.report(3, "eval etl").Digest
	o.sell("etl", 4, "900.00")
	for command, says := range map[string]string{
		"etl --key cfo.key":                        "pass --yes",
		"etl --key cfo.key --yes --digest " + seen: "the audit has changed",
		"etl --yes":                              "missing --key",
		"etl --yes --key cfo.pub":                "this is a public key",
		"etl --yes --key nobody.key":             "nobody.key",
		"etl --yes --key cfo.key --expires 0s":   "above 0",
		"etl --yes --key cfo.key --tolerance 5%": "only with --allow-rebase",
		"etl --bundle cfo.pub":                   "not a Sigstore bundle",
		"etl --bundle cfo.pub --allow-rebase":    "belongs with --statement",
		"elt --yes --key cfo.key":                "etl",
	} {
		o.equal(o.run(2, "approve "+command, says), "")
	}
	o.stdin = "n\n"
	o.run(2, "approve etl --key cfo.key", "nothing was signed")
	o.equal(len(o.report(3, "eval etl").Approvals), 0)

	o.stdin = "y\n"
	o.run(0, "approve etl --key cfo.key", "+99", "Approve this change?", "Signed by cfo")
}

func TestAGeneratedKeyNeedsItsPassword(t *testing.T) {
	o := newOffice(t)
	o.sell("etl", 3, "90.00")
	o.run(2, "key generate keys/cfo", "set WAPGATE_PASSWORD")
	o.Setenv("WAPGATE_PASSWORD", "right")
	o.run(0, "key generate keys/cfo", "keys/cfo.key", "keys/cfo.pub")
	private := o.read("keys/cfo.key")
	o.run(2, "key generate keys/cfo", "never overwritten")
	info, err := os.Stat("keys/cfo.key")
	o.ok(err)
	o.equal([]any{info.Mode(), o.read("keys/cfo.key"), strings.Contains(private, "ENCRYPTED SIGSTORE PRIVATE KEY")}, []any{"-rw-------", private, true})

	o.configure("cfo.pub", "keys/cfo.pub")
	o.run(0, "approve etl --yes --key keys/cfo.key", "Signed by cfo")
	o.Setenv("WAPGATE_PASSWORD", "wrong")
	o.run(2, "approve etl --yes --key keys/cfo.key", "keys/cfo.key: wrong password")
}
