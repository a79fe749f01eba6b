package guard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/config/rulebook"
	"github.com/wapgate/wapgate/internal/guard/rest"
	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust/quorum"
)

// ErrUnknown marks an error after which a submission may have landed.
var ErrUnknown = errors.New("the commit's outcome is unknown")

// Submission is an engine's request for the gates to judge.
type Submission struct {
	Actor string
	// Tables are those that the request would change.
	Tables []string
	// Resolve gives the change that the request would make now.
	Resolve func(context.Context) (*lake.Change, error)
	// Rehearsal asks for the verdict only.
	Rehearsal bool
	// Roles are those for which the actor's login stands in for one signature. A
	// change that cannot wait on a branch has no other way to be approved.
	Roles []string
}

// submit has the gates judge a request, and returns nil if they pass it.
func (c call) submit(ctx context.Context, tables []string, s Submission) error {
	s.Actor, s.Tables = c.actor, tables
	r, err := c.Gate(ctx, s)
	switch {
	case errors.Is(err, ErrUnknown):
		return rest.StateUnknown("wapgate: %s", option.WithFlags(err))
	case lake.IsConflict(err), errors.Is(err, table.ErrCommitFailed):
		return &rest.Error{Message: "wapgate: " + option.WithFlags(err), Type: "CommitFailedException", Code: http.StatusConflict}
	case err != nil:
		return rest.BadRequest("wapgate could not audit the change to %s, so nothing changed: %s", strings.Join(tables, ", "), option.WithFlags(err))
	case r.Verdict != report.Pass:
		return rest.Forbidden("%s", refusal(tables, r))
	}
	return nil
}

// AnswerByLogin counts a proven login as the signature of each finding that needs
// just one, of one of the submission's roles. The sealed report says so. It answers no
// finding of a changed definition: a writer knows their own rows, but hasn't seen the config.
func (s Submission) AnswerByLogin(r *report.Report) {
	for _, gate := range r.Gates {
		for i := range gate.Findings {
			f := &gate.Findings[i]
			ofDefinition := slices.ContainsFunc(r.DefinitionChanges, func(c report.DefinitionChange) bool { return gate.Name == rulebook.Gate || f.Message == c.Text })
			if f.Status() == report.NeedsApproval && f.Count <= 1 && slices.Contains(s.Roles, f.Role) && !ofDefinition {
				f.SignedBy = []string{s.Actor}
				r.Notes = append(r.Notes, fmt.Sprintf("finding %s was answered by %s's login to the guarded catalog, not by a signature", f.ID, s.Actor))
			}
		}
	}
	quorum.DropAnswered(r)
	report.Decide(r)
}

// maxFindings keeps a refusal readable in an engine's log.
const maxFindings = 10

// refusal spells the findings that stopped a commit, for the engine's own error.
func refusal(tables []string, r *report.Report) string {
	var lines []string
	for _, status := range []report.Status{report.Blocked, report.NeedsApproval} {
		for _, gate := range r.Gates {
			for _, f := range gate.Findings {
				if f.Status() == status {
					lines = append(lines, findingLine(gate.Name, f))
				}
			}
		}
	}
	if more := len(lines) - maxFindings; more > 0 {
		lines = append(lines[:maxFindings], fmt.Sprintf("- and %d more", more))
	}
	verdict, next := "blocked", "To see the whole audit, write to a branch and run `wapgate eval BRANCH`."
	if r.Verdict == report.NeedsApproval {
		verdict, next = "needs approval", "Write it to a branch instead, have that signed with `wapgate approve BRANCH`, and run `wapgate publish BRANCH`."
	}
	return fmt.Sprintf("wapgate refused the change to %s (%s); main is unchanged.\n%s\n%s",
		strings.Join(tables, ", "), verdict, strings.Join(lines, "\n"), next)
}

func findingLine(gate string, f report.Finding) string {
	line := fmt.Sprintf("- %s/%s: %s", gate, f.Rule, f.Message)
	if f.Kind == report.KindApprove {
		return fmt.Sprintf("%s (needs %d of the role %s)", line, max(f.Count, 1), f.Role)
	}
	if f.Next != "" {
		line += " Next: " + f.Next
	}
	return line
}
