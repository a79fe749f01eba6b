// Package render writes a report for people and for CI.
//
// Any string in a report may come from a table's cells, so each format escapes
// all of them: text from data is never markup, a formula or a control code.
package render

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/wapgate/wapgate/internal/present/page"
	"github.com/wapgate/wapgate/internal/present/view"
	"github.com/wapgate/wapgate/internal/report"
)

// Options adapt the output to where it goes. The zero value suits a pipe.
type Options struct {
	Color bool
	// Terminal reports that the output is a screen. Wide cells are then cut to fit.
	Terminal bool
	// Width is the number of columns; 0 means 80.
	Width int
	// Verbose lists every segment, period and finding, and not only the largest.
	Verbose bool
	// Root is the config's folder and Config its file name, for SARIF, which wants
	// paths from the top of the repository. WithConfig sets both.
	Root, Config string
	// Version is wapgate's own.
	Version string
}

// Detect returns the options that suit w. It honours NO_COLOR, CLICOLOR_FORCE and COLUMNS.
func Detect(w io.Writer) Options {
	var o Options
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		o.Terminal = true
		o.Color = os.Getenv("TERM") != "dumb"
		o.Width, _, _ = term.GetSize(int(file.Fd())) // An unknown size is 0, the default.
	}
	if force := os.Getenv("CLICOLOR_FORCE"); force != "" && force != "0" {
		o.Color = true
	}
	if os.Getenv("NO_COLOR") != "" {
		o.Color = false
	}
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		o.Width = columns
	}
	return o
}

// WithConfig returns o for the config file at the absolute path. Outside a Git
// repository, places stay relative to the config's folder.
func (o Options) WithConfig(path string) Options {
	o.Root, o.Config = "", filepath.Base(path)
	below := ""
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			o.Root = below
			break
		}
		below = filepath.Join(filepath.Base(dir), below)
	}
	return o
}

func (o Options) view(r *report.Report) *view.Report {
	if o.Verbose {
		return view.Of(r, view.Verbose)
	}
	return view.Of(r, view.Brief)
}

// Formats lists the formats that Write takes.
func Formats() []string { return []string{"text", "json", "markdown", "junit", "sarif", "html"} }

// Write writes the report in the named format.
func Write(w io.Writer, name string, r *report.Report, o Options) error {
	text, err := encode(name, r, o)
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	return err
}

func encode(name string, r *report.Report, o Options) (string, error) {
	switch name {
	case "text":
		return asText(o.view(r), o), nil
	case "json":
		return safeJSON(withEmptyLists(r))
	case "markdown":
		return asMarkdown(o.view(r), o), nil
	case "junit":
		return asJUnit(r, o)
	case "sarif":
		return safeJSON(asSARIF(r, o))
	case "html":
		html, err := page.File(r, time.Now())
		return disarm(html, "&#%d;"), err
	}
	return "", unknownFormat(name, Formats()...)
}

func unknownFormat(name string, known ...string) error {
	return fmt.Errorf("unknown format %q: use one of %s", name, strings.Join(known, ", "))
}

// Output is a file that is to hold the report in some format.
type Output struct {
	Format, Path string
}

// ParseOutput reads FORMAT=FILE.
func ParseOutput(arg string) (Output, error) {
	name, path, _ := strings.Cut(arg, "=")
	if path == "" {
		return Output{}, fmt.Errorf("--output %q: write FORMAT=FILE, as in junit=wapgate.xml", arg)
	}
	if !slices.Contains(Formats(), name) {
		return Output{}, fmt.Errorf("--output %q: %w", arg, unknownFormat(name, Formats()...))
	}
	return Output{Format: name, Path: path}, nil
}

// Reset empties the file, making its folder if need be. Call it before an
// audit: a path that can't be written is then found early, and an audit that
// fails doesn't leave an earlier run's pass for CI to pick up.
func (out Output) Reset() error { return out.store(nil) }

// Save writes the report to the file, without colour.
func (out Output) Save(r *report.Report, o Options) error {
	o.Color, o.Terminal, o.Width = false, false, 0
	text, err := encode(out.Format, r, o)
	if err != nil {
		return err
	}
	return out.store([]byte(text))
}

func (out Output) store(content []byte) error {
	err := os.MkdirAll(filepath.Dir(out.Path), 0o777)
	if err == nil {
		err = os.WriteFile(out.Path, content, 0o666)
	}
	if err != nil {
		return fmt.Errorf("writing the %s report: %w", out.Format, err)
	}
	return nil
}
