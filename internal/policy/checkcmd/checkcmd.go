// Package checkcmd runs a check that is a program: rows go in as an Arrow
// stream, and findings come out as JSON.
package checkcmd

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/measure/plan"
	"github.com/wapgate/wapgate/internal/support/panics"
)

const (
	maxOutput = 16 << 20
	// stderrTail is how much of a failed command's stderr its error quotes.
	stderrTail = 2000
	// pipeGrace is how long a process that the command left behind may hold its pipes open.
	pipeGrace = 2 * time.Second
)

// Output is what a command prints: entries like those of a gate's sets.
type Output struct {
	Deny    []any `json:"deny"`
	Warn    []any `json:"warn"`
	Approve []any `json:"approve"`
}

// Run runs a check's command in dir. Anything but a clean exit with one JSON
// object on stdout is an error, so that a broken check never passes.
func Run(ctx context.Context, check config.Check, dir, branch string, rows array.RecordReader) (Output, error) {
	limit := time.Duration(check.Timeout)
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	cmd := exec.CommandContext(limited, check.Command[0], check.Command[1:]...)
	stdout, stderr := &tail{limit: maxOutput}, &tail{limit: stderrTail}
	cmd.Dir, cmd.Env = dir, environment(check.Env, branch)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.WaitDelay = pipeGrace
	stopWithChildren(cmd)
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return Output{}, fmt.Errorf("can't start the command: %w; `command` is a list of a program and its arguments", err)
	}
	fed := panics.Go(func() error { return feed(stdin, rows) })
	err = cmd.Wait()
	readErr := <-fed
	switch {
	case ctx.Err() != nil:
		return Output{}, ctx.Err()
	case readErr != nil:
		return Output{}, fmt.Errorf("reading its rows: %w", readErr)
	case err != nil && limited.Err() != nil:
		return Output{}, fmt.Errorf("the command was stopped after %s; raise its `timeout` if it needs longer%s", limit, stderr.quote())
	case err != nil:
		return Output{}, fmt.Errorf("the command failed: %w%s", err, stderr.quote())
	case stdout.cut:
		return Output{}, fmt.Errorf("the command printed more than %d MiB; report a count and a few examples", maxOutput>>20)
	}
	return parse(stdout.text)
}

// pipe remembers that a write failed: the command may stop reading once it has seen enough.
type pipe struct {
	io.Writer
	broken bool
}

func (p *pipe) Write(data []byte) (int, error) {
	n, err := p.Writer.Write(data)
	p.broken = p.broken || err != nil
	return n, err
}

func feed(stdin io.WriteCloser, rows array.RecordReader) error {
	defer stdin.Close() //nolint:errcheck // Wait may have closed it
	out := &pipe{Writer: stdin}
	w := ipc.NewWriter(out, ipc.WithSchema(rows.Schema()))
	var err error
	for err == nil && rows.Next() {
		err = w.Write(rows.RecordBatch())
	}
	err = errors.Join(err, w.Close())
	if out.broken {
		err = nil
	}
	if readErr := rows.Err(); !errors.Is(readErr, io.EOF) {
		err = errors.Join(err, readErr)
	}
	return err
}

// environment leaves out wapgate's keys and the catalog's credentials, which would undo the masks.
func environment(more []string, branch string) []string {
	env := []string{"WAPGATE_BRANCH=" + branch}
	for _, name := range slices.Concat([]string{"PATH", "HOME", "TMPDIR", "LANG", "LC_ALL", "SYSTEMROOT", "TEMP", "USERPROFILE"}, more) {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func parse(stdout []byte) (Output, error) {
	const advice = `it must print one JSON object, such as {} or {"deny": ["..."]}, and send all else to stderr`
	dec := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(stdout, []byte("\ufeff"))))
	dec.UseNumber()
	dec.DisallowUnknownFields()
	var out *Output
	switch err := dec.Decode(&out); {
	case errors.Is(err, io.EOF), err == nil && out == nil:
		return Output{}, errors.New("the command printed no result; " + advice)
	case err != nil:
		return Output{}, fmt.Errorf("the command's output can't be read (%w); %s", err, advice)
	}
	if _, err := dec.Token(); !errors.Is(err, io.EOF) {
		return Output{}, errors.New("the command printed more after its result; " + advice)
	}
	return *out, nil
}

// tail keeps the last bytes written to it.
type tail struct {
	text  []byte
	limit int
	cut   bool
}

func (t *tail) Write(data []byte) (int, error) {
	t.text = append(t.text, data...)
	if extra := len(t.text) - t.limit; extra > 0 {
		t.text, t.cut = t.text[extra:], true
	}
	return len(data), nil
}

func (t *tail) quote() string {
	text := strings.TrimSpace(strings.ToValidUTF8(string(t.text), ""))
	if text == "" {
		return ""
	}
	return "\n\t" + strings.ReplaceAll(text, "\n", "\n\t")
}

// Query is the query whose rows a check reads.
func Query(name string, check config.Check) plan.Query {
	return plan.Query{Name: fmt.Sprintf("check %s (%s)", name, check.Place), SQL: check.Query}
}
