// Package rulebook lists what a config defines, limits and gates, in a form that a
// block can keep for good, and says how two such lists differ.
package rulebook

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/report"
)

// Version is the version of a book's format, and of how its digests are made.
const Version = 1

// Book holds the rules of one config.
type Book struct {
	Version int `json:"version"`
	// Governs lists the config's tables and namespaces.
	Governs []string `json:"governs"`
	Rules   []Rule   `json:"rules"`
}

// Rule is a KPI's definition, that a table is governed, or one setting.
// Kind, Subject and Setting are those of a [report.DefinitionChange].
type Rule struct {
	Kind    string `json:"kind"`
	Subject string `json:"subject,omitempty"`
	Setting string `json:"setting,omitempty"`
	// Table is the table or namespace for which a gate is tuned, if it isn't for all.
	Table string `json:"table,omitempty"`
	// Value is for reading, and leaves out whatever could be a cell or a secret. Digest is of all that the rule means.
	Value  string `json:"value,omitempty"`
	Digest string `json:"digest"`
	// Reads are a KPI's tables, or those that an expectation references. Inputs are the KPIs that a derived one names.
	Reads  []string `json:"reads,omitempty"`
	Inputs []string `json:"inputs,omitempty"`
	// Approvers is the value of the setting `definitions.approvers`.
	Approvers *Approvers `json:"approvers,omitempty"`

	// hides reports that Digest covers something that no Value shows.
	hides bool
}

// Approvers says who signs a change of the rules.
type Approvers struct {
	Role  string `json:"role"`
	Count int    `json:"count"`
}

// key identifies a rule in a book.
type key struct{ kind, subject, table, setting string }

func (r Rule) key() key { return key{r.Kind, r.Subject, r.Table, r.Setting} }

func (r Rule) ofKPI() bool { return r.Kind == report.OfKPI || r.Kind == report.OfLimit }

// governs reports the rule that stands for an entry of [Book.Governs].
func (r Rule) governs() bool { return r.Kind == report.OfTable && r.Setting == "" }

// with gives a rule the value that is shown, and the digest of the exact one.
func (r Rule) with(shown, exact string) Rule {
	r.Value, r.Digest = shown, fmt.Sprintf("%.16x", sha256.Sum256([]byte(exact)))
	r.hides = r.hides || shown == "" || strings.Contains(shown, hidden)
	return r
}

func inOrder(a, b Rule) int {
	kinds := []string{report.OfKPI, report.OfLimit, report.OfTable, report.OfGate, report.OfConfig}
	return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind),
		cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Table, b.Table), cmp.Compare(a.Setting, b.Setting))
}

func (b Book) index() map[key]Rule {
	rules := make(map[key]Rule, len(b.Rules))
	for _, r := range b.Rules {
		rules[r.key()] = r
	}
	return rules
}

// Hides reports that the book needs a salt before it is sealed.
func (b Book) Hides() bool { return slices.ContainsFunc(b.Rules, func(r Rule) bool { return r.hides }) }

// Salted returns the book as it is sealed. Beside `id <> …`, a plain digest would give
// the number to whoever tries them all. This one does only while the salt is kept.
func (b Book) Salted(salt []byte) Book {
	b.Rules = slices.Clone(b.Rules)
	for i, r := range b.Rules {
		if r.hides {
			mac := hmac.New(sha256.New, salt)
			mac.Write([]byte(r.Digest))
			b.Rules[i].Digest, b.Rules[i].hides = fmt.Sprintf("%.16x", mac.Sum(nil)), false
		}
	}
	return b
}

// Digest identifies what the book means. The spelling of its values doesn't bear on it.
func (b Book) Digest() string {
	meaning := []any{b.Version, b.Governs}
	for _, r := range b.Rules {
		meaning = append(meaning, r.Kind, r.Subject, r.Table, r.Setting, r.Digest, strings.Join(r.Reads, " "))
	}
	text, _ := json.Marshal(meaning) // Text can't fail.
	return fmt.Sprintf("sha256:%x", sha256.Sum256(text))
}

// Covers reports whether the book's config governed a table, or a namespace.
func (b Book) Covers(table string) bool {
	return slices.ContainsFunc(b.Governs, func(key string) bool { return config.Covers(key, table) })
}

// Approvers returns who signs a change of the rules, or nil if nobody needs to.
func (b Book) Approvers() *Approvers {
	for _, r := range b.Rules {
		if r.Approvers != nil {
			return r.Approvers
		}
	}
	return nil
}
