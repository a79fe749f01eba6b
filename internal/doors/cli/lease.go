package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/signing"
)

func (a *app) leaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lease",
		Short: "Grant, list and revoke access to restricted columns",
		Example: `  wapgate lease grant --to analyst --tag pii --for 1h --key keys/ciso.key
  wapgate lease list
  wapgate lease revoke 5d41402abc4b2a76 --key keys/ciso.key`,
	}
	cmd.AddCommand(a.leaseGrantCommand(), a.leaseListCommand(), a.leaseRevokeCommand())
	return cmd
}

func (a *app) leaseGrantCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "grant --to NAME --tag TAG --for 1h --key K",
		Short: "Open restricted columns to one person for a while, and print the lease's id",
		Long: `Open the columns with a tag to one person for a while: that person's commits may
add plain cells to them, and query, diff and eval --unmask show their cells. Only
the role security grants leases. The ledger records each use.`,
		Example: `  wapgate lease grant --to analyst --tag pii --for 1h --key keys/ciso.key
  wapgate lease grant --to etl --tag pii --table crm.people --column email --for 2d --reason backfill --key keys/ciso.key`,
		Args: takes(),
	}
	var opts engine.LeaseOptions
	formatName, flags := formatFlag(cmd), cmd.Flags()
	flags.StringVar(&opts.To, "to", "", "the `NAME` of who holds it")
	flags.StringVar(&opts.Tag, "tag", "", "the `TAG` whose columns it opens, such as pii")
	flags.StringVar(&opts.Table, "table", "", "open only this `TABLE`")
	flags.StringVar(&opts.Column, "column", "", "open only this `COLUMN`, with any fields inside it")
	flags.StringVar(&opts.Reason, "reason", "", "the `TEXT` that says why")
	durationFlag(cmd, &opts.For, "for", "the lease ends after this `DURATION`, such as 1h or 2d")
	cmd.RunE = a.withKey(cmd, func(ctx context.Context, e *engine.Engine, signer *signing.Signer, _ []string) error {
		lease, err := e.GrantLease(ctx, signer, opts)
		if err != nil {
			return err
		}
		a.remark("%s holds a lease on %s until %s.", lease.To, leaseScope(*lease), utcTime(lease.Expires))
		return a.print(*formatName, lease, lease.ID)
	})
	return cmd
}

func leaseScope(lease engine.Lease) string {
	scope := lease.Tag + " in " + cmp.Or(lease.Table, "every table")
	if lease.Column != "" {
		scope += ", column " + lease.Column
	}
	return scope
}

func (a *app) leaseListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show the leases, and whether each is in force",
		Example: `  wapgate lease list
  wapgate lease list --format json`,
		Args: takes(),
	}
	formatName := formatFlag(cmd)
	cmd.RunE = a.withEngine(func(ctx context.Context, e *engine.Engine, _ []string) error {
		leases, err := e.Leases(ctx)
		if err != nil {
			return err
		}
		rows := [][]string{{"ID", "STATE", "TO", "OPENS", "EXPIRES", "GRANTED BY", "REASON"}}
		for _, l := range leases {
			rows = append(rows, []string{l.ID, l.State, l.To, leaseScope(l), utcTime(l.Expires), l.GrantedBy, cmp.Or(l.Why, l.Reason, "-")})
		}
		lines := columns(rows)
		if len(leases) == 0 {
			lines = []string{"There is no lease."}
		}
		return a.print(*formatName, map[string]any{"leases": leases}, lines...)
	})
	return cmd
}

func (a *app) leaseRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revoke ID --key K",
		Short:   "End a lease at once, as its holder or as security",
		Example: `  wapgate lease revoke 5d41402abc4b2a76 --key keys/ciso.key --reason "ticket closed"`,
		Args:    takes("ID"),
	}
	formatName := formatFlag(cmd)
	reason := cmd.Flags().String("reason", "", "the `TEXT` that says why")
	cmd.RunE = a.withKey(cmd, func(ctx context.Context, e *engine.Engine, signer *signing.Signer, args []string) error {
		lease, err := e.RevokeLease(ctx, signer, args[0], *reason)
		if err != nil {
			return err
		}
		return a.print(*formatName, lease, "Revoked "+lease.To+"'s lease "+lease.ID+" on "+leaseScope(*lease)+".")
	})
	return cmd
}

func (a *app) sayUnmasked(leases []string) {
	a.progress.Stop()
	if len(leases) > 0 {
		a.remark("Unmasked under the lease %s; the ledger has recorded it.", strings.Join(leases, ", "))
	}
}
