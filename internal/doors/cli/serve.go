package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/doors/mcp"
	"github.com/wapgate/wapgate/internal/doors/server"
	"github.com/wapgate/wapgate/internal/present/render"
)

// serving says how to serve. Its zero value takes the config's settings.
type serving struct {
	listen      string
	underscores bool
	format      string
	// open is a page to show in the user's browser, such as view.ReviewPath(branch).
	open string
	// reload hears of SIGHUP. Without it, that signal ends the process.
	reload chan os.Signal
}

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the review page, the API and pre-merge hook, MCP and the guarded catalog",
		Long: `Serve the review page at /, the API at /v1 (see /openapi.yaml), MCP at /mcp and
the guarded Iceberg catalog at /iceberg, and send the cards in the outbox.

Without server.tokens or server.oidc in the config, it listens on loopback only.
It reloads the config, keys and policies when their files change, and on SIGHUP.`,
		Example: `  wapgate serve
  wapgate serve --listen 0.0.0.0:8470 --format json
  curl --fail --json '{"branch": "etl/today"}' localhost:8470/v1/hooks/pre-merge`,
		Args: takes(),
	}
	var how serving
	cmd.Flags().StringVar(&how.listen, "listen", "", "the `ADDR` to listen on (default: server.listen, else 127.0.0.1:8470)")
	cmd.Flags().BoolVar(&how.underscores, "mcp-underscores", false, "name the MCP tools with underscores, for clients that refuse dots")
	formatName := formatFlag(cmd)
	cmd.Flags().Lookup("format").Usage = "how to print the address and the log"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		how.format = *formatName
		how.reload = make(chan os.Signal, 1)
		signal.Notify(how.reload, syscall.SIGHUP)
		defer signal.Stop(how.reload)
		return a.serve(cmd.Context(), how)
	}
	return cmd
}

// serve prints the server's address, and serves until ctx ends.
func (a *app) serve(ctx context.Context, how serving) error {
	a.progress.Stop()
	// Many audits run at once, and they would fight over one progress line.
	a.options.Progress = nil
	log := slog.New(slog.NewTextHandler(a.stderr, nil))
	if how.format == "json" {
		log = slog.New(slog.NewJSONHandler(a.stderr, nil))
	}
	s, err := server.New(ctx, server.Options{
		Engine: a.options, Reload: how.reload,
		Actor: a.actor(), Version: version(), MCPUnderscores: how.underscores, Log: log,
	})
	if err != nil {
		return err
	}
	defer s.Close()
	listener, url, err := s.Listen(how.listen)
	if err != nil {
		return err
	}
	if err := a.print(how.format, map[string]string{"url": url}, "wapgate is at "+url+how.open); err != nil {
		return errors.Join(err, listener.Close())
	}
	if how.open != "" && render.Detect(a.stdout).Terminal {
		go openBrowser(url + how.open)
	}
	return s.Serve(ctx, listener)
}

// openBrowser is a courtesy. The address has been printed, so a failure needs no word.
func openBrowser(url string) {
	switch {
	case runtime.GOOS == "darwin":
		_ = exec.Command("open", url).Run()
	case os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "":
		_ = exec.Command("xdg-open", url).Run()
	}
}

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Give an agent the branch tools, over MCP on stdin and stdout",
		Long: `Speak the Model Context Protocol on stdin and stdout. An agent can list, create
and audit branches. It can publish one only with a person's approval.`,
		Example: `  wapgate mcp --config /lake/wapgate.yaml --as assistant
  wapgate mcp --underscores    # dxp_lakehouse_branch_list, and so on`,
		Args: takes(),
	}
	opts := mcp.Options{Version: version()}
	cmd.Flags().BoolVar(&opts.Underscores, "underscores", false, "name the tools with underscores, for clients that refuse dots")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		a.options.Progress = nil
		return a.open(cmd.Context(), func(e *engine.Engine) error {
			if err := mcp.Serve(cmd.Context(), e, opts, a.stdin, a.stdout); cmd.Context().Err() == nil {
				return err
			}
			return nil
		})
	}
	return cmd
}
