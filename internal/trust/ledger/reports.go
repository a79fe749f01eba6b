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

// ErrReportAltered reports a stored report that doesn't have its hash.
var ErrReportAltered = errors.New("its report was altered")

func reportHash(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func reportKey(hash string) string { return "reports/" + strings.TrimPrefix(hash, "sha256:") + ".json" }

// PutReport stores a report beside the ledger, and returns the hash for Block.Report.
func (l *Ledger) PutReport(ctx context.Context, data []byte) (string, error) {
	hash := reportHash(data)
	return hash, l.store.Put(ctx, reportKey(hash), data)
}

// Report returns a stored report, or store.ErrNotFound if it was erased.
func (l *Ledger) Report(ctx context.Context, hash string) ([]byte, error) {
	data, err := l.store.Get(ctx, reportKey(hash))
	if err == nil && reportHash(data) != hash {
		return nil, fmt.Errorf("%w: %s doesn't have the sealed hash", ErrReportAltered, reportKey(hash))
	}
	return data, err
}

// EraseReport deletes a stored report. The ledger stays whole without it.
func (l *Ledger) EraseReport(ctx context.Context, hash string) error {
	return l.store.Delete(ctx, reportKey(hash))
}

// ReportOf returns the report on which a block was published; nil if there was none, or it was erased.
func (l *Ledger) ReportOf(ctx context.Context, block *Block) (*report.Report, error) {
	if block.Report == "" {
		return nil, nil
	}
	data, err := l.Report(ctx, block.Report)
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
