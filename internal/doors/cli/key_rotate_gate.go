package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/trust"
	"github.com/wapgate/wapgate/signing"
)

func (a *app) rotateGateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gate [NEW]",
		Short: "Hand the ledger over to a new gate's key, and retire the old one",
		Long: `Seal a hand-over from the gate's key to NEW, a private key's file or a KMS
reference. From then on, what the old key signs is refused. What it sealed before
stays valid. Afterwards, have signer and signer_public name the new key alone.

Without NEW, the default key is replaced with a fresh one. If signer is set, the
key that it names is the new one.

The old key consents. If it is lost or stolen, someone with the role security
signs in its place. If the command is cut short, run it again.`,
		Example: `  wapgate key rotate gate
  wapgate key rotate gate keys/gate-2026.key
  wapgate key rotate gate awskms:///alias/gate-2026 --key keys/ciso.key --reason "the old key leaked"`,
		Args: mayTake,
	}
	var opts trust.RotationOptions
	formatName := formatFlag(cmd)
	openKey := a.keyFlag(cmd)
	from := cmd.Flags().String("from", "", "the old `KEY`, if signer no longer names it")
	cmd.Flags().StringVar(&opts.Reason, "reason", "", "the `TEXT` that says why; --key needs it")
	cmd.MarkFlagsMutuallyExclusive("from", "key")
	cmd.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) (err error) {
		if len(args) > 0 {
			if opts.New, err = a.loadGateKey(ctx, args[0]); err != nil {
				return err
			}
		}
		if cmd.Flags().Changed("from") {
			if opts.Old, err = a.loadGateKey(ctx, *from); err != nil {
				return fmt.Errorf("--from: %w", err)
			}
		}
		if cmd.Flags().Changed("key") {
			if opts.Security, err = openKey(); err != nil {
				return err
			}
		}
		rotated, err := inside.Of(e).RotateGateKey(ctx, opts)
		if err != nil {
			return err
		}
		return a.print(*formatName, rotated, rotatedLines(rotated)...)
	})
	return cmd
}

// loadGateKey tries the gate's password first. A new key may well have another.
func (a *app) loadGateKey(ctx context.Context, ref string) (*signing.Signer, error) {
	signer, err := signing.LoadSigner(ctx, ref, trust.GatePassword)
	if errors.Is(err, signing.ErrWrongPassword) {
		return a.loadSigner(ctx, ref)
	}
	return signer, err
}

func rotatedLines(r *trust.Rotated) []string {
	lines := []string{fmt.Sprintf("Sealed the hand-over as block %d. The gate's key is now %s.", r.Block, r.To)}
	if r.Already {
		lines[0] = fmt.Sprintf("Block %d has already made %s the gate's key.", r.Block, r.To)
	}
	lines = append(lines, r.Notes...)
	lines = append(lines, prefixed("Warning: ", r.Warnings)...)
	lines = append(lines, prefixed("To do: ", r.ToDo)...)
	return lines
}
