package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/present/render"
	"github.com/wapgate/wapgate/signing"
)

func (a *app) approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve BRANCH --key K",
		Short: "Show a branch's audit, sign it, and print the approval's id",
		Long: `Audit a branch, show the report, and sign it once you agree. Any change to the
branch, the config or the policies voids the approval, and so does a commit on
main unless you pass --allow-rebase.

To sign without a key file, give --statement's output to cosign, and the bundle
that cosign makes of it to --bundle.`,
		Example: `  wapgate approve etl/2026-03-01 --key keys/cfo.key
  wapgate approve etl/2026-03-01 --key awskms:///alias/cfo --allow-rebase --expires 8h
  wapgate approve etl/2026-03-01 --key keys/cfo.key --reject --reason "the feed ran twice"

  wapgate approve etl/2026-03-01 --statement > statement.json
  cosign attest-blob --statement statement.json --bundle approval.json
  wapgate approve etl/2026-03-01 --bundle approval.json`,
	}
	var opts engine.ApproveOptions
	formatName, branch, openKey, flags := formatFlag(cmd), branchArgument(cmd), a.keyFlag(cmd), cmd.Flags()
	yes := flags.BoolP("yes", "y", false, "sign without being asked")
	flags.StringVar(&opts.Digest, "digest", "", "sign only if the audit has this `DIGEST`")
	flags.BoolVar(&opts.Reject, "reject", false, "reject the change, which blocks it until you approve, even if it passes")
	flags.StringVar(&opts.Reason, "reason", "", "the `TEXT` that says why; a rejection needs one")
	durationFlag(cmd, &opts.Expires, "expires", "the approval ends after this `DURATION` (default 72h)")
	flags.BoolVar(&opts.AllowRebase, "allow-rebase", false, "keep the approval when main moves, while no finding is new or worse")
	flags.StringVar(&opts.Tolerance, "tolerance", "", "with --allow-rebase, the `PERCENT` of itself by which a finding may grow (default 10%)")
	statement := flags.Bool("statement", false, "print the statement for cosign to sign, and store nothing")
	bundle := flags.String("bundle", "", "store the Sigstore bundle in this `FILE` (- for stdin), which cosign made of a statement")
	cmd.MarkFlagsMutuallyExclusive("key", "statement", "bundle")

	cmd.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, args []string) error {
		var signed *engine.Signed
		switch {
		case *statement:
			text, r, err := e.PrepareApproval(ctx, branch(args), opts)
			if err == nil {
				err = a.showAudit(e, r)
			}
			if err == nil {
				_, err = fmt.Fprintf(a.stdout, "%s\n", text)
			}
			return err
		case *bundle != "":
			data, err := a.readBundle(cmd, *bundle)
			if err != nil {
				return err
			}
			if signed, err = e.SubmitBundle(ctx, branch(args), data); err != nil {
				return err
			}
		default:
			signer, err := openKey()
			if err != nil {
				return err
			}
			opts.Confirm = func(r *engine.Report) error {
				if err := a.showAudit(e, r); err != nil || *yes {
					return err
				}
				if opts.Reject {
					return a.confirmSigning(ctx, "Reject this change?")
				}
				return a.confirmSigning(ctx, "Approve this change?")
			}
			if signed, err = e.Approve(ctx, branch(args), signer, opts); err != nil {
				return err
			}
		}
		return a.printSigned(e, *formatName, signed)
	})
	return cmd
}

func (a *app) readBundle(cmd *cobra.Command, path string) ([]byte, error) {
	for _, name := range []string{"digest", "reject", "reason", "expires", "allow-rebase", "tolerance"} {
		if cmd.Flags().Changed(name) {
			return nil, usageError(cmd, errors.New("a bundle is signed already, so --"+name+" belongs with --statement"))
		}
	}
	if path == "-" {
		return io.ReadAll(a.stdin)
	}
	return os.ReadFile(path)
}

// showAudit writes to stderr, since the command's result is the signature.
func (a *app) showAudit(e *engine.Engine, r *engine.Report) error {
	a.progress.Stop()
	return render.Write(a.stderr, "text", r, render.Detect(a.stderr).WithConfig(e.ConfigPath()))
}

// printSigned says where the branch now stands, and prints the record's id.
func (a *app) printSigned(e *engine.Engine, formatName string, signed *engine.Signed) error {
	if signed.Counts {
		a.remark("Signed by %s.", signed.Signer)
	} else {
		a.remark("Warning: the signature is stored, but doesn't count: %s.", signed.Why)
	}
	if err := render.Summary(a.stderr, signed.Report, render.Detect(a.stderr).WithConfig(e.ConfigPath())); err != nil {
		return err
	}
	return a.print(formatName, signed, signed.ID)
}

func (a *app) waiveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "waive BRANCH --finding ID --reason R --for 4h --key K",
		Short: "Clear one blocking finding for a while, and print the waiver's id",
		Long: `Clear one deny finding of the branch's present change. You must own its table or
hold the role oncall, and not be an author of the branch. No finding of the abac
gate can be waived. The report and the ledger show the waiver.`,
		Example: `  wapgate waive nightly --finding 3f9a1c0b72de --reason "the feed is late" --for 4h --key keys/sre.key`,
	}
	var opts engine.WaiveOptions
	formatName, branch := formatFlag(cmd), branchArgument(cmd)
	cmd.Flags().StringVar(&opts.Finding, "finding", "", "the finding's `ID`, as eval prints it")
	cmd.Flags().StringVar(&opts.Reason, "reason", "", "the `TEXT` that says why it is a false alarm")
	durationFlag(cmd, &opts.For, "for", "the waiver ends after this `DURATION`, such as 4h")
	cmd.RunE = a.withKey(cmd, func(ctx context.Context, e *engine.Engine, signer *signing.Signer, args []string) error {
		signed, err := e.Waive(ctx, branch(args), signer, opts)
		if err != nil {
			return err
		}
		return a.printSigned(e, *formatName, signed)
	})
	return cmd
}
