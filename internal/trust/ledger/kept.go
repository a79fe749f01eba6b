package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/signing"
)

// A kept record is what an erasure leaves of a report. A block seals its hash, so it is stored
// with the report, and an erasure only deletes. Where a block has no such hash, the erasure
// makes the record, and the gate's key vouches that it came from the sealed report.
const (
	// KeptFolder is the part of the state that holds kept records.
	KeptFolder = "kept/"

	vouchedSuffix  = ".signed.json"
	vouchedVersion = 1
	// vouchedPurpose binds the version, which lies outside the signed bytes.
	vouchedPurpose = "kept-record.v1"
)

func keptKey(hash string) string { return KeptFolder + hexOf(hash) + ".json" }

func vouchedKey(reportHash string) string { return KeptFolder + hexOf(reportHash) + vouchedSuffix }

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

// MendKept makes the kept record that a block sealed again, if that is missing or altered.
// It reports false if keep no longer makes the same bytes of the report.
func (l *Ledger) MendKept(ctx context.Context, block *Block, whole []byte, keep func([]byte) ([]byte, error)) (sound bool, _ error) {
	if _, err := l.kept(ctx, block); !errors.Is(err, store.ErrNotFound) && !errors.Is(err, ErrReportAltered) {
		return err == nil, err
	}
	kept, err := keep(whole)
	if err != nil || hashOf(kept) != block.Kept {
		return false, err
	}
	_, err = l.PutKept(ctx, kept)
	return err == nil, err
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
	if err := l.store.Put(ctx, vouchedKey(block.Report), data); err != nil {
		return err
	}
	// A hand-over that has begun may have missed the record. The report must then stay, for the new key to vouch.
	keys, err := l.Keys(ctx)
	if err != nil {
		return err
	}
	return keys.Admit(signer)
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
	said, err := l.openVouched(ctx, vouchedKey(block.Report), data)
	if err != nil {
		return nil, err
	}
	if said.Report != block.Report {
		return nil, fmt.Errorf("%w: %s is the kept record of another report", ErrReportAltered, vouchedKey(block.Report))
	}
	return said.Kept, nil
}

func (l *Ledger) openVouched(ctx context.Context, name string, data []byte) (*statement, error) {
	keys, err := l.Keys(ctx)
	if err != nil {
		return nil, err
	}
	unsigned := fmt.Errorf("%w: %s is not as the gate's key signed it", ErrReportAltered, name)
	var signed vouched
	switch err := json.Unmarshal(data, &signed); {
	case signed.Version > vouchedVersion:
		return nil, fmt.Errorf("%s has version %d, %w", name, signed.Version, signing.ErrNewerFormat)
	case err != nil:
		return nil, unsigned
	}
	said := new(statement)
	switch err := l.VerifyFile(ctx, keys, data, vouchedPurpose, signed.Statement, signed.Signature); {
	case errors.Is(err, ErrNotCarried):
		return nil, fmt.Errorf("%w: %s: %w", ErrReportAltered, name, err)
	case errors.Is(err, signing.ErrBadSignature), json.Unmarshal(signed.Statement, said) != nil:
		return nil, unsigned
	case err != nil:
		return nil, err
	}
	return said, nil
}

// soundVouched returns the hashes of the files in which the gate's key has vouched for a kept record.
func (l *Ledger) soundVouched(ctx context.Context) (hashes []string, _ error) {
	names, err := l.store.List(ctx, KeptFolder)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !strings.HasSuffix(name, vouchedSuffix) {
			continue
		}
		data, err := l.store.Get(ctx, name)
		if err == nil {
			_, err = l.openVouched(ctx, name, data)
		}
		if err == nil {
			hashes = append(hashes, HashOf(data))
		} else if !errors.Is(err, ErrReportAltered) && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	return hashes, nil
}
