package view

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/wapgate/wapgate/internal/policy/facts"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/quorum"
)

// A report's own words are for the terminal, and signatures and digests cover them and the gates that write
// them. So pages reword what wapgate wrote as they show it. What a user's policy wrote stays as it is.

// Text is a sentence, some spans of which are code.
type Text []Span

// Span is a piece of a Text.
type Span struct {
	Text string
	Code bool
}

// Marked reads a sentence that has its code between backticks. If they don't pair up, they are only characters.
func Marked(marked string) (text Text) {
	parts := strings.Split(marked, "`")
	if len(parts)%2 == 0 || strings.Contains(marked, "``") {
		return Text{{Text: marked}}
	}
	for i, part := range parts {
		if part != "" {
			text = append(text, Span{Text: part, Code: i%2 == 1})
		}
	}
	return text
}

func (t Text) String() string {
	var all strings.Builder
	for _, span := range t {
		all.WriteString(span.Text)
	}
	return all.String()
}

// rewording replaces each pattern, in order, by the text after it.
func rewording(pairs ...string) func(string) string {
	patterns := sync.OnceValue(func() (all []*regexp.Regexp) {
		for pair := range slices.Chunk(pairs, 2) {
			all = append(all, regexp.MustCompile(pair[0]))
		}
		return all
	})
	return func(text string) string {
		for i, pattern := range patterns() {
			text = pattern.ReplaceAllString(text, pairs[2*i+1])
		}
		return text
	}
}

var plainTitles = map[string]string{
	"blast_radius": "KPI limits", "ratio": "Ratio arithmetic", "schema": "Column changes", "expectations": "Data checks",
	"quarantine": "Limit on bad rows",
}

// PlainTitle names a gate for a reader who hasn't seen the config.
func (g Gate) PlainTitle() string { return cmp.Or(plainTitles[g.Name], g.Title, g.Name) }

// IsRejection reports that the finding stands for a person's rejection.
func (f Finding) IsRejection() bool { return quorum.IsRejection(&f.Finding) }

// wroteItself tells wapgate's findings from those of a user's policy, which may add to a built-in gate.
func wroteItself(gate string, f report.Finding) bool {
	if quorum.Added(&f) {
		return true
	}
	return slices.Contains(facts.GateNames(), gate) && (f.Place == nil || !strings.HasSuffix(f.Place.File, ".rego"))
}

// commandAdvice matches a later clause or sentence that names a command.
const commandAdvice = `[;.] (?:[^.;]|\.\S)*` + "`wapgate [^`]*`" + `(?:[^.]|\.\S)*`

var plainAdvice = rewording(
	"^See `wapgate diff`\\. ", "",
	"^Fix the rows or, if the move is real, have .* run `wapgate approve`\\.$", "If the move is real, it needs approving. If not, the rows need fixing.",
	"^Fix the load or, if it is right, have .* run `wapgate approve`\\.$", "If the load is right, it needs approving. If not, it needs fixing.",
	"have the owner, `(.*)`, run `wapgate approve`", "the table's owner, $1, can approve it",
	"^If that is meant, have `([^`]*)` run `wapgate approve`", "If that is meant, $1 can approve it",
	"have `security` run `wapgate approve`", "have security approve its removal",
	"have `security` sign with `wapgate approve`", "have security approve it",
	"^Write tokens on a new branch .*", "The values have to be masked, on a new branch. Or security can allow them for a time, with a lease.",
	"^Create the branch with `wapgate branch create .*", "Have the branch written again, by a job that names its author.",
	"under `people`", "to the config",
	commandAdvice, "",
)

var plainMessage = rewording(
	`under the lease \S+\.$`, "under a lease.",
	`The lease [0-9a-f]+ `, "There is a lease, but it ",
	`the mask key wgk1_[0-9a-f]+, which is not that of its other tokens`, "another mask key than its other tokens",
	`the mask key wgk1_[0-9a-f]+, which`, "a mask key that",
	`([^.])$`, "$1.",
	"signed by `security`", "signed by security",
	`^the approval can never be met: it needs (\d+) of the role (.*), and the config has (\d+) .*`, "Too few people have the role $2: it takes $1, and the config has $3.",
	`^a commit of the branch has no known author, .*`, "Part of this change has no known author, so wapgate can't check that nobody approves their own work.",
	`is tagged (\S+), and the branch's commits write (\d+) plain cell(s?) to it`, "is restricted ($1), and the branch writes $2 unmasked value$3 to it",
	`writes (\d+) plain cell(s?) to`, "writes $1 unmasked value$2 to",
	`^(\w+\(.*\) fails )`, "The check $1",
	` of the (\d+) rows judged in `, " of the $1 rows checked in ",
	` fails on 1 of the 1 rows `, " fails on the one row ",
)

// plainWords fills in the wording that pages and summaries give a finding.
func (v *Report) plainWords(gate string, f *Finding) {
	if !wroteItself(gate, f.Finding) {
		f.PlainMessage, f.PlainStep = Marked(f.Message), Marked(f.NextStep)
		return
	}
	message := f.Message
	if !f.IsRejection() { // That ends in a person's own words.
		message = plainMessage(message)
	}
	if f.SampleOf == report.Deleted {
		message = strings.Replace(message, "The branch deletes or changes ", "The branch deletes ", 1)
	}
	at := slices.IndexFunc(v.KPIs, func(k KPI) bool { return k.Key == f.KPI })
	if rest, named := strings.CutPrefix(message, f.KPI+" "); named && at >= 0 {
		message = v.KPIs[at].Name + " " + plainSegment(rest)
	}
	// A backtick that is left in the message comes from a name or a cell.
	f.PlainMessage, f.PlainStep = Text{{Text: message}}, Marked(plainAdvice(f.NextStep))
}

var segmentInJSON = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^by (.+?) = ("(?:[^"\\]|\\.)*"|null)`) })

// plainSegment rewrites the opening of `by team = "R\u0026D" moves` as `for team “R&D”`.
func plainSegment(text string) string {
	match := segmentInJSON().FindStringSubmatch(text)
	var value *string
	if match == nil || json.Unmarshal([]byte(match[2]), &value) != nil {
		return text
	}
	rest := text[len(match[0]):]
	if value == nil {
		return "with no " + match[1] + rest
	}
	return "for " + match[1] + " “" + *value + "”" + rest
}
