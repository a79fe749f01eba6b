package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/measure/mask/token"
	"github.com/wapgate/wapgate/internal/trust"
	"github.com/wapgate/wapgate/internal/trust/maskkey"
)

func (a *app) maskIDCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mask-id",
		Short: "Print the id of $WAPGATE_MASK_KEY",
		Long: `Print the id by which commits and the ledger name the key in $WAPGATE_MASK_KEY.
The id is no secret. A job that makes tokens itself can state it in its
snapshots' summaries, under wapgate.mask-key.`,
		Example: "  wapgate key mask-id",
		Args:    takes(),
	}
	formatName := formatFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		key, err := token.KeyFromEnv()
		if err != nil {
			return err
		}
		id, err := token.KeyID(key)
		if err != nil {
			return err
		}
		if token.Padded(key) {
			a.remark("warning: %s", maskkey.Padding)
		}
		return a.print(*formatName, map[string]string{"id": id}, id)
	}
	return cmd
}

func (a *app) rotateMaskCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mask",
		Short: "Make $WAPGATE_MASK_KEY the lake's mask key, and retire the old one",
		Long: `Seal that the key in $WAPGATE_MASK_KEY takes the place of the lake's mask key.
The old key isn't needed. Its tokens are refused from then on, and each table that
holds some has to be loaded again from its source. Do that on one branch, so that
tokens go on joining. Run the command again to see which columns are left.

If anybody holds the role security, one of them signs.`,
		Example: `  wapgate key rotate mask --key keys/ciso.key --reason "yearly"
  wapgate key rotate mask --key keys/ciso.key --grace 7d
  wapgate key rotate mask --key keys/ciso.key --adopt sales.orders`,
		Args: takes(),
	}
	var req trust.MaskRequest
	formatName, openKey, flags := formatFlag(cmd), a.keyFlag(cmd), cmd.Flags()
	durationFlag(cmd, &req.Grace, "grace", "for this `DURATION`, let loads under the old key go on into columns that hold no other")
	flags.StringVar(&req.From, "from", "", "the old key's `ID`, if the ledger has none or several")
	flags.StringArrayVar(&req.Adopt, "adopt", nil, "retire no key, and vouch that all tokens of this `TABLE` are made under this one (repeatable)")
	flags.StringVar(&req.Reason, "reason", "", "the `TEXT` that says why")
	cmd.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, _ []string) (err error) {
		if req.Key, err = token.KeyFromEnv(); err != nil {
			return fmt.Errorf("%s is not set: set it to the new key, such as the output of `openssl rand -hex 32`", token.KeyVariable)
		}
		if flags.Changed("key") {
			if req.Signer, err = openKey(); err != nil {
				return err
			}
		}
		done, err := inside.Of(e).RotateMask(ctx, req)
		if err != nil {
			return err
		}
		return a.print(*formatName, done, maskRotationLines(done)...)
	})
	return cmd
}

func maskRotationLines(r *trust.MaskRotation) (lines []string) {
	say := func(text string, args ...any) { lines = append(lines, fmt.Sprintf(text, args...)) }
	switch {
	case !r.Sealed:
		say("The mask key %s has been in force since block %d.", r.To, r.Block)
	case len(r.Adopted) > 0:
		say("Sealed as block %d: all tokens of %s are made under the mask key %s.", r.Block, strings.Join(r.Adopted, ", "), r.To)
	case r.From == "":
		say("Sealed as block %d: the mask key %s is in force, and that of all earlier tokens is retired.", r.Block, r.To)
	default:
		say("Sealed as block %d: the mask key %s is in force, and %s is retired.", r.Block, r.To, r.From)
	}
	for _, name := range r.SetAside {
		say("%s %s.", name, maskkey.SetAsideAdvice)
	}
	if len(r.Rewrite)+len(r.SetAside) == 0 {
		say("No column holds tokens under a retired key.")
	}
	if len(r.Rewrite) == 0 {
		return lines
	}
	if !r.GraceUntil.IsZero() {
		say("The old key's time of grace lasts until %s.", utcTime(r.GraceUntil))
	}
	say("These columns hold tokens under a retired key:")
	for _, name := range r.Rewrite {
		say("  %s", name)
	}
	return append(lines, "Next: load their tables again on one branch, with `wapgate import --mode overwrite` under the new key.")
}
