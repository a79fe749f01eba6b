package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"unicode/utf8"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/trust/quorum"
)

type receiptRequest struct {
	Branch string `json:"branch"`
}

func (a receiptRequest) check() *problem { return checkBranch(a.Branch) }

// receipt gives a program what the review page has for signing: an audit, its receipt, and each person's choice.
func (s *generation) receipt(r *http.Request, c caller, body receiptRequest) reply {
	return s.heavy.do(r.Context(), c.name, func(ctx context.Context) reply {
		var shown struct {
			Report  *engine.Report           `json:"report"`
			Receipt string                   `json:"receipt"`
			Choices map[string]quorum.Choice `json:"choices"`
		}
		var err error
		e := s.engine.As(c.name)
		if shown.Report, err = e.Audit(ctx, body.Branch, engine.AuditOptions{}); err == nil {
			shown.Receipt, err = e.Receipt(ctx, shown.Report)
		}
		if err == nil {
			shown.Choices, err = inside.Of(e).Choices(ctx, shown.Report)
		}
		return outcome(ctx, http.StatusOK, shown, err)
	})
}

// changeCode is the code of an engine.ErrAuditChanged. Only a receipt tells what has changed.
func changeCode(err error) string {
	switch {
	case errors.Is(err, quorum.ErrEdited):
		return "change_edited"
	case errors.Is(err, quorum.ErrOutgrown):
		return "finding_grew"
	case errors.Is(err, quorum.ErrMainMoved):
		return "main_moved"
	}
	return "branch_moved"
}

type prepareRequest struct {
	Branch      string `json:"branch"`
	Digest      string `json:"digest"`
	Receipt     string `json:"receipt"`
	Reject      bool   `json:"reject"`
	Reason      string `json:"reason"`
	AllowRebase bool   `json:"allow_rebase"`
}

func (a prepareRequest) check() *problem {
	if p := checkBranch(a.Branch); p != nil {
		return p
	}
	if utf8.RuneCountInString(a.Reason) > 1000 {
		return badRequest("reason is over the limit of 1000 characters")
	}
	return checkDigest(a.Digest)
}

// prepareApproval needs the digest that the signer saw, so that nobody signs what they didn't.
func (s *generation) prepareApproval(r *http.Request, c caller, body prepareRequest) reply {
	return s.heavy.do(r.Context(), c.name, func(ctx context.Context) reply {
		statement, _, err := s.engine.As(c.name).PrepareApproval(ctx, body.Branch, engine.ApproveOptions{
			Digest: body.Digest, Receipt: body.Receipt, Reject: body.Reject, Reason: body.Reason, AllowRebase: body.AllowRebase,
		})
		return outcome(ctx, http.StatusOK, map[string][]byte{"statement": statement}, err)
	})
}

type approveRequest struct {
	Branch    string          `json:"branch"`
	Statement []byte          `json:"statement"`
	Signature []byte          `json:"signature"`
	Bundle    json.RawMessage `json:"bundle"`
}

func (a approveRequest) check() *problem {
	if bundled := a.Bundle != nil; bundled == (len(a.Statement) > 0) || bundled == (len(a.Signature) > 0) {
		return badRequest("give a statement and its signature, both in base64, or else a bundle")
	}
	return checkBranch(a.Branch)
}

func (s *generation) approve(r *http.Request, c caller, body approveRequest) reply {
	return s.heavy.do(r.Context(), c.name, func(ctx context.Context) reply {
		var signed *engine.Signed
		var err error
		if e := s.engine.As(c.name); body.Bundle != nil {
			signed, err = e.SubmitBundle(ctx, body.Branch, body.Bundle)
		} else {
			signed, err = e.SubmitSignature(ctx, body.Branch, body.Statement, body.Signature)
		}
		if err == nil {
			s.log.Info("signature", "actor", c.name, "branch", body.Branch, "signer", signed.Signer, "id", signed.ID)
		}
		return outcome(ctx, http.StatusCreated, signed, err)
	})
}
