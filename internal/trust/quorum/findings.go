package quorum

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"math/big"
	"slices"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/signing"
)

// DefaultTolerance is how much a finding may grow on a newer main, in percent of itself.
const DefaultTolerance = "10"

// The rules of the findings that Count adds. No waiver clears them.
const (
	ruleRejected    = "approval_rejected"
	ruleUnreachable = "approval_unreachable"
	ruleNoAuthor    = "approval_no_author"
)

// ownID is the id of a finding that Count adds. No policy's finding can have it,
// even under the same rule's name.
func ownID(rule, subject string) string {
	return report.FindingID("quorum\x00" + rule + "\x00" + subject)
}

func ownFinding(rule, subject, message, next string) report.Finding {
	return report.Finding{ID: ownID(rule, subject), Kind: report.KindDeny, Rule: rule, Subject: subject, Message: message, Next: next}
}

// Added reports that counting signatures gave a finding, and no gate.
func Added(f *report.Finding) bool { return f.ID == ownID(f.Rule, f.Subject) }

// IsRejection reports that a finding stands for a person's rejection.
func IsRejection(f *report.Finding) bool { return Added(f) && f.Rule == ruleRejected }

// DropAnswered is for a report whose findings were answered by other means than
// signatures. A role that none of them waits for any more needs no people who could sign.
func DropAnswered(r *report.Report) {
	awaited := map[string]bool{}
	for _, f := range findings(r) {
		if f.Status() == report.NeedsApproval {
			awaited[f.Role] = true
		}
	}
	for i := range r.Gates {
		r.Gates[i].Findings = slices.DeleteFunc(r.Gates[i].Findings, func(f report.Finding) bool {
			return Added(&f) && f.Rule == ruleUnreachable && !awaited[f.Subject]
		})
	}
}

// findings yields what the gates found, without what counting added.
func findings(r *report.Report) iter.Seq2[*report.Gate, *report.Finding] {
	return func(yield func(*report.Gate, *report.Finding) bool) {
		for i := range r.Gates {
			gate := &r.Gates[i]
			for j := range gate.Findings {
				if f := &gate.Findings[j]; !Added(f) && !yield(gate, f) {
					return
				}
			}
		}
	}
}

// Findings returns a report's findings as a signature holds them. It holds the
// least that a rounded magnitude can be, so that rounding never widens a tolerance.
func Findings(r *report.Report) []signing.Finding {
	all := []signing.Finding{}
	for gate, f := range findings(r) {
		signed := standingOf(r, gate, f)
		if f.Withheld && f.Magnitude != nil {
			signed.Magnitude = new(format.Least(*f.Magnitude, nil))
		}
		all = append(all, signed)
	}
	return all
}

// WithID keeps the findings that have an id.
func WithID(all []signing.Finding, id string) []signing.Finding {
	return slices.DeleteFunc(all, func(f signing.Finding) bool { return f.ID != id })
}

// standing returns a report's findings, to be set against signed ones.
func standing(r *report.Report) (all []signing.Finding) {
	for gate, f := range findings(r) {
		all = append(all, standingOf(r, gate, f))
	}
	return all
}

func standingOf(r *report.Report, gate *report.Gate, f *report.Finding) signing.Finding {
	out := signing.Finding{ID: f.ID, Gate: gate.Name, Rule: f.Rule, Kind: string(f.Kind), Role: f.Role, Magnitude: f.Magnitude}
	// A warning holds nothing up, so its figures may move.
	if f.Magnitude == nil && f.Kind != report.KindWarn {
		wording := f.Message
		if f.Withheld {
			// Its numbers could change unseen, so it is the same only in the same audit.
			wording += r.Digest
		}
		sum := sha256.Sum256([]byte(wording))
		out.Wording = hex.EncodeToString(sum[:16])
	}
	return out
}

func same(a, b signing.Finding) bool {
	return a.ID == b.ID && a.Gate == b.Gate && a.Kind == b.Kind && a.Role == b.Role
}

// drift says how today's findings go beyond the signed ones, or "" if they don't.
// A policy may give many findings one id, so each signed one covers only one of today's.
func drift(signed, now []signing.Finding, tolerance string) string {
	bySize := func(a, b signing.Finding) int { return size(a.Magnitude).Cmp(size(b.Magnitude)) }
	unused := slices.SortedStableFunc(slices.Values(signed), bySize)
	for _, f := range slices.SortedStableFunc(slices.Values(now), bySize) {
		covers := func(s signing.Finding) bool {
			return same(s, f) && s.Wording == f.Wording && within(s.Magnitude, f.Magnitude, tolerance)
		}
		if i := slices.IndexFunc(unused, covers); i >= 0 {
			unused = slices.Delete(unused, i, i+1)
			continue
		}
		if i := slices.IndexFunc(unused, func(s signing.Finding) bool { return same(s, f) }); i >= 0 {
			if f.Magnitude == nil && unused[i].Magnitude == nil {
				return fmt.Sprintf("finding %s (%s/%s) says something else than when it was signed", f.ID, f.Gate, f.Rule)
			}
			return fmt.Sprintf("finding %s (%s/%s) was %s when it was signed and is now %s, past the tolerance of %s%% more",
				f.ID, f.Gate, f.Rule, shown(unused[i].Magnitude), shown(f.Magnitude), tolerance)
		}
		return fmt.Sprintf("finding %s (%s/%s) is new since it was signed", f.ID, f.Gate, f.Rule)
	}
	return ""
}

// within reports whether a magnitude is at most tolerance percent larger than
// the signed one. A rise that has become a fall is another finding altogether.
func within(signed, now *string, tolerance string) bool {
	if signed == nil || now == nil {
		return signed == now
	}
	was, is, extra := number(*signed), number(*now), number(tolerance)
	if was == nil || is == nil || extra == nil || was.Sign()*is.Sign() < 0 {
		return false
	}
	hundred := big.NewRat(100, 1)
	limit := was.Mul(was.Abs(was), extra.Add(extra, hundred))
	return is.Mul(is.Abs(is), hundred).Cmp(limit) <= 0
}

// number parses an exact decimal, or returns nil.
func number(text string) *big.Rat {
	n, _ := new(big.Rat).SetString(text)
	return n
}

func size(magnitude *string) *big.Rat {
	if magnitude != nil {
		if n := number(*magnitude); n != nil {
			return n.Abs(n)
		}
	}
	return new(big.Rat)
}

func shown(magnitude *string) string {
	switch {
	case magnitude == nil:
		return "unmeasured"
	case len(*magnitude) > 10 && number(*magnitude) != nil:
		return number(*magnitude).FloatString(4)
	}
	return *magnitude
}
