package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/wapgate/wapgate/internal/present/render"
	"github.com/wapgate/wapgate/internal/support/lists"
)

// print writes a command's result: as JSON, or else as its lines of text.
func (a *app) print(formatName string, result any, lines ...string) error {
	a.progress.Stop()
	if formatName == "json" {
		return render.JSON(a.stdout, result)
	}
	return printLines(a.stdout, lines...)
}

// remark tells the person, on stderr, what is not the command's result.
func (a *app) remark(format string, args ...any) {
	a.progress.Stop()
	_ = printLines(a.stderr, fmt.Sprintf(format, args...))
}

// warn remarks on a fault that doesn't stop the command.
func (a *app) warn(format string, args ...any) {
	a.remark("wapgate: warning: %s", fmt.Sprintf(format, args...))
}

// printLines writes lines that may hold what other people typed.
func printLines(w io.Writer, lines ...string) error {
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(render.Clean(line) + "\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// columns turns rows into lines whose cells line up.
func columns(rows [][]string) []string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = render.Clean(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // A Builder can't fail.
	return linesOf(text.String())
}

// dashEmpty puts a dash in each empty cell of a row.
func dashEmpty(row []string) []string {
	return lists.Map(row, func(cell string) string { return cmp.Or(cell, "-") })
}

// prefixed starts each line with a label.
func prefixed(label string, lines []string) []string {
	return lists.Map(lines, func(line string) string { return label + line })
}

// linesOf splits text, whose tabs are indents, into lines.
func linesOf(text string) []string {
	return strings.Split(strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\t", "  "), "\n")
}

// cleanLines makes a stream of text that quotes data safe for a terminal.
type cleanLines struct{ io.Writer }

func (w cleanLines) Write(text []byte) (int, error) {
	lines := strings.Split(string(text), "\n")
	for i, line := range lines {
		lines[i] = render.Clean(strings.ReplaceAll(line, "\t", "  "))
	}
	_, err := io.WriteString(w.Writer, strings.Join(lines, "\n"))
	return len(text), err
}

func utcTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// fromHere shortens a path that lies under the working folder.
func fromHere(path string) string {
	here, _ := os.Getwd() // Rel fails on an empty one
	if rel, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}
