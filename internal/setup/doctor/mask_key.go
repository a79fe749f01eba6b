package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask/token"
	"github.com/wapgate/wapgate/internal/trust/maskkey"
)

// probeMaskKey says which keys the lake's tokens have, and what an import would make of this machine's.
func (d *examination) probeMaskKey(ctx context.Context, governed *lake.Lake, masks maskkey.Restrictions) {
	keys, err := maskkey.Read(ctx, d.state.Ledger, d.state.Now())
	if err != nil {
		return // The state's probes have reported it.
	}
	columns, err := keys.OnMain(ctx, governed, masks)
	if err != nil && d.OK {
		d.failed("keys", err)
	}
	if len(columns) == 0 {
		return
	}
	for _, c := range columns {
		switch retired := slices.ContainsFunc(c.Keys, keys.IsRetired); {
		case retired && d.state.Config.IsSideTable(c.Table):
			d.add("keys", "warn", "%s %s", c.Name(), maskkey.SetAsideAdvice)
		case len(c.Keys) > 1:
			d.add("keys", "warn", "%s mixes tokens under the mask keys %s, so one person may count as two; load its table again", c.Name(), strings.Join(c.Keys, " and "))
		case retired:
			d.add("keys", "warn", "%s holds tokens under a retired mask key; load its table again", c.Name())
		}
	}
	switch inForce := keys.InForce(columns); len(inForce) {
	case 0:
		d.add("keys", "ok", "no publish has sealed a mask key yet")
	case 1:
		d.add("keys", "ok", "the lake's mask key is %s", inForce[0])
	default:
		d.add("keys", "warn", "the lake has the mask keys %s, whose tokens don't join", strings.Join(inForce, " and "))
	}
	if key, err := token.KeyFromEnv(); err == nil {
		d.probeOwnMaskKey(key, keys, columns)
	}
}

// probeOwnMaskKey fails only if no column would take the key, since a lake may have several.
func (d *examination) probeOwnMaskKey(key []byte, keys *maskkey.History, columns []maskkey.Column) {
	id, err := token.KeyID(key)
	if d.failed("keys", err) {
		return
	}
	if known := keys.InForce(columns); len(known) == 0 || slices.Contains(known, id) {
		d.add("keys", "ok", "%s is the key %s", token.KeyVariable, id)
		if token.Padded(key) {
			d.add("keys", "warn", "%s", maskkey.Padding)
		}
		return
	}
	var refusal error
	for i := range columns {
		warnings, err := keys.Admit(key, columns[i:i+1], false, func() ([]maskkey.Column, error) { return columns, nil })
		if refusal = err; err == nil {
			d.add("keys", "warn", "%s", strings.Join(warnings, "; "))
			return
		}
	}
	status := "fail"
	if d.ReadOnly {
		status = "warn" // An audit makes no token.
	}
	d.add("keys", status, "%v", refusal)
}
