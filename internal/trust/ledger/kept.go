package ledger

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/wapgate/wapgate/signing"
)

// A kept record is what an erasure leaves of a report. A block seals its hash, so it is stored
// with the report, and an erasure only deletes. Where a block has no such hash, the erasure
// makes the record, and the gate's key vouches that it came from the sealed report.
const (
	// KeptFolder is the part of the state that holds kept records.
	KeptFolder = "kept/"

	vouchedVersion = 1
	// vouchedPurpose binds the version, which lies outside the signed bytes.
	vouchedPurpose = "kept-record.v1"
)

func keptKey(hash string) string { return KeptFolder + hexOf(hash) + ".json" }

func vouchedKey(reportHash string) string { return KeptFolder + hexOf(reportHash) + ".signed.json" }

// vouched is a kept record with the gate's word for it, as it is stored.
type vouched struct {
	Version   int             `json:"version"`
	Statement json.RawMessage `json:"statement"`
	Signature []byte          `json:"signature"`
}

// statement says that the erasure in one block made a kept record of the report with a hash.
type statement struct {
	Report  string          `json:"report"`
	Erasure int64           `json:"erasure"`
	Kept    json.RawMessage `json:"kept"`
}

// PutKept stores a kept record beside the ledger, and returns the hash for Block.Kept.
func (l *Ledger) PutKept(ctx context.Context, data []byte) (string, error) {
	hash := hashOf(data)
	return hash, l.store.Put(ctx, keptKey(hash), data)
}

// Vouch stores a kept record for a block that sealed none. It signs only what keep
// makes of a report that has the sealed hash.
func (l *Ledger) Vouch(ctx context.Context, signer *signing.Signer, block, erasure *Block, whole []byte, keep func([]byte) ([]byte, error)) error {
	if hashOf(whole) != block.Report {
		return fmt.Errorf("block %d: %w", block.Number, ErrReportAltered)
	}
	kept, err := keep(whole)
	if err != nil {
		return fmt.Errorf("make the kept record of block %d: %w", block.Number, err)
	}
	signed := vouched{Version: vouchedVersion}
	if signed.Statement, err = json.Marshal(statement{Report: block.Report, Erasure: erasure.Number, Kept: kept}); err != nil {
		return err
	}
	if signed.Signature, err = signer.Sign(vouchedPurpose, signed.Statement); err != nil {
		return err
	}
	data, err := json.Marshal(signed)
	if err != nil {
		return err
	}
	return l.store.Put(ctx, vouchedKey(block.Report), data)
}

// kept returns a block's kept record once it is proved, or store.ErrNotFound.
func (l *Ledger) kept(ctx context.Context, block *Block) ([]byte, error) {
	if block.Kept != "" {
		return l.getHashed(ctx, keptKey(block.Kept), block.Kept)
	}
	data, err := l.store.Get(ctx, vouchedKey(block.Report))
	if err != nil {
		return nil, err
	}
	return l.openVouched(block, data)
}

func (l *Ledger) openVouched(block *Block, data []byte) ([]byte, error) {
	key, err := l.key()
	if err != nil {
		return nil, err
	}
	name := vouchedKey(block.Report)
	var signed vouched
	var said statement
	switch err := json.Unmarshal(data, &signed); {
	case signed.Version > vouchedVersion:
		return nil, fmt.Errorf("%s has version %d, %w", name, signed.Version, signing.ErrNewerFormat)
	case err != nil, key.Verify(vouchedPurpose, signed.Statement, signed.Signature) != nil, json.Unmarshal(signed.Statement, &said) != nil:
		return nil, fmt.Errorf("%w: %s is not as the gate's key signed it", ErrReportAltered, name)
	case said.Report != block.Report:
		return nil, fmt.Errorf("%w: %s is the kept record of another report", ErrReportAltered, name)
	}
	return said.Kept, nil
}
