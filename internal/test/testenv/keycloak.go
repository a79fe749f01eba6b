package testenv

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

const keycloakVersion = "26.4.7"

// KeycloakAdmin is the name and the password of the administrator of the realm master.
const KeycloakAdmin = "admin"

// Keycloak starts an empty Keycloak on a loopback port, until the test ends, and returns its URL.
func Keycloak(t testing.TB) string {
	t.Helper()
	Program(t, "java")
	const jvmFlags = JVMFlags + " -Xms256m -Xmx1g"
	kc := func(dir string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(dir, "keycloak-"+keycloakVersion, "bin", "kc.sh"), args...)
		cmd.Env = append(os.Environ(), "JAVA_OPTS="+jvmFlags,
			"KC_BOOTSTRAP_ADMIN_USERNAME="+KeycloakAdmin, "KC_BOOTSTRAP_ADMIN_PASSWORD="+KeycloakAdmin)
		return cmd
	}
	dir := Install(t, "keycloak", keycloakVersion, func(dir string) {
		Check(t, os.MkdirAll(dir, 0o755))
		mvn := exec.Command(Program(t, "mvn"), "--batch-mode", "--quiet", "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:unpack",
			"-Dartifact=org.keycloak:keycloak-quarkus-dist:"+keycloakVersion+":tar.gz", "-DoutputDirectory="+dir)
		mvn.Dir, mvn.Env = dir, append(os.Environ(), "MAVEN_OPTS="+os.Getenv("MAVEN_OPTS")+" "+jvmFlags)
		Run(t, mvn)
		Run(t, kc(dir, "build", "--db=dev-mem"))
	})
	port := FreePorts(t, 1)[0]
	url := fmt.Sprintf("http://127.0.0.1:%d", port)
	server := kc(dir, "start", "--optimized", "--cache=local", "--hostname="+url,
		"--http-enabled=true", "--http-host=127.0.0.1", "--http-port="+strconv.Itoa(port))
	Serve(t, server, syscall.SIGTERM, func() error { return Call(http.MethodGet, url+"/realms/master", nil) })
	return url
}
