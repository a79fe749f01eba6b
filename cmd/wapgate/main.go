// Command wapgate is branch protection for Apache Iceberg.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	_ "github.com/wapgate/wapgate/cmd/wapgate/internal/startup"
	_ "github.com/wapgate/wapgate/cmd/wapgate/internal/startup/plurals"
	_ "github.com/wapgate/wapgate/engine/cloud"
	"github.com/wapgate/wapgate/internal/doors/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop. A second one ends the process.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
