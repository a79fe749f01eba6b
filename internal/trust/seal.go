package trust

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/internal/trust/quorum"
	"github.com/wapgate/wapgate/signing"
)

// Draft returns the block that would record publishing the changed tables of an audit.
func (c Clerk) Draft(ctx context.Context, changed []*lake.TableChange, r *report.Report) (ledger.Block, error) {
	block := ledger.Block{
		Kind: ledger.Publish, Time: c.Now(), Actor: c.Actor, Authors: r.Authors,
		Branch: r.Branch, Digest: r.Digest, ChangeDigest: r.ChangeDigest, KPIs: map[string]string{},
	}
	for _, tc := range changed {
		sealed, err := c.sealTable(tc.Name, tc.Table.Metadata(), tc.NextSchema())
		if err != nil {
			return block, err
		}
		sealed.Before, sealed.After = lake.IDOf(tc.Base.Snapshot), lake.IDOf(tc.Head.Snapshot)
		block.Tables = append(block.Tables, sealed)
	}
	for _, kpi := range r.KPIs {
		if kpi.DeltaPct != nil && slices.ContainsFunc(kpi.Tables, func(name string) bool { return block.Table(name) != nil }) {
			block.KPIs[kpi.Name] = *kpi.DeltaPct
		}
	}

	var used []string
	for _, approval := range r.Approvals {
		if approval.Counts && !approval.Rejected {
			used = append(used, approval.ID)
		}
	}
	for _, gate := range r.Gates {
		for _, finding := range gate.Findings {
			if finding.Waiver != nil {
				used = append(used, finding.Waiver.ID)
			}
		}
	}
	approvals, err := c.signaturesOf(ctx, approvalsFolder(r.Branch), used, r.ChangeDigest)
	if err != nil {
		return block, err
	}
	leases, err := c.signaturesOf(ctx, leasesFolder, r.Leases, r.ChangeDigest)
	block.Signatures = slices.Concat(approvals, leases)
	return block, err
}

// Unmoved returns the entry of a table that a block covers and doesn't change. No
// gate has judged its schema, so it repeats the one that was last sealed, if any was.
func (c Clerk) Unmoved(ctx context.Context, tc *lake.TableChange) (ledger.SealedTable, error) {
	metadata := tc.Table.Metadata()
	sealed, err := c.sealTable(tc.Name, metadata, cmp.Or(lake.RecordedSchema(metadata, tc.Base.Snapshot), tc.Base.Schema))
	if err != nil {
		return sealed, err
	}
	sealed.Before, sealed.After = lake.IDOf(tc.Base.Snapshot), lake.IDOf(tc.Base.Snapshot)
	last, err := c.Ledger.LastSealed(ctx, tc.Name, tc.UUID)
	if last != nil && len(last.Schema) > 0 {
		sealed.Schema, sealed.Tags = last.Schema, last.Tags
	}
	return sealed, err
}

// sealTable returns a table's entry with a schema and its tags, but no snapshots.
func (c Clerk) sealTable(name string, metadata table.Metadata, schema *iceberg.Schema) (ledger.SealedTable, error) {
	encoded, err := json.Marshal(schema)
	return ledger.SealedTable{Name: name, UUID: metadata.TableUUID().String(), Schema: encoded, Tags: c.tagsToSeal(name, metadata, schema)}, err
}

// tagsToSeal returns a schema's tags by field id: those in its docs, and those
// that the config gives to any name that a field has had, so that a rename keeps them.
func (c Clerk) tagsToSeal(name string, metadata table.Metadata, schema *iceberg.Schema) map[int][]string {
	rules, _ := c.Config.Table(name)
	configured := map[int][]string{}
	for _, version := range append(slices.Clone(metadata.Schemas()), schema) {
		for _, field := range mask.Fields(version) {
			for column, rule := range rules.Columns {
				if strings.EqualFold(column, field.Path) {
					configured[field.ID] = append(configured[field.ID], rule.Tags...)
				}
			}
		}
	}
	tags := map[int][]string{}
	for _, field := range mask.Fields(schema) {
		all := mask.DocTags(field.Doc)
		for _, tag := range configured[field.ID] {
			all = append(all, strings.ToLower(tag))
		}
		if len(all) > 0 {
			tags[field.ID] = slices.Compact(slices.Sorted(slices.Values(all)))
		}
	}
	return tags
}

// signaturesOf copies stored records for the block of a change.
func (c Clerk) signaturesOf(ctx context.Context, folder string, ids []string, changeDigest string) ([]ledger.Signature, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	records, err := c.read(ctx, folder)
	if err != nil {
		return nil, err
	}
	var signatures []ledger.Signature
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		i := slices.IndexFunc(records, func(record *quorum.Signed) bool { return record.ID == id && record.Problem == nil })
		if i < 0 {
			return nil, fmt.Errorf("the signed record %s left the state during the audit; run the command again", id)
		}
		signature, waiver := signatureOf(records[i]), records[i].Bundle.Waiver
		signature.Carried = waiver != nil && waiver.ChangeDigest != changeDigest
		signatures = append(signatures, signature)
	}
	slices.SortStableFunc(signatures, func(a, b ledger.Signature) int { return strings.Compare(a.Kind+a.Signer, b.Kind+b.Signer) })
	return signatures, nil
}

func signatureOf(s *quorum.Signed) ledger.Signature {
	person := s.Signer[0]
	signature := ledger.Signature{
		Kind: kindOf(s.Bundle), ID: s.ID, Signer: person.Name, Reason: s.Bundle.Reason,
		Identity: person.Identity, Issuer: person.Issuer, Bundle: s.Bundle.JSON(),
	}
	if person.Key != nil {
		signature.Key = string(person.Key.PEM())
	}
	return signature
}

func kindOf(bundle *signing.Bundle) string {
	switch {
	case bundle.Approval != nil:
		return "approval"
	case bundle.Waiver != nil:
		return "waiver"
	case bundle.Lease != nil:
		return "lease"
	case bundle.Rotation != nil:
		return "rotation"
	}
	return "adoption"
}

// RecordAccess seals that leases are about to unmask cells of some tables. If it
// fails, the cells must not be shown. The command is a name such as "query": SQL can quote a cell.
func (c Clerk) RecordAccess(ctx context.Context, command string, leaseIDs, tables []string) error {
	if len(leaseIDs) == 0 {
		return nil
	}
	signatures, err := c.signaturesOf(ctx, leasesFolder, leaseIDs, "")
	if err == nil {
		read := slices.Compact(slices.Sorted(slices.Values(tables)))
		_, err = c.sealNow(ctx, ledger.Block{Kind: ledger.Access, Command: command, Read: read, Signatures: signatures})
	}
	if err != nil {
		return fmt.Errorf("a lease unmasks cells only if the ledger records it: %w", err)
	}
	return nil
}

// sealNow appends a block that needs no commit, and so no stored intent.
func (c Clerk) sealNow(ctx context.Context, block ledger.Block) (*ledger.Block, error) {
	signer, err := c.Key.Signer(ctx)
	if err != nil {
		return nil, err
	}
	block.Intent, block.Time, block.Actor = rand.Text(), c.Now(), c.Actor
	return c.Ledger.Seal(ctx, signer, block)
}
