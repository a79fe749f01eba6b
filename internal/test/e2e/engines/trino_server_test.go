package engines

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/test/testenv"
)

var (
	//go:embed testdata/trino/pom.xml
	trinoPOM string
	//go:embed testdata/trino/Launch.java
	trinoLauncher string
)

const trinoVersion = "476"

// trinoConfig is one node on loopback, on the port %[1]d.
const trinoConfig = `node.environment=test
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
http-server.http.port=%[1]d
http-server.log.enabled=false
discovery.uri=http://127.0.0.1:%[1]d
catalog.management=dynamic
web-ui.enabled=false
`

// A trino is the URL of a running server, whose only plugin is Iceberg's.
type trino string

// startTrino runs a server in a lake's folder until the test ends, so it has the catalogs
// in etc/catalog there. It puts the command `trino`, which reaches it, on that lake's PATH.
func startTrino(l *lake) trino {
	t := l.t
	java, jars := testenv.Java25(t), testenv.JarsOf(t, "trino", trinoPOM)
	client := filepath.Join(filepath.Dir(jars[0]), "trino-cli-"+trinoVersion+"-executable.jar")
	jars = slices.DeleteFunc(jars, func(jar string) bool { return jar == client })
	port := testenv.FreePorts(t, 1)[0]
	server := trino(fmt.Sprintf("http://127.0.0.1:%d", port))

	l.write("plugin/iceberg/services/META-INF/services/io.trino.spi.Plugin", "io.trino.plugin.iceberg.IcebergPlugin\n")
	for _, jar := range jars {
		testenv.Check(t, os.Symlink(jar, filepath.Join(l.dir, "plugin", "iceberg", filepath.Base(jar))))
	}
	options := l.write("etc/jvm.config", testenv.JVMFlags+" -Xmx2g --enable-native-access=ALL-UNNAMED")
	config := l.write("etc/config.properties", fmt.Sprintf(trinoConfig, port))

	cli := l.write("bin/trino", fmt.Sprintf("#!/bin/sh\nexec %q @%q -jar %q --server %s \"$@\"\n", java, options, client, server))
	testenv.Check(t, os.Chmod(cli, 0o700))
	l.onPath(filepath.Dir(cli))

	cmd := l.Command(java, "@"+options, "-cp", testenv.ClassPath(jars), "-Dconfig="+config, l.write("Launch.java", trinoLauncher), trinoVersion)
	testenv.Serve(t, cmd, os.Kill, func() error {
		_, err := server.run("SELECT count(*) FROM system.runtime.nodes")
		return err
	})
	return server
}

// run is a session. It speaks Trino's client protocol, in which each page of a result links the next.
func (server trino) run(statement string) ([][]string, error) {
	var rows [][]string
	page, err := trinoCall(http.MethodPost, string(server)+"/v1/statement", strings.NewReader(statement))
	for ; err == nil; page, err = trinoCall(http.MethodGet, page.NextURI, nil) {
		if page.Error != nil {
			return nil, page.Error
		}
		for _, cells := range page.Data {
			text := make([]string, len(cells))
			for i, cell := range cells {
				text[i] = strings.Trim(string(cell), `"`)
			}
			rows = append(rows, text)
		}
		if page.NextURI == "" {
			return rows, nil
		}
	}
	return nil, err
}

type trinoPage struct {
	NextURI string
	Data    [][]json.RawMessage
	Error   *trinoError
}

// A trinoError's message is all that a client shows, unless it is asked for the causes.
type trinoError struct {
	Message     string
	FailureInfo trinoFailure
}

type trinoFailure struct {
	Message string
	Cause   *trinoFailure
}

func (e *trinoError) Error() string {
	text := e.Message
	for cause := e.FailureInfo.Cause; cause != nil; cause = cause.Cause {
		text += "\ncaused by: " + cause.Message
	}
	return text
}

func trinoCall(method, url string, body io.Reader) (trinoPage, error) {
	var page trinoPage
	request, err := http.NewRequest(method, url, body)
	if err != nil {
		return page, err
	}
	request.Header.Set("X-Trino-User", "etl")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return page, err
	}
	if response.StatusCode == http.StatusOK {
		err = json.NewDecoder(response.Body).Decode(&page)
	} else {
		err = fmt.Errorf("%s %s: %s", method, url, response.Status)
	}
	return page, errors.Join(err, response.Body.Close())
}

// attach makes the catalog at an address known by a name, in place of any that has it.
func (server trino) attach(t *testing.T, name string, a address) session {
	t.Helper()
	properties := fmt.Sprintf(`"iceberg.catalog.type" = 'rest', "iceberg.rest-catalog.uri" = '%s', %s,
"iceberg.expire-snapshots.min-retention" = '0s', "iceberg.remove-orphan-files.min-retention" = '0s'`, a.uri, trinoLocalFiles)
	if a.token != "" {
		properties += fmt.Sprintf(`, "iceberg.rest-catalog.security" = 'OAUTH2', "iceberg.rest-catalog.oauth2.token" = '%s'`, a.token)
	}
	if a.warehouse != "" {
		properties += fmt.Sprintf(`, "iceberg.rest-catalog.warehouse" = '%s'`, a.warehouse)
	}
	s := session(server.run)
	s.must(t, "DROP CATALOG IF EXISTS "+name)
	s.must(t, fmt.Sprintf("CREATE CATALOG %s USING iceberg WITH (%s)", name, properties))
	return s
}

const trinoLocalFiles = `"fs.native-local.enabled" = 'true', "local.location" = '/'`
