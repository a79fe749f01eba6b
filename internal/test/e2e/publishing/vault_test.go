package publishing

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	vault "github.com/hashicorp/vault/api"

	"github.com/wapgate/wapgate/internal/test/testenv"
)

// A vaultServer is a real Vault with its transit engine on.
type vaultServer struct {
	root      *vault.Client
	unsealKey string
}

func startVault(t *testing.T) *vaultServer {
	program, dir := testenv.Conda(t, "vault=2.0.1", "vault"), t.TempDir()
	address := fmt.Sprintf("127.0.0.1:%d", testenv.FreePorts(t, 1)[0])
	config := fmt.Sprintf("storage \"inmem\" {}\nlistener \"tcp\" {\naddress = %q\ntls_disable = true\n}\n"+
		"disable_mlock = true\ndisable_clustering = true\napi_addr = \"http://%s\"\n", address, address)
	testenv.Check(t, os.WriteFile(filepath.Join(dir, "vault.hcl"), []byte(config), 0o600))
	cmd := exec.Command(program, "server", "-config=vault.hcl")
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, noMetadataService + "=true"}
	root := must(vault.NewClient(&vault.Config{Address: "http://" + address}))
	testenv.Serve(t, cmd, os.Kill, func() error {
		_, err := root.Sys().InitStatus()
		return err
	})
	secrets := must(root.Sys().Init(&vault.InitRequest{SecretShares: 1, SecretThreshold: 1}))
	root.SetToken(secrets.RootToken)
	v := &vaultServer{root: root, unsealKey: secrets.Keys[0]}
	v.unseal()
	v.write("sys/mounts/transit", "type=transit")
	return v
}

func (v *vaultServer) seal()   { v.write("sys/seal") }
func (v *vaultServer) unseal() { must(v.root.Sys().Unseal(v.unsealKey)) }

// write is `vault write`.
func (v *vaultServer) write(path string, fields ...string) {
	data := map[string]any{}
	for _, field := range fields {
		name, value, _ := strings.Cut(field, "=")
		data[name] = value
	}
	must(v.root.Logical().Write(path, data))
}

// token may read some keys, and sign with others. Its policy is that of docs/kms.md.
func (v *vaultServer) token(reads, signs string) string {
	var policy string
	for name := range strings.FieldsSeq(reads) {
		policy += fmt.Sprintf("path \"transit/keys/%s\" { capabilities = [\"read\"] }\n", name)
	}
	for name := range strings.FieldsSeq(signs) {
		policy += fmt.Sprintf("path \"transit/sign/%s\" { capabilities = [\"update\"] }\n", name)
		policy += fmt.Sprintf("path \"transit/sign/%s/*\" { capabilities = [\"update\"] }\n", name)
	}
	name := strings.ReplaceAll("reads "+reads+" signs "+signs, " ", "-")
	v.write("sys/policies/acl/"+name, "policy="+policy)
	return must(v.root.Auth().Token().Create(&vault.TokenCreateRequest{Policies: []string{name}})).Auth.ClientToken
}

// A vaultDoor is the https address by which a world reaches Vault. It notes each request.
type vaultDoor struct {
	*httptest.Server
	mu       sync.Mutex
	requests []string
}

// openTo points the world's commands at Vault, with its root token.
func (v *vaultServer) openTo(w *world) *vaultDoor {
	door, proxy := &vaultDoor{}, httputil.NewSingleHostReverseProxy(must(url.Parse(v.root.Address())))
	door.Server = httptest.NewTLSServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		door.mu.Lock()
		door.requests = append(door.requests, r.Method+" "+r.URL.Path)
		door.mu.Unlock()
		proxy.ServeHTTP(reply, r)
	}))
	w.Cleanup(door.Close)
	w.write("vault-ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: door.Certificate().Raw}))
	w.setenv("VAULT_ADDR="+door.URL, "VAULT_CACERT=vault-ca.pem", "VAULT_TOKEN="+v.root.Token())
	return door
}

// during returns the requests that f causes.
func (d *vaultDoor) during(f func()) []string {
	take := func() (requests []string) {
		d.mu.Lock()
		defer d.mu.Unlock()
		requests, d.requests = d.requests, nil
		return requests
	}
	take()
	f()
	return take()
}
