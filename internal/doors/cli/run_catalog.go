package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/wapgate/wapgate/engine"
	"github.com/wapgate/wapgate/internal/guard"
)

// catalogGrace is how long the requests that a command leaves in flight may take to end.
const catalogGrace = 30 * time.Second

// loopback resolves the address at which run serves the catalog. Without one, any free port will do.
func loopback(address string) (*net.TCPAddr, error) {
	resolved, err := net.ResolveTCPAddr("tcp", cmp.Or(address, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("can't listen on %q: %w; write HOST:PORT, such as 127.0.0.1:8471", address, err)
	}
	if !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("run listens on loopback only, and %s is not; engines on other machines need `wapgate serve`", address)
	}
	return resolved, nil
}

// whileServing serves the view of a branch for as long as job runs, and gives job the variables
// that reach it. Unless it returns an error, every request has been answered.
func (a *app) whileServing(ctx context.Context, e *engine.Engine, branch string, address *net.TCPAddr, job func(env ...string) error) error {
	token, actor := rand.Text(), a.actor()
	view, err := e.GuardedCatalog(ctx, engine.GuardOptions{Branch: branch, Login: func(r *http.Request) (string, error) {
		given, isBearer := guard.BearerToken(r)
		if !isBearer || subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 {
			return "", errors.New("send this run's WAPGATE_CATALOG_TOKEN, in the header `Authorization: Bearer TOKEN`")
		}
		return actor, nil
	}})
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("the catalog can't be served (%w)", err)
	}
	web := &http.Server{Handler: view, ReadHeaderTimeout: 10 * time.Second}
	served := make(chan error, 1)
	go func() { served <- web.Serve(listener) }()

	failure := job("WAPGATE_CATALOG_URI=http://"+listener.Addr().String()+guard.Path,
		"WAPGATE_CATALOG_TOKEN="+token, "WAPGATE_CATALOG_WAREHOUSE="+guard.BranchWarehouse+branch)

	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), catalogGrace)
	defer cancel()
	if web.Shutdown(grace) != nil {
		_ = web.Close() // This cancels what is left, and the run fails either way.
		return cmp.Or(failure, fmt.Errorf("a request to the catalog was still open %v after the command ended", catalogGrace))
	}
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("the catalog stopped answering (%w)", err)
	}
	return failure
}
