package view

import (
	"strings"

	"github.com/wapgate/wapgate/internal/report"
)

// plainCause rewords why a signature doesn't count.
var plainCause = rewording(
	`void: `, "",
	`it is stale, since (it was signed without \S+ and )?`, "",
	`the branch's data, its tables, the config or the policies have changed after it was signed`, "the branch or its rules have changed since it was signed",
	`main has moved$`, "main has moved since it was signed",
	`finding \S+ \([^)]*\) was \S+ when it was signed and is now \S+, past the tolerance of (\S+) more`, "a finding has changed by more than the signature allows",
	`finding \S+ \([^)]*\)`, "a finding",
	`it was spent when block`, "it was used up when block",
	`expired at (\S+)T(\d\d:\d\d):\d\dZ`, "it expired on $1 at $2 UTC",
	"signed by an unknown key: nobody under `people` has it", "its key belongs to nobody in the config",
	"nobody under `people`", "nobody in the config",
	`(altered, or not vouched for by the trusted root): .*`, "it was $1",
	`^altered after`, "it was altered after",
	"finding \\S+ needs an approval, which can't be waived: .*", "the finding needs an approval, which can't be waived",
	"(gate can't be waived): .*", "$1",
	`finding [0-9a-f]{12}(-\d+)?`, "the finding",
)

// WhyVoid says why a signature doesn't count.
func WhyVoid(a report.Approval) Text { return Marked(sentence(plainCause(a.Why))) }

var plainRemark = rewording(
	`^self-approval is unchecked: .*`, "Part of this change has no known author, so wapgate can't check that nobody approves their own work.",
	`^the role (.*) has too few people who can sign, .*`, "The role $1 has too few people who can sign: each needs a key, and can't be an author of the branch. Whoever keeps the config can add one.",
	`^waiver \S+ of finding \S+ doesn't count`, "A waiver doesn't count",
	`unmasked under the lease .*`, "unmasked under a lease.",
	`^finding \S+ was answered`, "A finding was answered",
	"Add it under `tables`\\.", "Whoever keeps the config can add it.",
	" that `wapgate doctor` names", "",
	"for the next command, `wapgate serve` or `wapgate notify send`", "and is tried again",
	"mend the channel, then run `wapgate notify send`", "it is held until the channel is mended",
	`^a card for (.*?) was not sent: .*; `, "A message to $1 was not sent; ",
	`^Main had moved, so the branch was rebased on it`, "Main had moved, so the change was applied on top of it",
	`^Main has moved since the branch left it\. .*`, "Main has changed since this branch began. The figures show the branch's own change, on top of today's main.",
	`with --erasure`, "as an erasure",
	`sha256:[0-9a-f]+`, "…",
	commandAdvice, "",
)

// Remark rewords one of a report's warnings or notes.
func Remark(text string) Text {
	if strings.HasPrefix(text, "waiver ") {
		lead, cause, _ := strings.Cut(text, ": ")
		return Marked(sentence(plainRemark(lead) + ": " + plainCause(cause)))
	}
	return Marked(sentence(withoutJSON(plainRemark(text))))
}

// withoutJSON cuts off another program's reply that an error quotes.
var withoutJSON = rewording(`(?s):?\s*[{\[]\s*[{"].*`, "")

// sentence ends a phrase with a full stop. It gives a capital only to openings that can't be a name.
func sentence(phrase string) string {
	if phrase == "" {
		return ""
	}
	opening, _, _ := strings.Cut(phrase, " ")
	switch opening {
	case "a", "an", "another", "block", "it", "its", "main", "no", "nothing", "signed", "that", "the", "there", "this", "withdrawn":
		phrase = strings.ToUpper(phrase[:1]) + phrase[1:]
	}
	return strings.TrimSuffix(phrase, ".") + "."
}
