package server

import (
	"context"
	"encoding/json"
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
	return s.heavy.do(r.Context(), func(ctx context.Context) reply {
		found, err := auditWithReceipt(ctx, s.engine.As(c.name), body.Branch)
		return outcome(ctx, http.StatusOK, found, err)
	})
}

type receiptReply struct {
	Report  *engine.Report           `json:"report"`
	Receipt string                   `json:"receipt"`
	Choices map[string]quorum.Choice `json:"choices"`
}

func auditWithReceipt(ctx context.Context, e *engine.Engine, branch string) (found receiptReply, err error) {
	if found.Report, err = e.Audit(ctx, branch, engine.AuditOptions{}); err != nil {
		return found, err
	}
	if found.Receipt, err = e.Receipt(ctx, found.Report); err != nil {
		return found, err
	}
	found.Choices, err = inside.Of(e).Choices(ctx, found.Report)
	return found, err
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
	return s.heavy.do(r.Context(), func(ctx context.Context) reply {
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
	return s.heavy.do(r.Context(), func(ctx context.Context) reply {
		var signed *engine.Signed
		var err error
		e := s.engine.As(c.name)
		if body.Bundle != nil {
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
