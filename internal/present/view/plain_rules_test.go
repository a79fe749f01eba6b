package view

import (
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/policies"
)

var (
	regoComment = regexp.MustCompile(`(?m)^\s*#.*`)
	// regoBreak is where a sentence is carried on in the next literal.
	regoBreak = regexp.MustCompile(`,",\s+"`)
	// regoLiteral has a group that is set if the literal is plainly a message.
	regoLiteral = regexp.MustCompile(`("message": |message := )?(?:sprintf\(\s*)?("(?:[^"\\]|\\.)*")`)
	// examples stand in for sprintf's arguments.
	examples = strings.NewReplacer("mask key %s", "mask key wgk1_0123456789abcdef", "lease %s", "lease 0123456789abcdef",
		"%%", "%", "%s", "x", "%d", "2", "%v", "2")
	// forTheTerminal matches a backtick, a command, a flag or an id.
	forTheTerminal = regexp.MustCompile("`" + `|wapgate [a-z]|\s--[a-z]|[0-9a-f]{12}`)
)

func shownOf(gate string, f report.Finding, arrange func(*report.Report) *Report) Finding {
	f.Kind = report.KindDeny
	return arrange(&report.Report{Gates: []report.Gate{{Name: gate, Findings: []report.Finding{f}}}}).Gates[0].Findings[0]
}

// Pages reword by pattern, so a new or reworded rule would otherwise reach them as the terminal has it.
func TestEverySentenceOfTheBuiltInGatesHasPlainWords(t *testing.T) {
	files, _ := fs.Glob(policies.Files(), "gates/*.rego")
	reworded := 0
	for _, file := range files {
		gate := strings.TrimSuffix(path.Base(file), ".rego")
		if strings.HasSuffix(gate, "_test") {
			continue
		}
		source, err := fs.ReadFile(policies.Files(), file)
		if err != nil {
			t.Fatal(err)
		}
		rego := regoBreak.ReplaceAllString(regoComment.ReplaceAllString(string(source), ""), ", ")
		for _, literal := range regoLiteral.FindAllStringSubmatch(rego, -1) {
			format, err := strconv.Unquote(literal[2])
			if err != nil {
				t.Fatalf("%s: %s: %v", file, literal[2], err)
			}
			text := examples.Replace(format)
			if !forTheTerminal.MatchString(text) {
				continue
			}
			reworded++
			shown := shownOf(gate, report.Finding{Message: text, Next: text}, func(r *report.Report) *Report { return Of(r, Full) })
			plain := shown.PlainMessage.String()
			if isAdvice := literal[1] == "" && strings.Contains(text, "`"); isAdvice {
				plain = shown.PlainStep.String()
			}
			if plain == "" || forTheTerminal.MatchString(plain) {
				t.Errorf("%s: a page would show %q as %q; add its wording to plain.go", file, format, plain)
			}
		}
	}
	if reworded < 20 {
		t.Errorf("only %d of the gates' sentences were found", reworded)
	}
}

func TestABlocksFindingsAreInThePast(t *testing.T) {
	for _, tc := range []struct{ gate, message, want string }{
		{"hitl", "The branch deletes 2 rows of a.b and changes 1 row.", "The branch deleted 2 rows of a.b and changed 1 row."},
		{"abac", "a.b.c mixes tokens under 2 mask keys, so one person may count as two.", "a.b.c mixed tokens under 2 mask keys, so one person may count as two."},
		{"abac", "a.b.c still holds tokens under a retired mask key.", "a.b.c still held tokens under a retired mask key."},
		{"abac", "a.b.c gets tokens made under the mask key that block 3 retired.", "a.b.c got tokens made under the mask key that block 3 retired."},
		{"abac", "The rollback brings tokens under a retired mask key back into a.b.c.", "The rollback brought tokens under a retired mask key back into a.b.c."},
		{"quarantine", "Too many rows of a.b are set aside: 9 of the 10 that the branch brought.", "Too many rows of a.b were set aside: 9 of the 10 that the branch brought."},
		{"mine", "a.b.c mixes tokens badly.", "a.b.c mixes tokens badly."},
	} {
		if got := shownOf(tc.gate, report.Finding{Message: tc.message}, Past).PlainMessage.String(); got != tc.want {
			t.Errorf("got  %s\nwant %s", got, tc.want)
		}
	}
}
