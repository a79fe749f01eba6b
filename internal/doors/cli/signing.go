package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/trust"
	"github.com/wapgate/wapgate/signing"
)

func (a *app) loadSigner(ctx context.Context, ref string) (*signing.Signer, error) {
	signer, err := signing.LoadSigner(ctx, ref, func() ([]byte, error) { return a.password(ctx, ref, false) })
	if _, set := os.LookupEnv(trust.PasswordVariable); set && errors.Is(err, signing.ErrWrongPassword) {
		return nil, fmt.Errorf("%w in %s", err, trust.PasswordVariable)
	}
	return signer, err
}

// keyFlag adds --key, and returns a function that opens that key.
func (a *app) keyFlag(cmd *cobra.Command) func() (*signing.Signer, error) {
	ref := cmd.Flags().String("key", "", "your private key: a `FILE`, or a KMS reference such as awskms:///alias/cfo")
	return func() (*signing.Signer, error) {
		if *ref == "" {
			return nil, usageError(cmd, errors.New("missing --key; `wapgate key generate NAME` makes one"))
		}
		return a.loadSigner(cmd.Context(), *ref)
	}
}

// withKey adds --key, and is [app.withEngine] for a command that always signs.
func (a *app) withKey(cmd *cobra.Command, run func(context.Context, *engine.Engine, *signing.Signer, []string) error) func(*cobra.Command, []string) error {
	openKey := a.keyFlag(cmd)
	return a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		signer, err := openKey()
		if err != nil {
			return err
		}
		return run(ctx, e, signer, args)
	})
}
