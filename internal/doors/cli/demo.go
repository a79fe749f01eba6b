package cli

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/fixtures"
	"github.com/wapgate/wapgate/internal/doors/demo"
	"github.com/wapgate/wapgate/internal/present/render"
	"github.com/wapgate/wapgate/internal/present/view"
)

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo [DIR]",
		Short: "Build a retail lake, and audit, approve, publish and roll back on it",
		Long: `Build a generated retail lake in DIR (default: wapgate-demo), and tell the whole
story on it: a clean branch, a bad one for each gate, and a simulation that is
refused, signed by two executives, published, verified and rolled back.

It needs no server or account. The lake, its config and its keys stay, to play
with. DIR must be new, empty or an earlier demo's, whose lake is then replaced.`,
		Example: `  wapgate demo
  wapgate demo /tmp/lake --format json
  wapgate demo --serve    # review, sign and publish in a browser`,
		Args: mayTake,
	}
	formatName := formatFlag(cmd)
	serve := cmd.Flags().Bool("serve", false, "in place of the story, open the review page on the lake")
	listen := cmd.Flags().String("listen", "", "with --serve, the `ADDR` to listen on (default 127.0.0.1:8470)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *listen != "" && !*serve {
			return usageError(cmd, errors.New("--listen needs --serve"))
		}
		dir := "wapgate-demo"
		if len(args) > 0 {
			dir = filepath.Clean(args[0])
		}
		ctx, asJSON := cmd.Context(), *formatName == "json"
		a.progress.Update("Writing the lake", 0, 0)
		lake, err := fixtures.Retail(ctx, dir)
		if err != nil {
			return err
		}
		narrator := demo.NewNarrator(a.stdout, a.progress)
		if asJSON {
			narrator = demo.NewNarrator(io.Discard, a.progress)
		}
		narrator.Introduce(dir)
		a.options.Config = lake.Config()
		if *serve {
			narrator.InviteToSign(dir)
			how := serving{listen: *listen, format: *formatName, open: view.ReviewPath(fixtures.Simulation)}
			return a.serve(ctx, how)
		}
		return a.open(ctx, func(e *engine.Engine) error {
			steps, err := demo.Tell(ctx, e.As("planner"), lake, narrator)
			if err != nil {
				return err
			}
			narrator.Invite(steps, invocation(), dir, lake)
			if asJSON {
				return render.JSON(a.stdout, map[string]any{"dir": lake.Dir, "config": lake.Config(), "steps": steps})
			}
			return nil
		})
	}
	return cmd
}

// invocation is what starts this program from the user's shell. `go run` keeps
// its binary in a folder that may not outlive it.
func invocation() string {
	if strings.Contains(os.Args[0], string(filepath.Separator)+"go-build") {
		return "go run ./cmd/wapgate"
	}
	return view.ShellWord(os.Args[0])
}
