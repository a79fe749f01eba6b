package engine

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/policy"
	"github.com/wapgate/wapgate/internal/trust/quorum"
)

// setDigests names the audit and the change. Both leave out who acts, leases,
// the clock, flags and places, so that every machine arrives at the same ones.
func (e *Engine) setDigests(a *audit, policies string) (err error) {
	var audited []any
	for _, t := range a.change.Tables {
		if a.restsOn(t) {
			audited = append(audited, []any{t.Name, t.UUID, lake.IDOf(t.Base.Snapshot), lake.IDOf(t.Head.Snapshot), t.NameMapping, t.Base.Schema.Fields(), t.Head.Schema.Fields()})
		}
	}
	a.rules = e.rulesOf(a.change, policies)
	parts := append([]any{"change", a.rules, changedData(a.change)}, stagedData(a.change)...)
	if a.report.ChangeDigest, err = digestOf(parts...); err != nil {
		return err
	}
	a.report.Digest, err = digestOf("audit", a.rules, audited, a.input.Measured())
	return err
}

// restsOn reports whether the verdict rests on a table. A commit to any other voids nothing.
func (a *audit) restsOn(t *lake.TableChange) bool { return t.Changed() || a.read[t.Name] }

func (e *Engine) rulesOf(change *lake.Change, policies string) []string {
	return []string{change.Branch, e.cfg.Digest(), policies}
}

// changedData is what a branch does to its tables, on whatever main. Rejections
// are known by its digest after an upgrade, so its encoding must not change.
func changedData(change *lake.Change) (data []any) {
	for _, t := range changed(change) {
		data = append(data, []any{t.Name, t.UUID, lake.Keys(t.Added), lake.Keys(t.Removed), t.Base.Schema.Fields(), t.Head.Schema.Fields()})
	}
	return data
}

// stagedData is what a branch stages. Partitioning, sort order and properties show in no file and no schema.
func stagedData(change *lake.Change) (data []any) {
	for _, t := range change.Tables {
		if stagings := t.Stagings(); len(stagings) > 0 {
			data = append(data, []any{t.Name, stagings})
		}
	}
	return data
}

// commitsDigest names what a branch's own commits do, whatever columns others give
// its tables. It is empty for a branch that has no commit.
func commitsDigest(change *lake.Change, rules []string) (string, error) {
	var files []any
	for _, t := range change.Tables {
		if len(t.Commits) > 0 {
			files = append(files, []any{t.Name, t.UUID, lake.Keys(t.Added), lake.Keys(t.Removed)})
		}
	}
	if len(files) == 0 {
		return "", nil
	}
	return digestOf("commits", rules, files, stagedData(change))
}

// acrossVersions identifies an audit's change to signatures whose change digest is another.
func (e *Engine) acrossVersions(a *audit) (c quorum.Change, err error) {
	gates, err := e.policies()
	if err != nil {
		return c, err
	}
	firstGates, err := gates.FirstReleaseDigest()
	if err != nil {
		return c, err
	}
	data := changedData(a.change)
	if c.FirstReleaseDigest, err = digestOf("change", e.rulesOf(a.change, firstGates), data); err != nil {
		return c, err
	}
	if c.DataDigest, err = digestOf("data", a.change.Branch, data); err != nil {
		return c, err
	}
	if c.CommitsDigest, err = commitsDigest(a.change, a.rules); err != nil {
		return c, err
	}
	for _, t := range a.change.Tables {
		if written := t.Written(); written.After(c.Written) {
			c.Written = written
		}
		if moved := t.MainMoved(); a.restsOn(t) && moved.After(c.MainWritten) {
			c.MainWritten = moved
		}
	}
	c.Auditor, err = auditor()
	return c, err
}

// auditor identifies this wapgate: its built-in gates, and its version if the build has one.
var auditor = sync.OnceValues(func() (string, error) {
	gates, err := policy.BuiltInDigest()
	if err != nil {
		return "", err
	}
	var version string
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == "github.com/wapgate/wapgate" {
				version = module.Version
			}
		}
	}
	return digestOf("auditor", gates, version)
})

func digestOf(parts ...any) (string, error) {
	h := sha256.New()
	if err := json.NewEncoder(h).Encode(parts); err != nil {
		return "", fmt.Errorf("make the digest: %w", err)
	}
	return fmt.Sprintf("sha256:%x", h.Sum(nil)), nil
}
