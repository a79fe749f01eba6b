package engines

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/test/testenv"
)

// A flinkCluster is a job manager, a task manager and the SQL gateway, in one JVM on loopback.
type flinkCluster struct{ jobManager, gateway string }

func flinkJars(t *testing.T) []string {
	artifacts := []string{"org.apache.iceberg:iceberg-flink-runtime-2.1:1.12.0", "org.apache.hadoop:hadoop-client-runtime:3.4.2"}
	for _, module := range []string{"clients", "sql-gateway", "table-planner-loader", "table-runtime", "connector-files", "csv", "json"} {
		artifacts = append(artifacts, "org.apache.flink:flink-"+module+":2.1.1")
	}
	return testenv.Jars(t, "flink", artifacts...)
}

// startFlink takes further settings as KEY=VALUE.
func startFlink(t *testing.T, settings ...string) flinkCluster {
	t.Helper()
	source, err := filepath.Abs(filepath.Join("testdata", "Flink.java"))
	testenv.Check(t, err)
	ports := testenv.FreePorts(t, 2)
	args := append(strings.Fields(testenv.JVMFlags), "-Xmx1g", "-Djava.io.tmpdir="+t.TempDir(), "-cp", testenv.ClassPath(flinkJars(t)))
	// Flink's distribution opens these for its serializers.
	for _, opened := range []string{"lang", "nio", "util"} {
		args = append(args, "--add-opens=java.base/java."+opened+"=ALL-UNNAMED")
	}
	args = append(args, source,
		"execution.target=remote", "parallelism.default=1", "taskmanager.numberOfTaskSlots=4",
		// A job that fails must fail the test, and not recover unseen.
		"restart-strategy.type=none",
		// The job manager answers from a cache for this long.
		"web.refresh-interval=1ms",
		fmt.Sprint("rest.port=", ports[0]), fmt.Sprint("sql-gateway.endpoint.rest.port=", ports[1]))
	for _, host := range []string{
		"rest.address", "rest.bind-address", "jobmanager.rpc.address", "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host",
		"sql-gateway.endpoint.rest.address", "sql-gateway.endpoint.rest.bind-address",
	} {
		args = append(args, host+"=127.0.0.1")
	}
	f := flinkCluster{fmt.Sprint("http://127.0.0.1:", ports[0]), fmt.Sprint("http://127.0.0.1:", ports[1])}
	testenv.Serve(t, exec.Command(testenv.Program(t, "java"), append(args, settings...)...), syscall.SIGKILL, func() error {
		return testenv.Call(http.MethodGet, f.gateway+"/v2/info", nil)
	})
	return f
}

// flinkCall sends a request to one of Flink's REST APIs, and decodes its reply.
func flinkCall(method, url, body string, reply any) error {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	if response.StatusCode >= http.StatusBadRequest {
		var failure struct{ Errors []string }
		if err := decoder.Decode(&failure); err != nil {
			return fmt.Errorf("%s: %w", response.Status, err)
		}
		return fmt.Errorf("%s: %s", response.Status, strings.Join(failure.Errors, "\n"))
	}
	return decoder.Decode(reply)
}

// session opens a session of the gateway. The one cell that an INSERT returns is its job's id.
func (f flinkCluster) session(t *testing.T) session {
	t.Helper()
	var opened struct{ SessionHandle string }
	testenv.Check(t, flinkCall(http.MethodPost, f.gateway+"/v2/sessions", "{}", &opened))
	path := "/v2/sessions/" + opened.SessionHandle
	return func(statement string) ([][]string, error) {
		var started struct{ OperationHandle string }
		if err := flinkCall(http.MethodPost, f.gateway+path+"/statements", asJSON(t, map[string]string{"statement": statement}), &started); err != nil {
			return nil, err
		}
		return f.results(path + "/operations/" + started.OperationHandle + "/result/0")
	}
}

// results reads a statement's pages of rows, from the first to the last.
func (f flinkCluster) results(next string) (rows [][]string, err error) {
	for next != "" {
		var page struct {
			Results       struct{ Data []struct{ Fields []any } }
			NextResultURI string
		}
		if err := flinkCall(http.MethodGet, f.gateway+next, "", &page); err != nil {
			return nil, err
		}
		for _, row := range page.Results.Data {
			cells := make([]string, len(row.Fields))
			for i, field := range row.Fields {
				cells[i] = "null"
				if field != nil {
					cells[i] = fmt.Sprint(field)
				}
			}
			rows = append(rows, cells)
		}
		if len(page.Results.Data) == 0 {
			time.Sleep(20 * time.Millisecond)
		}
		next = page.NextResultURI
	}
	return rows, nil
}

// A flinkJob is a job that was submitted to the cluster.
type flinkJob struct {
	t       *testing.T
	id, url string
}

func (f flinkCluster) job(t *testing.T, id string) flinkJob {
	return flinkJob{t, id, f.jobManager + "/jobs/" + id}
}

func (j flinkJob) status() string {
	j.t.Helper()
	var reply struct{ Status string }
	testenv.Check(j.t, flinkCall(http.MethodGet, j.url+"/status", "", &reply))
	return reply.Status
}

// failure gives the stack traces of all that the job has thrown.
func (j flinkJob) failure() (traces string) {
	j.t.Helper()
	var reply struct {
		ExceptionHistory struct{ Entries []struct{ Stacktrace string } }
	}
	testenv.Check(j.t, flinkCall(http.MethodGet, j.url+"/exceptions", "", &reply))
	for _, entry := range reply.ExceptionHistory.Entries {
		traces += entry.Stacktrace
	}
	return traces
}

// await polls until something has happened. The job must not fail first.
func (j flinkJob) await(what string, happened func() bool) {
	j.t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for {
		status := j.status()
		if happened() {
			return
		}
		if status == "FAILED" || time.Now().After(deadline) {
			j.t.Fatalf("waiting for %s, the job is %s\n%s", what, status, j.failure())
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (j flinkJob) cancel() {
	j.t.Helper()
	testenv.Check(j.t, testenv.Call(http.MethodPatch, j.url, nil))
	j.await("its end", func() bool { return j.status() == "CANCELED" })
}
