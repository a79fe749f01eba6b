// Command barcodes audits a branch with a check written in Go: it blocks barcodes
// whose check digit is wrong. Run it beside a wapgate.yaml, with a branch's name.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/wapgate/wapgate/engine"
)

type barcodes struct{}

func (barcodes) Name() string { return "barcodes" }

func (barcodes) Query() string {
	return "SELECT DISTINCT gtin FROM added.sales.products WHERE gtin IS NOT NULL"
}

func (barcodes) Run(_ context.Context, rows array.RecordReader) (engine.CheckResult, error) {
	var result engine.CheckResult
	for rows.Next() {
		column := rows.RecordBatch().Column(0)
		for i := range column.Len() {
			if code := column.ValueStr(i); !validGTIN(code) {
				result.Deny = append(result.Deny, engine.CheckFinding{
					Rule: "check_digit", Table: "sales.products", Subject: fmt.Sprintf("gtin %s", code),
					Message: fmt.Sprintf("The barcode %s fails its check digit.", code),
				})
			}
		}
	}
	return result, nil
}

// validGTIN weighs the digits 1, 3, 1, ... from the right.
func validGTIN(code string) bool {
	sum := 0
	for i := range len(code) {
		digit := int(code[len(code)-1-i]) - '0'
		if digit < 0 || digit > 9 {
			return false
		}
		sum += digit * (1 + 2*(i%2))
	}
	return len(code) >= 8 && sum%10 == 0
}

func audit(ctx context.Context, branch string, out io.Writer) (passed bool, err error) {
	e, err := engine.Open(ctx, engine.Options{Checks: []engine.Check{barcodes{}}})
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	report, err := e.Audit(ctx, branch, engine.AuditOptions{})
	if err != nil {
		return false, err
	}
	for _, gate := range report.Gates {
		for _, finding := range gate.Findings {
			if _, err := fmt.Fprintf(out, "%s: %q\n", gate.Name, finding.Message); err != nil {
				return false, err
			}
		}
	}
	return report.Verdict == engine.Pass, nil
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("give a branch's name")
	}
	if passed, err := audit(context.Background(), os.Args[1], os.Stdout); err != nil {
		log.Fatal(err)
	} else if !passed {
		os.Exit(1)
	}
}
