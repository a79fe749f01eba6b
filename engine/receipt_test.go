package engine_test

import (
	"context"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/test/servetest"
	"github.com/wapgate/wapgate/internal/test/testenv"
	"github.com/wapgate/wapgate/signing"
)

// busyWriter is a check that commits to main in the middle of each of so many audits.
type busyWriter struct {
	shop    *servetest.Shop
	commits int
}

func (*busyWriter) Name() string  { return "busy" }
func (*busyWriter) Query() string { return "SELECT 1" }

func (w *busyWriter) Run(context.Context, array.RecordReader) (engine.CheckResult, error) {
	if w.commits > 0 {
		w.commits--
		w.shop.Orders.Main().Append([]any{100, 1})
	}
	return engine.CheckResult{}, nil
}

func TestAReceiptOutlastsACommitOnMainDuringEveryAudit(t *testing.T) {
	ctx, shop := t.Context(), servetest.NewShop(t, "")
	// Three commits fall in the review and the two approvals, and five in the publish.
	writer := &busyWriter{shop: shop, commits: 8}
	e, err := engine.Open(ctx, engine.Options{Config: shop.Path, CacheDir: t.TempDir(), Checks: []engine.Check{writer}})
	testenv.Check(t, err)
	defer e.Close()
	seen, err := e.Audit(ctx, servetest.Big, engine.AuditOptions{})
	testenv.Check(t, err)
	receipt, err := e.Receipt(ctx, seen)
	testenv.Check(t, err)

	for _, person := range []string{"cfo", "coo"} {
		key, err := signing.LoadSigner(ctx, shop.Key(person), nil)
		testenv.Check(t, err)
		_, err = e.Approve(ctx, servetest.Big, key, engine.ApproveOptions{Receipt: receipt, AllowRebase: true})
		testenv.Check(t, err)
	}
	published, err := e.Publish(ctx, servetest.Big, engine.PublishOptions{Receipt: receipt, Rebase: true})
	testenv.Check(t, err)
	if rows := shop.Orders.Main().Ints("id"); published.Block == nil || len(rows) != 1+8+1 {
		t.Errorf("the verdict is %s, and main holds %v", published.Verdict, rows)
	}
}
