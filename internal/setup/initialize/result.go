package initialize

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Version is the version of the result's JSON.
const Version = 1

// Result is a draft, and what went into it.
type Result struct {
	Version int    `json:"version"`
	Path    string `json:"path"`
	Written bool   `json:"written"`
	// Catalog says which was read, with no secret. NewCatalog reports that it didn't exist.
	Catalog    string    `json:"catalog"`
	NewCatalog bool      `json:"new_catalog"`
	Governed   []string  `json:"governed"`
	Tables     []Summary `json:"tables"`
	Warnings   []string  `json:"warnings,omitempty"`
	// Config is the file's text.
	Config string `json:"config"`
}

// Summary counts what is proposed for a table.
type Summary struct {
	Name string `json:"name"`
	// Rows were profiled. Whole says that the table has no others.
	Rows       int64 `json:"rows_profiled"`
	Whole      bool  `json:"whole"`
	Restricted int   `json:"restricted_columns"`
	Ratios     int   `json:"ratios"`
	Checks     int   `json:"checks"`
	KPIs       int   `json:"kpis"`
	// Key holds the columns that identify a row.
	Key []string `json:"key,omitempty"`
	// Grain is that of the table's watch, or "commit" if it has no TimeColumn. It is empty if there is no watch.
	Grain      string `json:"grain,omitempty"`
	TimeColumn string `json:"time_column,omitempty"`
}

// Fill describes a finished draft in r.
func (d Draft) Fill(r *Result) {
	r.Config, r.Governed = d.Text(), append([]string{}, d.Patterns...)
	var vacant []string
	for _, t := range d.Tables {
		s := t.Summary
		s.Checks, s.KPIs, s.Key = len(t.checks), len(t.kpis), names(t.key)
		if w := t.watch; w.column != nil {
			s.Grain, s.TimeColumn = w.grain, w.column.Name
		} else if w.enabled {
			s.Grain = "commit"
		}
		if t.watch.offZone {
			r.Warnings = append(r.Warnings, fmt.Sprintf("%s is busy at midnight and quiet at another hour. Set `timezone` to where its rows happen, or a change of the clocks can hold good loads.", t.Name))
		}
		if role := t.releaser(); t.watch.enabled && !slices.Contains(d.roles, role) && !slices.Contains(vacant, role) {
			vacant = append(vacant, role)
		}
		for _, rule := range t.rules {
			if rule.restricted {
				s.Restricted++
			} else if rule.ratio != "" {
				s.Ratios++
			}
		}
		r.Tables, r.Governed = append(r.Tables, s), append(r.Governed, t.Name)
	}
	for _, role := range vacant {
		r.Warnings = append(r.Warnings, fmt.Sprintf("Nobody can release a held load yet. Make a key with `wapgate key generate NAME`, and list it under `people` with the role %s.", scalar(role)))
	}
	if secretText.MatchString(d.Head) {
		r.Warnings = append(r.Warnings, "The config seems to hold a secret. Put ${A_VARIABLE} in its place before you commit it.")
	}
}

// writeConfig puts r's config at its path in one step, so that a failure leaves an old one whole.
func writeConfig(r *Result) (err error) {
	defer func() {
		r.Written = err == nil
		if err != nil {
			err = fmt.Errorf("write %s: %w", r.Path, err)
		}
	}()
	path, mode := r.Path, fs.FileMode(0o644)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	} else if head, _ := withoutKeys(r.Config, "tables", "kpis"); secretText.MatchString(head) {
		mode = 0o600
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".wapgate-*.yaml")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // It is gone after the rename.
	_, err = file.WriteString(r.Config)
	if err = errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
