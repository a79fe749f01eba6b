package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/engine"
)

// useKeys has the config name a gate's key, and list some public ones.
func (o *office) useKeys(signer string, listed ...string) {
	o.Helper()
	o.write("signer.key", o.read(signer+".key"))
	var public string
	for _, name := range listed {
		public += o.read(name + ".pub")
	}
	o.write("listed.pub", public)
	if !strings.Contains(o.read("wapgate.yaml"), "signer:") {
		o.configure("people:", "signer: signer.key\nsigner_public: listed.pub\npeople:")
	}
}

// newOfficeWithKeys has one block by the key old, and a key new that has signed nothing.
func newOfficeWithKeys(t *testing.T) *office {
	o := newOffice(t)
	o.makeKey("old")
	o.makeKey("new")
	o.useKeys("old", "old")
	o.publishOrders(3)
	return o
}

func TestTheDefaultKeyIsRotatedWithNoFlags(t *testing.T) {
	o := newOffice(t)
	o.run(2, "key rotate gate", "none to replace")
	o.publishOrders(3)
	o.sell("big", 9, "500.00")
	o.run(3, "publish big")
	o.run(0, "verify --save-checkpoint early")
	old := o.read(".wapgate/gate.key")

	o.run(0, "key rotate gate --reason yearly", "Sealed the hand-over as block 2")
	o.silentOn("To do")
	o.run(0, "key rotate gate", "block 3")
	if o.read(".wapgate/gate.key") == old {
		t.Error("the old key is still there")
	}
	o.freshRunner()
	o.sell("next", 4, "1.00")
	o.equal(o.report(0, "publish next").Scan.FilesRead, 1)
	o.equal(o.refusals(""), "[publish:big:needs_approval]")
	o.run(0, "verify --checkpoint early", "signed block 1. Block 2 retired it.", "signed blocks 3 to 4.", "Verified 4 blocks")
	o.run(0, "log", "Replaced the gate's key")
	o.run(0, "log 2", "The old key consented", "Reason yearly")
	o.run(0, "doctor")
	o.silentOn("retired")
}

func TestARotationThatWasCutShortIsFinishedByTheNext(t *testing.T) {
	o := newOffice(t)
	o.publishOrders(3)
	oldKey, oldPublic := o.read(".wapgate/gate.key"), o.read(".wapgate/gate.pub")
	oldCheckpoint := o.read(".wapgate/ledger/checkpoint")
	o.run(0, "key rotate gate")
	newKey := o.read(".wapgate/gate.key")
	o.sell("next", 4, "1.00")
	// Each step back leaves the state as a kill at an earlier moment would.
	stepsBack := []func(){
		func() { o.write(".wapgate/next/gate.key", newKey); o.write(".wapgate/gate.key", oldKey) },
		func() { o.write(".wapgate/gate.pub", oldPublic) },
		func() { o.write(".wapgate/ledger/checkpoint", oldCheckpoint) },
		func() { o.ok(os.Remove(ledgerFile(2))) },
	}
	for i := range stepsBack {
		for _, stepBack := range stepsBack[:i+1] {
			stepBack()
		}
		o.run(2, "publish next", "wapgate key rotate gate", "again")
		o.mainHolds(1, 2, 3)
		o.write(".wapgate/next/.tmp-copy", newKey)
		o.run(0, "key rotate gate", "lock 2")
		if _, err := os.Stat(".wapgate/next"); err == nil {
			t.Error("a copy of the key was left behind")
		}
		o.equal(o.read(".wapgate/gate.key") == newKey, true)
		o.run(0, "verify", "Verified 2 blocks")
	}
	o.run(0, "publish next")
}

func TestAPublisherWithARetiredKeyStopsAndIsToldWhatToDo(t *testing.T) {
	o := newOfficeWithKeys(t)
	o.run(2, "key rotate gate", "the gate's only key")
	o.run(2, "key rotate gate new.pub", "this is a public key")
	o.run(0, "key rotate gate new.key", "block 2", "To do: Set `signer` to the new key", "To do: Set `signer_public`")
	o.run(0, "key rotate gate new.key", "Block 2 has already")

	o.sell("next", 4, "1.00")
	for _, listed := range [][]string{{"old"}, {"old", "new"}} {
		o.useKeys("old", listed...)
		for _, command := range []string{"publish next", "adopt --key cfo.key"} {
			o.run(2, command, "block 2", "Set `signer` to the new key")
		}
		o.run(2, "doctor", "block 2")
	}
	o.mainHolds(1, 2, 3)
	o.useKeys("new", "old", "new")
	o.run(0, "publish next")
	for _, command := range []string{"doctor", "doctor --read-only", "verify"} {
		o.run(0, command, "still trusts a retired key")
	}
	o.useKeys("new", "new")
	o.run(0, "verify", "Verified 3 blocks")
	o.silentOn("still trusts")
	o.run(2, "key rotate gate old.key", "it can't come back")

	o.makeKey("third")
	o.useKeys("third", "new", "third")
	o.sell("last", 5, "1.00")
	o.run(2, "publish last", "To hand over to it")
	o.run(2, "key rotate gate", "name it with --from")
	o.run(2, "key rotate gate --from old.key", "name it with --from")
	o.run(0, "key rotate gate --from new.key", "block 4")
	o.run(0, "publish last")
}

func TestKeysThatWereListedSideBySideAreRetiredByTheOneInUse(t *testing.T) {
	o := newOfficeWithKeys(t)
	o.useKeys("new", "old", "new")
	o.run(2, "key rotate gate", "must consent")
	o.publishOrders(4)
	o.run(0, "key rotate gate", "block 3")
	o.useKeys("new", "new")
	o.run(0, "verify", "signed block 1. Block 3 retired it.", "signed blocks 2 to 3.")
}

func TestOnlySecurityReplacesALostKey(t *testing.T) {
	o := newOffice(t)
	o.publishOrders(3)
	o.ok(os.Remove(".wapgate/gate.key"))
	o.run(2, "key rotate gate", "someone with the role security")
	o.run(2, "key rotate gate --from stranger.key", "must consent")
	o.run(2, "key rotate gate --key stranger.key --reason lost", "unknown key")
	o.run(2, "key rotate gate --key cfo.key --reason lost", "cfo doesn't hold the role security")
	o.run(2, "key rotate gate --key ciso.key", "needs a reason")
	o.run(0, "key rotate gate --key ciso.key --reason lost", "block 2")
	o.equal(o.signedIn(2), "[rotation:ciso]")

	// The baseline of a key in doubt is not taken over.
	o.freshRunner()
	o.sell("next", 4, "1.00")
	o.equal(o.report(0, "publish next").Scan.FilesRead, 3)
	o.run(0, "log", "Replaced the gate's key. Allowed by ciso")
	o.run(0, "verify", "3 blocks, 1 signature")
	o.configure("roles: [security]", "roles: [oncall]")
	o.run(0, "verify", "doesn't hold the role security")
}

func TestADamagedLedgerIsNotHandedOver(t *testing.T) {
	o := newOfficeWithKeys(t)
	o.publishOrders(4)
	sound := o.read(ledgerFile(1))
	o.edit(ledgerFile(1), "order-3", "order-9")
	o.run(2, "key rotate gate new.key", "must be sound first", "block 1")
	o.write(ledgerFile(1), sound)
	o.publishOrders(5)
}

func TestWhatARetiredKeySignsBesideTheLedgerIsRefused(t *testing.T) {
	o := newOfficeWithKeys(t)
	o.sell("big", 9, "500.00")
	o.run(3, "publish big")
	// In a copy of the state the old key goes on signing.
	o.ok(os.CopyFS("copy", os.DirFS(".wapgate")))
	o.run(0, "key rotate gate new.key")
	o.configure("people:", "state: copy\npeople:")
	o.run(3, "publish big --as later")
	e, err := engine.Open(t.Context(), engine.Options{})
	o.ok(err)
	defer e.Close()
	r := o.report(3, "eval big")
	receipt, err := e.Receipt(t.Context(), &r)
	o.ok(err)
	for _, path := range append(o.files("copy/refused/*/*"), o.files("copy/baseline/*/index.signed")...) {
		o.write(filepath.Join(".wapgate", strings.TrimPrefix(path, "copy")), o.read(path))
	}
	o.configure("state: copy\n", "")
	o.useKeys("new", "old", "new")

	page := o.refused("")
	if len(page.Records) != 1 || page.Records[0].Actor == "later" || len(page.Unreadable) != 1 {
		t.Errorf("the refusals are %+v", page)
	}
	o.run(0, "log --refused", "after block 2 had retired that key")
	// Neither the baseline nor this machine's cache is believed.
	o.equal(o.report(3, "eval big").Scan.FilesRead, 3)
	after, err := engine.Open(t.Context(), engine.Options{})
	o.ok(err)
	defer after.Close()
	if _, err := after.Publish(t.Context(), "big", engine.PublishOptions{Receipt: receipt}); err == nil || !strings.Contains(err.Error(), "retired by block 2") {
		t.Errorf("with a retired key's receipt: %v", err)
	}
}
