package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/storage/store"
)

// ErrReportAltered reports a stored report, or a kept record, that is not the one that its block sealed.
var ErrReportAltered = errors.New("its report was altered")

// ReportsFolder is the part of the state that holds whole reports.
const ReportsFolder = "reports/"

func hashOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func hexOf(hash string) string { return strings.TrimPrefix(hash, "sha256:") }

func reportKey(hash string) string { return ReportsFolder + hexOf(hash) + ".json" }

// PutReport stores a report beside the ledger, and returns the hash for Block.Report.
func (l *Ledger) PutReport(ctx context.Context, data []byte) (string, error) {
	hash := hashOf(data)
	return hash, l.store.Put(ctx, reportKey(hash), data)
}

// Report returns a stored report, or store.ErrNotFound if it was erased.
func (l *Ledger) Report(ctx context.Context, hash string) ([]byte, error) {
	return l.getHashed(ctx, reportKey(hash), hash)
}

func (l *Ledger) getHashed(ctx context.Context, key, hash string) ([]byte, error) {
	data, err := l.store.Get(ctx, key)
	if err == nil && hashOf(data) != hash {
		return nil, fmt.Errorf("%w: %s doesn't have the sealed hash", ErrReportAltered, key)
	}
	return data, err
}

// EraseReport deletes a stored report. The ledger stays whole without it.
func (l *Ledger) EraseReport(ctx context.Context, hash string) error {
	return l.store.Delete(ctx, reportKey(hash))
}

// ReportOf returns the report on which a block was published or, once that is erased, its kept record. It is nil if there is neither.
func (l *Ledger) ReportOf(ctx context.Context, block *Block) (*report.Report, error) {
	if block.Report == "" {
		return nil, nil
	}
	// A kept record is stored before its report is deleted, so in this order one of them is found.
	data, err := l.Report(ctx, block.Report)
	if errors.Is(err, store.ErrNotFound) {
		data, err = l.kept(ctx, block)
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("block %d: %w", block.Number, err)
	}
	r := new(report.Report)
	if err := json.Unmarshal(data, r); err != nil {
		return nil, fmt.Errorf("read the report of block %d: %w", block.Number, err)
	}
	r.Block, r.Undoes = new(block.Number), block.Undoes
	return r, nil
}
