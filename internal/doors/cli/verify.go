package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/report/format"
	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/support/lists"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Prove the ledger whole, and find commits on main that passed no gate",
		Long: `Check every block and signature of the ledger, from public keys alone, and compare
main with it. A checkpoint that you keep elsewhere also proves that no block was
cut off the end.

Exit codes: 0 all is well, 1 a fault was found, 2 could not check.`,
		Example: `  wapgate verify
  wapgate verify --ledger-only
  wapgate verify --checkpoint /safe/checkpoint --save-checkpoint /safe/checkpoint`,
		Args: takes(),
	}
	var opts engine.VerifyOptions
	formatName := formatFlag(cmd)
	cmd.Flags().BoolVar(&opts.LedgerOnly, "ledger-only", false, "work without the catalog, and so don't compare main")
	earlier := cmd.Flags().String("checkpoint", "", "demand that the ledger still holds all that the checkpoint in this `FILE` covered")
	save := cmd.Flags().String("save-checkpoint", "", "write the newest checkpoint to this `FILE`, if the ledger is sound")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("checkpoint") {
			text, err := os.ReadFile(*earlier)
			if err != nil {
				return fmt.Errorf("--checkpoint: %w", err)
			}
			opts.Checkpoint = string(text)
			if strings.TrimSpace(opts.Checkpoint) == "" {
				return fmt.Errorf("--checkpoint: %s is empty, and so proves nothing", *earlier)
			}
		}
		a.options.Offline = opts.LedgerOnly
		return a.open(cmd.Context(), func(e *engine.Engine) error {
			v, err := e.Verify(cmd.Context(), opts)
			if err != nil {
				return err
			}
			if err := a.print(*formatName, v, verificationLines(v)...); err != nil {
				return err
			}
			if err := a.saveCheckpoint(cmd.Context(), *save, v); err != nil || v.OK {
				return err
			}
			return exitBlocked
		})
	}
	return cmd
}

// saveCheckpoint never replaces the evidence that a ledger was cut off.
func (a *app) saveCheckpoint(ctx context.Context, path string, v *engine.Verification) error {
	if path == "" {
		return nil
	}
	if v.Checkpoint == "" || slices.ContainsFunc(v.Faults, func(f engine.Fault) bool { return f.Kind == "ledger" }) {
		a.remark("%s was not written: the ledger is empty or does not verify.", path)
		return nil
	}
	folder, err := store.Open(ctx, filepath.Dir(path))
	if err != nil {
		return err
	}
	return folder.Put(ctx, filepath.Base(path), []byte(v.Checkpoint))
}

func verificationLines(v *engine.Verification) (lines []string) {
	for _, fault := range v.Faults {
		lines = append(lines, "Fault: "+fault.Message)
	}
	lines = append(lines, prefixed("Note: ", v.Notes)...)
	// A ledger that has only ever had one key has nothing to tell.
	if len(v.Keys) > 1 {
		lines = append(lines, lists.Map(v.Keys, spanLine)...)
	}
	checked := fmt.Sprintf("%s, %s and %s", format.Plural(int64(v.Blocks), "block"), format.Plural(int64(v.Signatures), "signature"), format.Plural(int64(v.Tables), "table"))
	if v.Tables == 0 {
		checked = format.Plural(int64(v.Blocks), "block") + " and " + format.Plural(int64(v.Signatures), "signature")
	}
	if v.OK {
		return append(lines, "Verified "+checked+".")
	}
	return append(lines, "Found "+format.Plural(int64(len(v.Faults)), "fault")+". "+remedy(v.Faults[0]))
}

func spanLine(span ledger.KeySpan) string {
	line := fmt.Sprintf("The key %s signed blocks %d to %d.", span.Key, span.First, span.Last)
	if span.First == span.Last {
		line = fmt.Sprintf("The key %s signed block %d.", span.Key, span.First)
	}
	if span.RetiredBy > 0 {
		line += fmt.Sprintf(" Block %d retired it.", span.RetiredBy)
	}
	return line
}

// remedy says what to do about a fault.
func remedy(f engine.Fault) string {
	switch {
	case f.Remedy != "":
		return f.Remedy
	case f.Kind == "ledger", f.Kind == "signature":
		return "Restore the ledger from a backup."
	}
	return "A table's owner can accept main as it is with `wapgate adopt --key K`."
}
