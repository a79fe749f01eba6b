package sparktest

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/wapgate/wapgate/internal/test/testenv"
)

//go:embed Server.java
var serverSource []byte

func restJars(t testing.TB) []string {
	t.Helper()
	core := "org.apache.iceberg:iceberg-core:" + icebergVersion
	return testenv.Jars(t, "rest", core, core+":tests", "org.eclipse.jetty.ee10:jetty-ee10-servlet:12.1.15", sqliteDriver)
}

// RESTServer starts Apache Iceberg's Java REST catalog, the servlet and adapter
// of its own test suite, until the test ends. It returns the URL.
func RESTServer(t testing.TB) string {
	t.Helper()
	libraries := slices.Concat(restJars(t), glob(t, sparkHome(t), "jars", "hadoop-client-*.jar"))
	dir := t.TempDir()
	source := filepath.Join(dir, "Server.java")
	testenv.Check(t, os.WriteFile(source, serverSource, 0o644))

	port := strconv.Itoa(testenv.FreePorts(t, 1)[0])
	url := "http://127.0.0.1:" + port
	args := append(strings.Fields(testenv.JVMFlags), "-Xmx512m", "-cp", testenv.ClassPath(libraries), source, port, dir)
	testenv.Serve(t, exec.Command(testenv.Program(t, "java"), args...), syscall.SIGTERM, func() error {
		return testenv.Call(http.MethodGet, url+"/v1/config", nil)
	})
	return url
}

// ExpireSnapshots calls Java's Table.expireSnapshots() on a table of that server,
// which picks files to delete in another way than Spark's procedure. With later,
// it first drops the tags that would be gone in a year. It returns how
// many snapshots expired.
func ExpireSnapshots(t testing.TB, server, table string, later bool) int {
	t.Helper()
	resp, err := http.Post(fmt.Sprintf("%s/expire?table=%s&later=%t", server, table, later), "text/plain", nil)
	testenv.Check(t, err)
	body, err := io.ReadAll(resp.Body)
	testenv.Check(t, errors.Join(err, resp.Body.Close()))
	expired, err := strconv.Atoi(string(body))
	if resp.StatusCode != http.StatusOK || err != nil {
		t.Fatalf("expire the snapshots of %s: %s", table, body)
	}
	return expired
}
