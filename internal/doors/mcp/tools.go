package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/refusal"
)

type tools struct{ engine *engine.Engine }

type branchList struct {
	Branches []engine.Branch `json:"branches"`
}

func (t tools) list(ctx context.Context, _ struct{}) (branchList, error) {
	branches, err := t.engine.Branches(ctx)
	return branchList{branches}, err
}

type createParams struct {
	BranchName     string   `json:"branch_name" jsonschema:"The new branch's name, such as agent/backfill-2026-01."`
	SourceSnapshot string   `json:"source_snapshot,omitempty" jsonschema:"Where it starts: a snapshot id as a string, a tag or a branch. The default is main."`
	Tables         []string `json:"tables,omitempty" jsonschema:"The only tables to create it on, such as sales.orders. If other tables have the branch, these join it. The default is every governed table."`
}

// exactSnapshots lets source_snapshot be null or a number, as agents often send it.
// It runs before the SDK, which would round a 64-bit id to a float.
func exactSnapshots(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		var args map[string]json.RawMessage
		if call, ok := req.(*sdk.CallToolRequest); ok && call.Params != nil && json.Unmarshal(call.Params.Arguments, &args) == nil {
			const key = "source_snapshot"
			text := string(args[key])
			if _, err := strconv.ParseInt(text, 10, 64); err == nil {
				args[key] = json.RawMessage(strconv.Quote(text))
			} else if text == "null" {
				delete(args, key)
			}
			if encoded, err := json.Marshal(args); err == nil && text != "" {
				call.Params.Arguments = encoded
			}
		}
		return next(ctx, method, req)
	}
}

func (t tools) create(ctx context.Context, p createParams) (engine.Branch, error) {
	return t.engine.CreateBranchOn(ctx, p.BranchName, p.Tables, engine.BranchOptions{From: p.SourceSnapshot})
}

type auditParams struct {
	BranchName string `json:"branch_name" jsonschema:"The branch to audit."`
}

func (t tools) audit(ctx context.Context, p auditParams) (*report.Report, error) {
	return t.engine.Audit(ctx, p.BranchName, engine.AuditOptions{})
}

type publishParams struct {
	BranchName string `json:"branch_name" jsonschema:"The branch to publish."`
	ApprovalID string `json:"approval_id" jsonschema:"The id of a person's approval of this branch as it is now."`
}

// publish makes a refusal an error, so that an agent can't take a report for a publish.
func (t tools) publish(ctx context.Context, p publishParams) (*report.Report, error) {
	r, err := t.engine.Publish(ctx, p.BranchName, engine.PublishOptions{Door: refusal.DoorMCP, RequireApproval: true, ApprovalID: p.ApprovalID})
	if err != nil || r.Verdict == report.Pass {
		return r, err
	}
	lines := []string{fmt.Sprintf("%s was not published: its verdict is %s", r.Branch, r.Verdict)}
	for _, g := range r.Gates {
		for _, f := range g.Findings {
			if status := f.Status(); status == report.Blocked || status == report.NeedsApproval {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s: %s %s", g.Name, f.Message, f.Next)))
			}
		}
	}
	return nil, errors.New(strings.Join(lines, "\n"))
}
