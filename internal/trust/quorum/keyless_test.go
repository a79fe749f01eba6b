package quorum_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/quorumtest"
	"github.com/wapgate/wapgate/internal/test/signingtest"
	"github.com/wapgate/wapgate/internal/trust/quorum"
	"github.com/wapgate/wapgate/signing"
)

func TestKeylessApprovals(t *testing.T) {
	const issuer = "https://login.example.com"
	authority, now := quorumtest.NewAuthority(t), time.Now()
	roster := must(quorum.NewRoster(t.Context(), &config.Config{TrustedRoot: authority.TrustedRoot, People: map[string]config.Person{
		"cfo": {Identity: "cfo@example.com", Issuer: issuer, Roles: []string{"executive"}},
		"coo": {Identity: "coo@example.com", Issuer: issuer, Roles: []string{"executive"}},
	}}))
	statement := must(signing.NewStatement(approval(audit(move("9")), now)))
	other := must(signing.NewStatement(approval(audit(move("9")), now.Add(time.Second))))
	encode := func(data []byte) []byte { return base64.StdEncoding.AppendEncode(nil, data) }
	coo := authority.Attest("coo@example.com", issuer, statement)
	var unlogged map[string]any
	if err := json.Unmarshal(coo, &unlogged); err != nil {
		t.Fatal(err)
	}
	delete(unlogged["verificationMaterial"].(map[string]any), "tlogEntries")

	for name, c := range map[string]struct {
		second []byte
		why    string
	}{
		"two identities sign one statement":  {coo, ""},
		"one identity with two certificates": {authority.Attest("cfo@example.com", issuer, other), "counts once"},
		"an unknown identity":                {authority.Attest("intern@example.com", issuer, statement), "unknown identity"},
		"another issuer":                     {authority.Attest("coo@example.com", "https://other.example.com", statement), "unknown identity"},
		"another authority":                  {quorumtest.NewAuthority(t).Attest("coo@example.com", issuer, statement), "not vouched for"},
		"an altered statement":               {bytes.Replace(coo, encode(statement), encode(other), 1), "altered"},
		"not in the transparency log":        {must(json.Marshal(unlogged)), "not vouched for"},
	} {
		t.Run(name, func(t *testing.T) {
			b := &board{T: t, Rules: quorum.Rules{Roster: roster, Now: now}}
			for _, data := range [][]byte{authority.Attest("cfo@example.com", issuer, statement), c.second} {
				b.records = append(b.records, roster.Identify(must(signing.ParseBundle(data))))
			}
			verdict := report.NeedsApproval
			if c.why == "" {
				verdict = report.Pass
			}
			b.want(audit(move("9")), verdict, c.why)
		})
	}
}

func TestAnAddressIsOnePersonInAnyCase(t *testing.T) {
	const issuer = "https://login.example.com"
	authority, now, key := quorumtest.NewAuthority(t), time.Now(), must(signingtest.NewSigner())
	executive := []string{"executive"}
	cfg := &config.Config{TrustedRoot: authority.TrustedRoot, People: map[string]config.Person{
		"cfo":       {Identity: "cfo@example.com", Issuer: issuer, Roles: executive},
		"treasurer": {Identity: "CFO@example.com", Issuer: issuer, Roles: executive},
		"coo":       {PublicKey: key.Public().PEM(), Roles: executive},
	}}
	cfg.Server.OIDC = &config.OIDC{Names: map[string]string{"coo": "operations@example.com", "planner": "Cfo@example.com"}}
	b := &board{T: t, keys: map[string]*signing.Signer{"coo": key}, Rules: quorum.Rules{Roster: must(quorum.NewRoster(t.Context(), cfg)), Now: now}}
	for n, spelling := range []string{"CFO@example.com", "cfo@EXAMPLE.com"} {
		statement := must(signing.NewStatement(approval(audit(move("9")), now.Add(-time.Duration(n)*time.Second))))
		bundle := must(signing.ParseBundle(authority.Attest(spelling, issuer, statement)))
		b.records = append(b.records, b.Roster.Identify(bundle))
		// A block keeps the config's spelling.
		if err := b.Roster.VerifyFormer(bundle, nil, "cfo@example.com", issuer); err != nil {
			t.Error(err)
		}
	}
	b.want(audit(move("9")), report.NeedsApproval, "counts once")
	b.approve("coo", audit(move("9")))
	b.want(audit(move("9")), report.Pass)
	for _, author := range []string{"Operations@Example.com", "cFo@example.com", "planner"} {
		r := audit(move("9"))
		r.Authors = []string{author}
		b.want(r, report.NeedsApproval, author+", an author of the branch")
	}
}
