package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/signing"
)

func (a *app) keyCommand() *cobra.Command {
	key := &cobra.Command{Use: "key", Short: "Make signing keys, print their public halves, and rotate keys", Example: "  wapgate key generate keys/cfo"}
	key.AddCommand(a.keyGenerateCommand(), a.keyPublicCommand(), a.maskIDCommand(), a.keyRotateCommand())
	return key
}

func (a *app) keyRotateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rotate", Short: "Replace a key, and seal the hand-over in the ledger", Example: "  wapgate key rotate gate"}
	cmd.AddCommand(a.rotateGateCommand(), a.rotateMaskCommand())
	return cmd
}

func (a *app) keyGenerateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "generate NAME",
		Short: "Write a key pair, NAME.key and NAME.pub, in cosign's format",
		Long: `Write an ECDSA P-256 key pair in cosign's format. The private key is encrypted
with $WAPGATE_PASSWORD, else with a password that is asked for. No file is ever
overwritten.`,
		Example: `  wapgate key generate keys/cfo
  WAPGATE_PASSWORD="$SECRET" wapgate key generate keys/gate --format json`,
		Args: takes("NAME"),
	}
	formatName := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name := strings.TrimSuffix(args[0], ".key")
		switch {
		case signing.IsKMS(name):
			return fmt.Errorf("%s is a KMS reference: make the key with the KMS's own tools, and pass the reference as --key. `wapgate key public` prints its public half", name)
		case name == "" || os.IsPathSeparator(name[len(name)-1]):
			return usageError(cmd, errors.New("NAME must end in a file's name, as keys/cfo does"))
		}
		privatePath, publicPath := name+".key", name+".pub"
		for _, path := range []string{privatePath, publicPath} {
			if _, err := os.Lstat(path); err == nil {
				return fmt.Errorf("%s exists, and a key is never overwritten: choose another name, or move it away", path)
			}
		}
		password, err := a.password(cmd.Context(), privatePath, true)
		if err != nil {
			return err
		}
		private, public, err := signing.GenerateKey(append([]byte{}, password...)) // Never nil, which would leave it unencrypted.
		if err != nil {
			return err
		}
		if err := store.CreateSecret(privatePath, private); err != nil {
			return err
		}
		if err := os.WriteFile(publicPath, public, 0o644); err != nil {
			return errors.Join(err, os.Remove(privatePath))
		}
		return a.print(*formatName, map[string]string{"private_key": privatePath, "public_key": publicPath},
			fmt.Sprintf("Wrote %s, which is secret, and %s, which the config names.", privatePath, publicPath))
	}
	return cmd
}

func (a *app) keyPublicCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "public KEY",
		Short: "Print the public half of a key in a KMS or a file",
		Long: `Print a key's public half as PEM, for the config's people or signer_public. KEY
is a KMS reference, or a private key's file. For a key in Vault it prints each
version that is not retired, newest first.`,
		Example: `  wapgate key public awskms:///alias/cfo > keys/cfo.pub
  wapgate key public hashivault://gate >> keys/gate.pub`,
		Args: takes("KEY"),
	}
	formatName := formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		public, err := a.publicHalf(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		text := string(public.PEM())
		result := map[string]any{"pem": text, "fingerprints": public.Fingerprints()}
		return a.print(*formatName, result, strings.Split(strings.TrimSpace(text), "\n")...)
	}
	return cmd
}

func (a *app) publicHalf(ctx context.Context, ref string) (*signing.Verifier, error) {
	if signing.IsKMS(ref) {
		return signing.LoadVerifier(ctx, ref)
	}
	signer, err := a.loadSigner(ctx, ref)
	if err != nil {
		return nil, err
	}
	return signer.Public(), nil
}
