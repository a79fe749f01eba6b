package cli

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask/token"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/signing"
)

// The ids were worked out with Python's hashlib.
const (
	oldKey, oldID = "example-key", "wgk1_ac05d28d151fd327"
	newKey, newID = "next-key", "wgk1_fe6a8614f73cdf30"
)

// A shop is an office with two more tables, whose tokens join.
type shop struct {
	*office
	visits, people *laketest.Table
	// loads counts the files and commits written, and tells their rows apart.
	loads int
}

func newShop(t *testing.T) *shop {
	s := &shop{office: newOffice(t)}
	s.visits = s.lake.Create("crm.visits", "load long, email string '[PII]'")
	s.people = s.lake.Create("crm.people", "load long, email string '[PII]'")
	s.configure("  sales.orders: {owner: finance, expect: [{not_null: [id]}]}", "  crm.*: {owner: finance, columns: {email: {tags: [pii]}}}")
	s.configure("kpis:\n  revenue: {table: sales.orders, sql: sum(revenue), max_change: 8.5%}\n", "")
	s.Setenv("WAPGATE_USER", "etl")
	return s
}

func person(n int) string { return fmt.Sprintf("buyer%d@example.com", n) }

// load imports the people from one number up to another, under a key. The target is a table, a branch and any flags.
func (s *shop) load(code int, key, target string, from, to int, says ...string) {
	s.Helper()
	s.loads++
	text := "load,email\n"
	for n := from; n < to; n++ {
		text += fmt.Sprintf("%d,%s\n", s.loads, person(n))
	}
	s.write("load.csv", text)
	s.Setenv(token.KeyVariable, key)
	table, rest, _ := strings.Cut(target, " ")
	s.run(code, "import load.csv --table crm."+table+" --branch "+rest, says...)
	s.Setenv(token.KeyVariable, "") // An audit has none.
}

// rows are those that another engine makes from the specification.
func (s *shop) rows(key string, from, to int) (rows []any) {
	s.loads++
	for n := from; n < to; n++ {
		rows = append(rows, []any{s.loads, token.Of([]byte(key), person(n))})
	}
	return rows
}

func (s *shop) on(branch string) laketest.Ref { return s.visits.Branch(branch).As("etl") }

func (s *shop) under(key string, code int, command string, says ...string) {
	s.Helper()
	s.Setenv(token.KeyVariable, key)
	s.run(code, command, says...)
	s.Setenv(token.KeyVariable, "")
}

// finds runs a command that audits, and checks its exit code and the rules of the abac gate's findings.
func (s *shop) finds(code int, command string, rules ...string) {
	s.Helper()
	var found []string
	for _, gate := range s.report(code, command).Gates {
		for _, f := range gate.Findings {
			if gate.Name == "abac" {
				found = append(found, f.Rule)
			}
		}
	}
	s.equal(found, rules)
}

// start publishes 50 people in both tables under the old key, as block 1.
func (s *shop) start() {
	s.Helper()
	s.load(0, oldKey, "visits first", 0, 50)
	s.load(0, oldKey, "people first", 0, 50)
	s.finds(0, "publish first")
}

// sealed checks the keys that a block has for the visits' tokens.
func (s *shop) sealed(number int, ids ...string) {
	s.Helper()
	block := s.block(number)
	s.equal(block.Table("crm.visits").MaskKeys, map[int][]string{2: ids})
}

func (s *shop) counts(distinct, joined int) {
	s.Helper()
	s.equal(s.run(0, "query --format csv 'SELECT count(DISTINCT v.email) AS n, count(DISTINCT p.email) AS m FROM crm.visits v LEFT JOIN crm.people p USING (email)'"),
		fmt.Sprintf("n,m\n%d,%d", distinct, joined))
}

func TestAnotherMaskKeyIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	s := newShop(t)
	s.start()
	s.sealed(1, oldID)
	s.run(0, "adopt --key cfo.key") // It says nothing of keys, and forgets none.

	files := s.lake.Files(".parquet")
	s.load(2, newKey, "visits second", 0, 50, "is the key "+newID+", but the tokens of crm.visits.email are made under "+oldID, "wapgate key rotate mask")
	s.load(2, newKey, "visits second --mode overwrite", 0, 50, "one person would count as two")
	s.load(2, oldKey+"\n", "visits second", 0, 50, "white space around it")
	s.load(2, oldKey+"\n", "leads second --create", 0, 50, "white space around it")
	s.equal(s.lake.Files(".parquet"), files)
	s.run(2, "eval second")
	s.under(oldKey+"\n", 2, "doctor", "the lake's mask key is "+oldID, "white space around it")
	s.under(oldKey, 0, "doctor", "WAPGATE_MASK_KEY is the key "+oldID)

	s.on("stated").With(lake.KeyMaskKey, newID).Append(s.rows(newKey, 0, 50)...)
	s.finds(1, "publish stated", "other_mask_key")
	s.on("pasted").With(lake.KeyMaskKey, newKey).Append(s.rows(newKey, 0, 50)...)
	s.run(2, "eval pasted", "is not a key's id")
	s.silentOn(newKey)

	// Cells that are tokens need no key, so any will do.
	s.write("copied.csv", "load,email\n0,"+token.Of([]byte(oldKey), person(7))+"\n")
	s.under(newKey, 0, "import copied.csv --table crm.visits --branch copied")
	s.finds(0, "publish copied")

	// A lake may keep a table's tokens apart on purpose.
	s.load(0, newKey, "staff apart --create", 0, 5, "won't join")
	s.load(2, oldKey, "staff apart", 5, 9, "crm.staff.email are made under "+newID)
	s.finds(0, "publish apart", "new_mask_key")
	s.load(0, newKey, "staff more", 5, 9)
	s.finds(0, "publish more")
	s.under("third-key", 2, "key rotate mask --key ciso.key", "name the one to retire with --from")
	s.counts(50, 50)
}

func TestAnImportNeedsNoOtherTableToAdmitItsKey(t *testing.T) {
	s := newShop(t)
	s.ok(os.Remove(strings.TrimPrefix(s.people.Load().MetadataLocation(), "file://")))
	s.load(0, oldKey, "visits first", 0, 5)
}

func TestRunStatesTheMaskKeyOfItsJob(t *testing.T) {
	s := newShop(t)
	s.start()
	e, err := engine.Open(t.Context(), engine.Options{})
	s.ok(err)
	defer e.Close()
	t.Setenv(token.KeyVariable, newKey)
	passes := func(branch, key string) bool {
		r, err := e.Run(t.Context(), branch, engine.RunOptions{Job: branch}, func(context.Context) error {
			s.on(branch).Append(s.rows(key, 0, 50)...)
			return nil
		})
		s.ok(err)
		return r.Verdict == engine.Pass
	}
	s.equal(passes("makes", newKey), false)
	s.equal(passes("copies", oldKey), true)
	// The statement is kept with the branch, for an audit that has no key.
	t.Setenv(token.KeyVariable, "")
	s.finds(1, "eval makes", "other_mask_key")
}

func TestTokensThatRepeatNoneAreNoticedOnlyWhereThatIsUnusual(t *testing.T) {
	s := newShop(t)
	for day := range 4 {
		// Half of each day's 60 visitors came the day before. No person is listed twice.
		s.visits.Main().Append(s.rows(oldKey, 30*day, 30*day+60)...)
		s.people.Main().Append(s.rows(oldKey, 60*day, 60*day+60)...)
	}
	s.on("usual").Append(s.rows(oldKey, 120, 180)...)
	s.people.Branch("usual").Append(s.rows(oldKey, 240, 300)...)
	s.finds(0, "eval usual")
	s.on("long-ago").Append(append(s.rows(oldKey, 0, 1), s.rows(oldKey, 500, 559)...)...)
	s.finds(0, "eval long-ago")
	s.on("few-new").Append(s.rows(oldKey, 500, 519)...)
	s.finds(0, "eval few-new")
	s.on("rekeyed").Append(s.rows(newKey, 120, 180)...)
	s.run(0, "eval rekeyed", "None of the 60 tokens added to crm.visits.email is in main's last loads, where about 30 would be usual")

	// The first key to be stated becomes the column's only if the data doesn't speak against it.
	s.load(0, newKey, "visits wrong", 120, 180)
	s.finds(0, "publish wrong", "unfamiliar_tokens")
	s.load(0, oldKey, "visits right", 120, 180)
	s.finds(0, "publish right")
	s.sealed(2, oldID)
	s.load(0, oldKey, "visits many-new", 500, 600)
	s.finds(0, "eval many-new")
}

func TestAMaskKeyIsRotatedByReloadingOnOneBranch(t *testing.T) {
	s := newShop(t)
	s.start()
	s.load(0, oldKey, "visits waiting", 40, 60)
	s.under(oldKey, 2, "key rotate mask --key ciso.key", "is the key that this lake has now")
	s.under(newKey+"\n", 2, "key rotate mask --key ciso.key", "white space")
	s.under(newKey, 2, "key rotate mask", "needs a signature of the role security")
	s.under(newKey, 2, "key rotate mask --key cfo.key", "cfo doesn't hold the role security")
	s.under(newKey, 2, "key rotate mask --key ciso.key --from "+oldKey, "never the key")
	s.silentOn(oldKey)
	s.under(newKey, 0, "key rotate mask --key ciso.key", "block 2", oldID+" is retired", "crm.people.email crm.visits.email")
	s.under(newKey, 0, "key rotate mask", "in force since block 2")

	s.finds(1, "publish waiting", "retired_mask_key")
	s.load(2, oldKey, "visits late", 0, 5, "which block 2 retired")
	s.on("silent").Append(s.rows(oldKey, 40, 60)...)
	s.finds(1, "eval silent", "retired_mask_key")
	s.on("mislabelled").With(lake.KeyMaskKey, newID).Overwrite(laketest.All, s.rows(oldKey, 0, 50)...)
	s.finds(1, "eval mislabelled", "retired_mask_key")

	s.load(0, newKey, "visits reload --mode overwrite", 0, 50)
	s.finds(3, "eval reload", "tokens_left_behind")
	s.load(0, newKey, "people reload --mode overwrite", 0, 50)
	s.load(0, newKey, "visits reload", 40, 60) // The day's load.
	s.approve("reload", "cfo")
	s.finds(0, "publish reload")
	s.counts(60, 50)
	s.under(newKey, 0, "key rotate mask", "No column holds tokens under a retired key")

	// From here on, a writer that states nothing passes only if its tokens speak for it.
	s.on("stale").Append(s.rows(oldKey, 0, 50)...)
	s.finds(3, "eval stale", "unstated_mask_key")
	s.on("fresh").Append(s.rows(newKey, 59, 70)...)
	s.finds(0, "eval fresh")
	s.load(2, "third-key", "leads stranger --create", 0, 5, "this lake's tokens are made under "+newID)

	s.finds(3, "rollback 3", "retired_tokens_restored", "retired_tokens_restored")
	s.approve("rollback/3", "cfo", "ciso")
	s.run(0, "rollback 3")
	s.counts(50, 50)
	s.run(0, "doctor", "crm.visits.email holds tokens under a retired mask key")
	s.run(0, "verify")

	s.ok(filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		if strings.Contains(string(text), oldKey) || strings.Contains(string(text), newKey) {
			t.Errorf("%s holds a mask key", path)
		}
		return err
	}))
}

func TestAColumnThatMixesMaskKeysIsNoticedUntilItIsRewritten(t *testing.T) {
	s := newShop(t)
	s.start()
	s.under(newKey, 0, "key rotate mask --key ciso.key --grace 7d", "grace lasts until")
	s.load(0, oldKey, "visits daily", 40, 60, "takes its tokens only until")
	s.finds(0, "publish daily", "not_rewritten")
	s.counts(60, 50)

	s.load(0, newKey, "visits mix", 0, 10, "don't match these")
	s.finds(3, "publish mix", "mixed_mask_keys")
	s.approve("mix", "ciso")
	s.run(0, "publish mix")
	s.load(2, oldKey, "visits late", 0, 5, "which block 2 retired")
	s.load(0, newKey, "visits next", 0, 20)
	s.finds(0, "publish next", "mixed_mask_keys")
	s.run(0, "doctor", "crm.visits.email mixes tokens")

	// A reload brings the last load's rows just as main has them. One that copies a token proves nothing.
	last := s.read("load.csv")
	s.write("load.csv", last+"0,"+token.Of([]byte(oldKey), person(7))+"\n")
	s.under(newKey, 0, "import load.csv --table crm.visits --branch copied --mode overwrite")
	s.finds(3, "eval copied", "mixed_mask_keys")
	s.write("load.csv", last)
	s.under(newKey, 0, "import load.csv --table crm.visits --branch whole --mode overwrite")
	s.load(0, newKey, "visits whole", 20, 60)
	s.approve("whole", "cfo")
	s.finds(0, "publish whole")
	s.sealed(6, newID)

	// What was rewritten outside the gates is vouched for.
	s.people.Main().Overwrite(laketest.All, s.rows(newKey, 0, 50)...)
	s.under(newKey, 0, "key rotate mask --key ciso.key --adopt crm.people", "No column holds tokens under a retired key")
	s.load(0, newKey, "people new", 50, 60)
	s.finds(0, "publish new")
	s.counts(60, 60)
}

func TestUndoingTheLoadThatMixedMaskKeysUnmixesTheColumn(t *testing.T) {
	s := newShop(t)
	s.visits.Main().Append(s.rows(oldKey, 0, 50)...) // As the first release left it: no key is recorded.
	s.under(newKey, 2, "key rotate mask --key ciso.key --grace 1d", "needs its id in --from")
	s.under(newKey, 0, "key rotate mask --key ciso.key", "that of all earlier tokens is retired")
	s.load(2, oldKey, "visits late", 0, 5, "this lake's tokens are made under "+newID)
	s.load(0, newKey, "visits mix", 0, 10)
	s.approve("mix", "ciso")
	s.finds(0, "publish mix", "mixed_mask_keys")
	s.finds(3, "rollback 2", "not_rewritten")
	s.approve("rollback/2", "cfo")
	s.run(0, "rollback 2")
	s.run(0, "doctor", "crm.visits.email holds tokens under a retired mask key")
}

func TestTokensCanBeImportedBeforeAGovernedNamespaceExists(t *testing.T) {
	s := newShop(t)
	s.configure("  crm.*:", "  later.*: {}\n  crm.*:")
	s.load(0, oldKey, "leads first --create", 0, 5, "Created crm.leads")
}

func TestVerifyHoldsAMaskKeysHandOverToWhatWasSigned(t *testing.T) {
	s := newShop(t)
	s.under(newKey, 0, "key rotate mask --key ciso.key --from "+oldID+" --grace 1d --reason yearly")
	s.run(0, "verify", "1 signature")
	s.run(0, "log 1", "It lets loads go on under the old key until 2")
	s.equal(s.block(1).Version, 2) // The first release stops, and doesn't seal a block that forgets the hand-over.

	gate, err := signing.LoadSigner(t.Context(), ".wapgate/gate.key", nil)
	s.ok(err)
	state, err := store.Open(t.Context(), ".wapgate")
	s.ok(err)
	defer state.Close()
	blocks := ledger.New(state, func() (*signing.Verifier, error) { return gate.Public(), nil })
	signed := s.block(1)
	for i, tc := range []struct {
		change func(*ledger.HandOver)
		says   string
	}{
		{func(h *ledger.HandOver) { h.From, h.To = h.To, h.From }, "it was signed for another hand-over"},
		{func(h *ledger.HandOver) { h.Mask.GraceUntil = h.Mask.GraceUntil.AddDate(1, 0, 0) }, "it was signed for another hand-over"},
		{func(h *ledger.HandOver) { h.Mask.Adopted = []string{"crm.people"} }, "it was signed for another hand-over"},
		{func(*ledger.HandOver) {}, "it was spent by block 1"},
	} {
		forged := signed
		forged.Intent, forged.HandOver = fmt.Sprint("forged-", i), new(*signed.HandOver)
		forged.HandOver.Mask = new(*signed.HandOver.Mask)
		tc.change(forged.HandOver)
		_, err := blocks.Seal(t.Context(), gate, forged)
		s.ok(err)
		s.run(1, "verify", fmt.Sprintf("block %d: ciso's rotation %s: %s", i+2, signed.Signatures[0].ID, tc.says))
	}
}
