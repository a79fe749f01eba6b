package engines

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/test/consoletest"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// waits is a command that prints what it was told of the catalog, and ends when its input does.
var waits = []string{"--", "sh", "-c", `echo "catalog $WAPGATE_CATALOG_URI $WAPGATE_CATALOG_TOKEN $WAPGATE_CATALOG_WAREHOUSE"; cat`}

// A serving is `wapgate run --serve-catalog` with that command. The test does the command's work.
type serving struct {
	address
	t      *testing.T
	cmd    *exec.Cmd
	input  io.Closer
	output *bufio.Reader
}

func serveCatalog(l *lake, flags ...string) *serving {
	l.t.Helper()
	s := &serving{t: l.t, cmd: l.Command("wapgate", append(append([]string{"run", "--serve-catalog"}, flags...), waits...)...)}
	input, err := s.cmd.StdinPipe()
	testenv.Check(l.t, err)
	output, err := s.cmd.StderrPipe()
	testenv.Check(l.t, err)
	s.cmd.Stdout = s.cmd.Stderr
	s.input, s.output = input, bufio.NewReader(output)
	testenv.Check(l.t, s.cmd.Start())
	l.t.Cleanup(func() { _ = input.Close() })
	for said := ""; s.uri == ""; {
		line, err := s.output.ReadString('\n')
		if said += line; err != nil {
			l.t.Fatalf("the command was not run:\n%s", said)
		}
		_, _ = fmt.Sscanf(line, "catalog %s %s %s", &s.uri, &s.token, &s.warehouse) // Other lines are notices.
	}
	return s
}

// exits ends the command, and returns the rest of the run's output.
func (s *serving) exits(code int) string {
	s.t.Helper()
	_ = s.input.Close() // The test may have done so.
	output, err := io.ReadAll(s.output)
	testenv.Check(s.t, err)
	if err := s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != code {
		s.t.Fatalf("want exit %d, got %v\n%s", code, err, output)
	}
	return string(output)
}

func (s *serving) host() string {
	return strings.TrimSuffix(strings.TrimPrefix(s.uri, "http://"), "/iceberg")
}

// listening reports whether the catalog takes connections.
func (s *serving) listening() bool {
	conn, err := net.Dial("tcp", s.host())
	return err == nil && conn.Close() == nil
}

func (s *serving) status(authorization string) int {
	s.t.Helper()
	request, err := http.NewRequest(http.MethodGet, s.uri+"/v1/config", nil)
	testenv.Check(s.t, err)
	request.Header.Set("Authorization", authorization)
	response, err := http.DefaultClient.Do(request)
	testenv.Check(s.t, err)
	testenv.Check(s.t, response.Body.Close())
	return response.StatusCode
}

func TestRunServesItsCommandTheBranch(t *testing.T) {
	t.Parallel()
	l, console, want := overSQL(t), consoletest.PyIceberg(t), firstTables()
	listen := fmt.Sprint("127.0.0.1:", testenv.FreePorts(t, 1)[0])

	first := serveCatalog(l, "--branch", "etl/first", "--listen", listen, "--as", "loader")
	if first.uri != "http://"+listen+"/iceberg" || first.warehouse != "branch:etl/first" {
		t.Errorf("the command was told of %+v", first.address)
	}
	for authorization, code := range map[string]int{
		"Bearer " + first.token: http.StatusOK, "bearer " + first.token: http.StatusOK,
		"": http.StatusUnauthorized, "Bearer ": http.StatusUnauthorized, first.token: http.StatusUnauthorized,
		"Bearer " + first.token[1:]: http.StatusUnauthorized, "Bearer " + servetest.Token("etl"): http.StatusUnauthorized,
	} {
		if got := first.status(authorization); got != code {
			t.Errorf("%q gets %d, want %d", authorization, got, code)
		}
	}
	// A job that forgets the warehouse, or gives its usual one, still writes only the run's branch.
	for i, warehouse := range []string{first.warehouse, "", "production"} {
		s := pyIcebergOn(t, console, address{first.uri, first.token, warehouse}.properties())
		s.must(t, fmt.Sprintf(`append("sales.orders", (%d, "north", 500))`, 10+i))
		want[orders].add(10+i, "north", 500)
	}
	l.holds("while the command runs", firstTables())
	if output := first.exits(needsApproval); strings.Contains(output, first.token) {
		t.Errorf("the run printed its token:\n%s", output)
	}
	if authors := l.report(needsApproval, "eval", "etl/first").Authors; fmt.Sprint(authors) != "[loader]" {
		t.Errorf("the authors are %q, want the run's actor", authors)
	}

	// The address is taken, so a run that passes has not tried to serve.
	taken, err := net.Listen("tcp", listen)
	testenv.Check(t, err)
	defer taken.Close()
	run := func(code int, flags ...string) string {
		t.Helper()
		_, log := l.wapgate(code, append(append([]string{"run", "--serve-catalog", "--listen", listen}, flags...), waits...)...)
		return log
	}
	l.approve("etl/first", "cfo", "coo")
	says(t, run(done, "--branch", "etl/first", "--resume"), "not run again")
	run(done, "--branch", "etl/first", "--once")
	l.holds("after the run", want)
	says(t, run(failed, "--branch", "etl/second"), "can't be served", listen)

	second := serveCatalog(l, "--branch", "etl/second", "--reset")
	if second.status("Bearer "+first.token) != http.StatusUnauthorized {
		t.Error("one run's token opens another's catalog")
	}
	testenv.Check(t, second.cmd.Process.Signal(os.Interrupt))
	says(t, second.exits(failed), "interrupted")
}

func TestRunAuditsACommitThatWasInFlightWhenTheCommandEnded(t *testing.T) {
	t.Parallel()
	l := overSQL(t)
	s := serveCatalog(l, "--branch", "late")
	prefix := pyIcebergOn(t, consoletest.PyIceberg(t), s.properties()).must(t, `rows = [[catalog.properties["prefix"]]]`)[0][0]

	body, send := io.Pipe()
	request, err := http.NewRequest(http.MethodPost, s.uri+"/v1/"+prefix+"/namespaces/sales/tables/items", body)
	testenv.Check(t, err)
	request.Header.Set("Authorization", "Bearer "+s.token)
	// With this, the first part of the body is taken only once the catalog has begun to read it.
	request.Header.Set("Expect", "100-continue")
	client := http.Client{Transport: &http.Transport{ExpectContinueTimeout: time.Minute}}
	answered := make(chan string, 1)
	go func() {
		response, err := client.Do(request)
		if err != nil {
			answered <- err.Error()
			return
		}
		defer response.Body.Close()
		answered <- response.Status
	}()
	_, err = io.WriteString(send, `{"requirements": [], "updates": [`)
	testenv.Check(t, err)

	testenv.Check(t, s.input.Close())
	for s.listening() {
		time.Sleep(10 * time.Millisecond)
	}
	_, err = io.WriteString(send, `{"action": "set-properties", "updates": {"comment": "late"}}]}`)
	testenv.Check(t, errors.Join(err, send.Close()))
	if status := <-answered; status != "200 OK" {
		t.Errorf("the commit got %s", status)
	}
	s.exits(done)
	if got := lines(l.reader.must(t, `rows = [[catalog.load_table("sales.items").properties.get("comment")]]`)); got != "late" {
		t.Errorf("the published comment is %s", got)
	}
}

func TestRunRefusesABadAddressBeforeItMakesABranch(t *testing.T) {
	t.Parallel()
	l := overSQL(t)
	for flags, why := range map[string]string{
		"--listen 127.0.0.1:0":               "--listen needs --serve-catalog",
		"--serve-catalog --listen 0.0.0.0:0": "loopback only",
		"--serve-catalog --listen :0":        "loopback only",
		"--serve-catalog --listen 8471":      "HOST:PORT",
	} {
		_, log := l.wapgate(failed, strings.Fields("run --branch refused "+flags+" -- true")...)
		says(t, log, why)
	}
	if branches, _ := l.wapgate(done, "branch", "list"); strings.Contains(branches, "refused") {
		t.Errorf("a branch was made:\n%s", branches)
	}
}
