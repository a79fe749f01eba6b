// Package consoletest keeps an engine's process running, and hands it one script after another.
//
// Each line of the process's input is a script, as a JSON string. It answers each
// with a line: {"rows": [["text", null]]}, or {"error": "why"}.
package consoletest

import (
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/wapgate/wapgate/internal/test/testenv"
)

// Console is a running process.
type Console struct {
	scripts *json.Encoder
	results *json.Decoder
}

// Start runs a console until the test ends. It must exit when its input is closed.
func Start(t testing.TB, cmd *exec.Cmd) *Console {
	t.Helper()
	if cmd.Stderr == nil {
		cmd.Stderr = os.Stderr
	}
	in, err := cmd.StdinPipe()
	testenv.Check(t, err)
	out, err := cmd.StdoutPipe()
	testenv.Check(t, err)
	testenv.Check(t, cmd.Start())
	t.Cleanup(func() { testenv.Check(t, errors.Join(in.Close(), cmd.Wait())) })
	return &Console{json.NewEncoder(in), json.NewDecoder(out)}
}

// Run returns a script's last result.
func (c *Console) Run(script string) ([][]string, error) {
	if err := c.scripts.Encode(script); err != nil {
		return nil, err
	}
	var result struct {
		Rows  [][]*string
		Error string
	}
	if err := c.results.Decode(&result); err != nil {
		return nil, err
	}
	if result.Error != "" {
		return nil, errors.New(result.Error)
	}
	return Text(result.Rows), nil
}

// Text spells each null as "null".
func Text(rows [][]*string) [][]string {
	text := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			if cell == nil {
				cell = new("null")
			}
			text[i] = append(text[i], *cell)
		}
	}
	return text
}

var (
	//go:embed duck.py
	duckSource string
	//go:embed python.py
	pythonSource string
)

// DuckDBPython returns a Python that has DuckDB and its Iceberg extension. The duckdb command is in the same folder.
func DuckDBPython(t testing.TB) string {
	t.Helper()
	// The packages hold DuckDB's own extensions, whose signatures it checks as it loads them.
	return testenv.Python(t, "duckdb-iceberg", "duckdb==1.5.5", "duckdb-cli==1.5.5",
		"duckdb-extension-iceberg==1.5.5", "duckdb-extension-avro==1.5.5", "duckdb-extension-httpfs==1.5.5")
}

// DuckDB runs SQL, with the Iceberg extension loaded.
func DuckDB(t testing.TB) *Console {
	t.Helper()
	return Start(t, exec.Command(DuckDBPython(t), "-c", duckSource))
}

// PyIceberg runs Python that may import PyIceberg. Scripts share their names, and a script's result is what it puts in `rows`.
func PyIceberg(t testing.TB) *Console {
	t.Helper()
	return Start(t, exec.Command(testenv.PyIceberg(t), "-W", "ignore", "-c", pythonSource))
}
