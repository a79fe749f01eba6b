package cli

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFreshRunnerOpensOnlyTheChangedFiles(t *testing.T) {
	o := newOffice(t)
	for id := 3; id < 8; id++ {
		o.sell("main", id, "1.00")
	}
	o.publishOrders(8)
	for id := 9; id < 12; id++ {
		o.sell("etl", id, "1.00")
		o.freshRunner()
		cold := o.report(0, "eval etl --no-cache")
		o.equal(cold.Scan.FilesRead, id-1)

		// It has no private key either.
		o.ok(os.Rename(".wapgate/gate.key", "gate.key"))
		warm := o.report(0, "eval etl")
		o.equal([]any{warm.Scan.FilesRead, warm.Digest}, []any{1, cold.Digest})
		o.ok(os.Rename("gate.key", ".wapgate/gate.key"))

		o.freshRunner()
		o.equal(o.report(0, "publish etl").Scan.FilesRead, 1)
	}
}

// forge edits the figures in cache indexes, and mends their checksums.
func (o *office) forge(pattern, figure, forged string) {
	o.Helper()
	sum := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	edited := false
	for _, path := range o.files(pattern) {
		line, body, _ := strings.Cut(o.read(path), "\n")
		edited = edited || strings.Contains(body, figure)
		body = strings.ReplaceAll(body, figure, forged)
		var header map[string]any
		o.ok(json.Unmarshal([]byte(line), &header))
		header["sha256"] = sum("wapgate aggregates\n" + filepath.Base(filepath.Dir(path)) + "\n" + sum(body) + "\n")
		mended, err := json.Marshal(header)
		o.ok(err)
		o.write(path, string(mended)+"\n"+body)
	}
	if !edited {
		o.Fatalf("no index holds %s", figure)
	}
}

func TestPublishTrustsNoUnsignedOrForgedAggregate(t *testing.T) {
	o := newOffice(t)
	local := filepath.Join(os.Getenv("WAPGATE_CACHE"), "aggregates-*", "*")
	o.sell("etl", 3, "777.00")

	// With no gate's key yet, eval keeps an unsigned cache, and believes it.
	o.run(3, "eval etl")
	o.forge(local+"/index", `"1777`, `"1007`)
	o.run(0, "eval etl")
	o.equal(*o.report(3, "publish etl").KPIs[0].Branch, "1777.00")

	o.forge(local+"/index.signed", `"1777`, `"1007`)
	o.equal(*o.report(3, "publish etl").KPIs[0].Branch, "1777.00")

	// A larger baseline would make any move look small.
	o.publishOrders(4)
	o.forge(".wapgate/baseline/*/index.signed", `"100`, `"999100`)
	for _, command := range []string{"eval etl", "publish etl --rebase"} {
		o.freshRunner()
		o.equal(*o.report(3, command).KPIs[0].Baseline, "1001.00")
	}
	o.mainHolds(1, 2, 4)
}
