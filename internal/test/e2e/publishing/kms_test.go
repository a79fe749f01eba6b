package publishing

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/resttest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// setenv sets variables for later commands. Of two with one name, the later counts.
func (w *world) setenv(variables ...string) { w.env = append(w.env, variables...) }

// export writes a key's public half to a file.
func (w *world) export(ref, file string) {
	w.Helper()
	w.write(file, []byte(w.wapgate(done, "key public "+ref).stdout.String()))
}

// keysAt has the gate and the cfo use keys of a KMS.
func (w *world) keysAt(gate, cfo string) {
	w.config["signer"] = gate
	w.set("people", fmt.Sprintf(`{"cfo": {"key": %q, "roles": ["finance", "security"]}}`, cfo))
}

// hold makes a branch that deletes an order, and so needs the cfo.
func (w *world) hold(branch string, id int) {
	w.Helper()
	w.orders.Branch(branch).As("etl").Delete(laketest.Where("id", id))
	w.wapgate(needsApproval, "eval "+branch)
}

// approveWith signs a held branch, and returns a function that has cosign verify the approval with a key.
func (w *world) approveWith(branch, key string) func(key string, flags ...string) error {
	w.Helper()
	var audit report.Report
	w.wapgate(needsApproval, "eval "+branch+" --format json").decode(&audit)
	var signed struct {
		Path   string
		Counts bool
	}
	if w.wapgate(done, "approve "+branch+" --yes --format json --key "+key).decode(&signed); !signed.Counts {
		w.Fatalf("the approval by %s doesn't count", key)
	}
	w.write("approval.json", must(os.ReadFile(signed.Path)))
	w.write("root.json", []byte(`{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`))
	return func(key string, flags ...string) error {
		// These flags keep cosign from every log and from TUF.
		cosign := exec.Command(testenv.Conda(w, "cosign=3.0.4", "cosign"), "verify-blob-attestation", "--insecure-ignore-tlog", "--trusted-root=root.json",
			"--bundle=approval.json", "--type=https://github.com/wapgate/wapgate/record/v1", "--key="+key,
			"--digestAlg=sha256", "--digest="+strings.TrimPrefix(audit.Digest, "sha256:"))
		cosign.Args, cosign.Dir, cosign.Env = append(cosign.Args, flags...), w.Dir, w.env
		if out, err := cosign.CombinedOutput(); err != nil || !strings.Contains(string(out), "Verified OK") {
			return fmt.Errorf("cosign with %s: %v\n%s", key, err, out)
		}
		return nil
	}
}

// None of these gets as far as credentials or a request.
func TestTheCommandKnowsEachKMSsReferences(t *testing.T) {
	w := newWorld(t)
	for ref, says := range map[string]string{
		"awskms://cfo":     "awskms://[ENDPOINT]/[ID/ALIAS/ARN]",
		"gcpkms://cfo":     "gcpkms://projects/[PROJECT_ID]",
		"azurekms://cfo":   "azurekms://[VAULT_NAME]",
		"hashivault://a/b": "hashivault://NAME",
		"hashivault://cfo": "set VAULT_ADDR",
		"openbao://cfo":    "set VAULT_ADDR",
		"vault://cfo":      "use one of the schemes awskms, azurekms, gcpkms, hashivault",
	} {
		w.wapgate(failed, "key public "+ref).says(ref, says)
	}
	if _, public := cfoKey(); w.wapgate(done, "key public cfo.key").stdout.String() != string(public) {
		t.Error("the public half of a key's file is not its .pub file")
	}
}

func TestSlowKeysInVault(t *testing.T) {
	testenv.Slow(t)
	v := startVault(t)
	// Each subtest has keys of its own, NAME-gate and NAME-cfo. They run in turn, since some seal the Vault.
	run := func(name, keyType string, test func(w *world, door *vaultDoor, gate, cfo string)) {
		t.Run(name, func(t *testing.T) {
			w, gate, cfo := shop(t), name+"-gate", name+"-cfo"
			v.write("transit/keys/"+gate, "type="+keyType)
			v.write("transit/keys/"+cfo, "type="+keyType)
			w.keysAt("hashivault://"+gate, "hashivault://"+cfo)
			test(w, v.openTo(w), gate, cfo)
		})
	}
	for name, test := range map[string]func(*vaultServer, *world, *vaultDoor, string, string){
		"roles": eachRoleHasItsOwnToken, "commands": everyCommandThatSigns, "faults": vaultsFaultsPublishNothing,
		"outage": aVaultSealedDuringTheCommit, "rotation": keysAreRotated, "server": theServerOutlivesItsToken,
		"hand-over": versionsAreHandedOver,
	} {
		run(name, "ecdsa-p256", func(w *world, door *vaultDoor, gate, cfo string) { test(v, w, door, gate, cfo) })
	}
	for keyType, cosignFlags := range map[string][]string{
		"ecdsa-p384": {"--signature-digest-algorithm=sha384"}, "ecdsa-p521": {"--signature-digest-algorithm=sha512"},
		"ed25519": nil, "rsa-2048": nil, "rsa-3072": nil, "rsa-4096": nil,
	} {
		run(keyType, keyType, func(w *world, _ *vaultDoor, _, cfo string) {
			w.hold("b", 1)
			cosign := w.approveWith("b", "hashivault://"+cfo)
			w.lands(1, "publish b")
			w.wapgate(done, "verify").says("1 block, 1 signature")
			w.export("hashivault://"+cfo, "cfo.pub")
			w.check(cosign("cfo.pub", cosignFlags...))
		})
	}
}

func eachRoleHasItsOwnToken(v *vaultServer, w *world, door *vaultDoor, gate, cfo string) {
	w.export("hashivault://"+gate, "gate.pub")
	w.export("hashivault://"+cfo, "cfo.pub")
	w.keysAt("hashivault://"+gate, "cfo.pub")
	w.config["signer_public"] = "gate.pub"
	asksNothing := func(f func()) {
		w.Helper()
		if requests := door.during(f); len(requests) > 0 {
			w.Errorf("Vault was asked %v", requests)
		}
	}
	asksNothing(func() { w.hold("b", 1) })

	publisher := "VAULT_TOKEN=" + v.token(gate, gate)
	w.setenv(publisher)
	w.wapgate(done, "doctor").says("the gate's key signs")
	w.wapgate(needsApproval, "publish b")
	w.wapgate(failed, "approve b --yes --key hashivault://"+cfo).says("needs `read` on transit/keys/" + cfo)

	w.setenv("VAULT_TOKEN=" + v.token(cfo, cfo))
	cosign := w.approveWith("b", "hashivault://"+cfo)
	w.check(cosign("cfo.pub"))
	if cosign("gate.pub") == nil {
		w.Error("cosign verified the approval with another key")
	}
	w.setenv("VAULT_TOKEN=" + v.root.Token())
	w.check(cosign("hashivault://" + cfo))

	w.setenv(publisher)
	w.lands(1, "publish b")
	w.holds(w.orders, 2)
	w.sealed(1)

	// An auditor has the same config, no token and no cache.
	w.setenv("VAULT_TOKEN=", "HOME="+w.TempDir())
	w.load("next", 3)
	asksNothing(func() {
		w.wapgate(done, "verify").says("1 block, 1 signature")
		w.wapgate(done, "log").says("cfo")
		w.wapgate(done, "doctor --read-only")
		var sealed, whole report.Report
		w.wapgate(done, "eval next --format json").decode(&sealed)
		w.wapgate(done, "eval next --no-cache --format json").decode(&whole)
		if sealed.Scan.FilesRead >= whole.Scan.FilesRead {
			w.Errorf("the baseline spares no file: %d were read with it, and %d without", sealed.Scan.FilesRead, whole.Scan.FilesRead)
		}
	})
}

func everyCommandThatSigns(_ *vaultServer, w *world, door *vaultDoor, gate, cfo string) {
	key := " --key hashivault://" + cfo
	w.wapgate(done, "adopt"+key)
	w.load("b", 3)
	if got, want := door.during(func() { w.wapgate(done, "eval b") }), []string{"GET /v1/transit/keys/" + gate}; !slices.Equal(got, want) {
		w.Errorf("an audit without signer_public asked %v, want %v", got, want)
	}

	w.set("tables", `{"sales.*": {"owner": "finance"}, "sales.orders": {"owner": "finance", "expect": [{"between": {"column": "id", "max": 2}}]}}`)
	var audit report.Report
	w.wapgate(blocked, "eval b --format json").decode(&audit)
	for _, gate := range audit.Gates {
		for _, finding := range gate.Findings {
			if finding.Kind == "deny" {
				w.wapgate(done, "waive b --reason expected --for 1h --finding "+finding.ID+key)
			}
		}
	}
	w.lands(2, "publish b")

	w.wapgate(needsApproval, "rollback 2")
	w.wapgate(done, "approve rollback/2 --yes --reject --reason wait"+key)
	w.wapgate(blocked, "rollback 2")
	w.wapgate(done, "approve rollback/2 --yes"+key)
	w.lands(3, "rollback 2")
	w.bothHold(1, 2)

	var lease struct{ ID string }
	w.wapgate(done, "lease grant --to analyst --tag pii --for 1h --format json"+key).decode(&lease)
	w.wapgate(done, "lease revoke "+lease.ID+key)
	w.wapgate(done, "verify").says("3 blocks, 3 signatures")
}

func vaultsFaultsPublishNothing(v *vaultServer, w *world, door *vaultDoor, gate, cfo string) {
	w.load("b", 3)
	healthy := slices.Clone(w.env)
	refuses := func(key, variable string, says ...string) {
		w.Helper()
		w.config["signer"], w.env = "hashivault://"+key, append(slices.Clone(healthy), variable)
		w.wapgate(failed, "publish b").says("hashivault://" + key).says(says...)
		doctor := w.command("doctor")
		if doctor.Run() == nil {
			w.Errorf("doctor finds no fault with %s and %s", key, variable)
		}
		doctor.says(says...)
		w.bothHold(1, 2)
		w.sealed(0)
	}
	const nothing = "UNUSED="
	v.write("transit/keys/symmetric")
	v.write("transit/keys/derived", "type=ed25519", "derived=true")
	refuses("absent", nothing, "no key at transit/keys/absent")
	refuses("symmetric", nothing, "aes256-gcm96 can't sign")
	refuses("derived", nothing, "a derived key")
	refuses(gate, "TRANSIT_SECRET_ENGINE_PATH=elsewhere", "no key at elsewhere/keys/"+gate)
	refuses(gate, "VAULT_TOKEN=", "no token for Vault")
	refuses(gate, "VAULT_TOKEN=mistyped", "is wrong or has expired")
	refuses(gate, "VAULT_TOKEN="+v.token(cfo, cfo), "needs `read` on transit/keys/"+gate)
	refuses(gate, "VAULT_TOKEN="+v.token(gate, ""), "needs `update` on transit/sign/"+gate)
	refuses(gate, "VAULT_CACERT=", "check VAULT_ADDR and VAULT_CACERT", "certificate")
	refuses(gate, "VAULT_CACERT=absent.pem", "absent.pem")
	func() {
		v.seal()
		defer v.unseal()
		refuses(gate, nothing, "Vault is sealed")
	}()
	door.Close()
	refuses(gate, nothing, "no connection to Vault", "connection refused")

	v.openTo(w)
	w.lands(1, "publish b")

	// A key that can't be had is no fault of the ledger's.
	v.seal()
	defer v.unseal()
	w.wapgate(failed, "verify").says("Vault is sealed")
	w.wapgate(failed, "log").says("Vault is sealed")
}

func aVaultSealedDuringTheCommit(v *vaultServer, w *world, _ *vaultDoor, _, _ string) {
	defer v.unseal()
	w.load("b", 3)
	beforeCommit(w.behindREST(resttest.Options{}), v.seal)
	w.wapgate(unsettled, "publish b").says("Vault is sealed", "Run the same command again")
	w.bothHold(1, 2, 3)
	v.unseal()
	w.wapgate(done, "publish b")
	w.bothHold(1, 2, 3)
	w.sealed(1)
	w.wapgate(done, "verify")
}

func keysAreRotated(v *vaultServer, w *world, _ *vaultDoor, gate, cfo string) {
	w.export("hashivault://"+gate, "gate.pub")
	w.load("first", 3)
	beforeCommit(w.behindREST(resttest.Options{}), func() { v.write("transit/keys/" + gate + "/rotate") })
	w.lands(1, "publish first")

	w.hold("second", 1)
	w.wapgate(done, "approve second --yes --reject --reason wait --key hashivault://"+cfo)
	v.write("transit/keys/" + cfo + "/rotate")
	w.wapgate(blocked, "publish second").says("cfo rejected this change")
	w.wapgate(done, "approve second --yes --key hashivault://"+cfo)
	v.write("transit/keys/" + cfo + "/rotate")

	// The file has only the first version.
	w.config["signer_public"] = "gate.pub"
	w.wapgate(failed, "publish second").says("If the key was rotated", "wapgate key public hashivault://"+gate)
	w.holds(w.orders, 1, 2, 3)
	delete(w.config, "signer_public")
	w.lands(2, "publish second")
	w.wapgate(done, "verify").says("2 blocks, 1 signature")

	w.config["signer_public"] = "gate.pub"
	w.wapgate(blocked, "verify").says("rotated")
	w.export("hashivault://"+gate, "gate.pub")
	v.write("transit/keys/"+gate+"/config", "min_decryption_version=2")
	w.wapgate(done, "verify").says("2 blocks")
	// Vault no longer shows the first version.
	delete(w.config, "signer_public")
	w.wapgate(blocked, "verify").says("rotated")
}

func versionsAreHandedOver(v *vaultServer, w *world, _ *vaultDoor, gate, _ string) {
	w.load("first", 3)
	w.lands(1, "publish first")
	v.write("transit/keys/" + gate + "/rotate")
	w.wapgate(done, "key rotate gate").says("block 2")

	v.write("transit/keys/" + gate + "/rotate")
	w.load("second", 4)
	w.wapgate(failed, "publish second").says("To hand over to it")
	w.bothHold(1, 2, 3)
	w.wapgate(done, "key rotate gate").says("block 3")
	w.wapgate(done, "verify").says("still trusts a retired key")

	// Vault no longer shows the first two versions, and the ledger has them.
	v.write("transit/keys/"+gate+"/config", "min_decryption_version=3")
	w.lands(4, "publish second")
	w.wapgate(done, "verify").says("Block 2 retired it", "Block 3 retired it", "4 blocks")
}

func theServerOutlivesItsToken(v *vaultServer, w *world, _ *vaultDoor, gate, _ string) {
	home := w.TempDir()
	w.setenv("VAULT_TOKEN=", "HOME="+home)
	logIn := func() string {
		token := v.token(gate, gate)
		w.check(os.WriteFile(filepath.Join(home, ".vault-token"), []byte(token), 0o600))
		return token
	}
	first := logIn()
	address := fmt.Sprintf("127.0.0.1:%d", testenv.FreePorts(w, 1)[0])
	testenv.Serve(w, w.command("serve --listen "+address).Cmd, syscall.SIGTERM, func() error {
		return testenv.Call(http.MethodGet, "http://"+address+"/healthz", nil)
	})
	publish := func(branch string, status int, says string) {
		w.Helper()
		reply := must(http.Post("http://"+address+"/v1/publish", "application/json", strings.NewReader(`{"branch": "`+branch+`"}`)))
		defer reply.Body.Close()
		if body := string(must(io.ReadAll(reply.Body))); reply.StatusCode != status || !strings.Contains(body, says) {
			w.Fatalf("want %d and %q, got %s: %s", status, says, reply.Status, body)
		}
	}
	w.load("first", 3)
	publish("first", http.StatusOK, "")
	v.write("auth/token/revoke", "token="+first)
	w.load("second", 4)
	publish("second", http.StatusFailedDependency, "is wrong or has expired")
	w.bothHold(1, 2, 3)

	logIn()
	v.write("transit/keys/" + gate + "/rotate")
	publish("second", http.StatusOK, "")
	w.bothHold(1, 2, 3, 4)
	if noise := w.wapgate(done, "verify").says("2 blocks").stderr.String(); noise != "" {
		w.Errorf("a token from Vault's helper is announced: %s", noise)
	}
}
