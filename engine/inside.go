package engine

import (
	"github.com/wapgate/wapgate/internal/doors/inside"
	"github.com/wapgate/wapgate/internal/trust/ledger"
)

// forDoors has the methods that are no part of the Go API.
type forDoors struct{ *Engine }

func init() {
	inside.Of = func(e any) inside.Engine { return forDoors{e.(*Engine)} }
}

func (e forDoors) Ledger() *ledger.Ledger { return e.state.Ledger }
