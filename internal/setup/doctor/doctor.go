// Package doctor tries each part of a setup, going on past whatever fails.
package doctor

import (
	"context"
	"fmt"
	"strings"

	"github.com/wapgate/wapgate/internal/config"
	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/measure/reader"
	"github.com/wapgate/wapgate/internal/support/option"
	"github.com/wapgate/wapgate/internal/trust"
)

// Diagnosis is the result of Run.
type Diagnosis struct {
	// OK reports that no probe failed. Warnings don't count.
	OK     bool    `json:"ok"`
	Probes []Probe `json:"probes"`
}

// Probe is one thing that was tried.
type Probe struct {
	// Area is config, catalog, table, state or keys.
	Area string `json:"area"`
	// Status is ok, warn or fail.
	Status  string `json:"status"`
	Message string `json:"message"`
}

func (d *Diagnosis) add(area, status, format string, args ...any) {
	d.Probes = append(d.Probes, Probe{area, status, fmt.Sprintf(format, args...)})
	d.OK = d.OK && status != "fail"
}

// failed records err, if there is one.
func (d *Diagnosis) failed(area string, err error) bool {
	if err != nil {
		d.add(area, "fail", "%s", option.WithFlags(err))
	}
	return err != nil
}

// Misconfigured is the diagnosis when nothing can be tried.
func Misconfigured(err error) *Diagnosis {
	d := new(Diagnosis)
	d.failed("config", err)
	return d
}

// Options are those of engine.DoctorOptions.
type Options struct{ ReadOnly, Repair bool }

// examination is one call of Run.
type examination struct {
	*Diagnosis
	Options
	cfg   *config.Config
	state trust.Clerk
}

// Run tries each part of a setup. policyFault is why its policies don't load, or nil.
func Run(ctx context.Context, state trust.Clerk, policyFault error, opts Options) *Diagnosis {
	d := &examination{Diagnosis: &Diagnosis{OK: true}, Options: opts, cfg: state.Config, state: state}
	if !d.failed("config", policyFault) {
		d.add("config", "ok", "%s and its policies load", d.cfg.Path)
	}
	d.probeOmissions()
	cat, err := catalogs.Open(ctx, d.cfg.Catalog)
	if d.failed("catalog", err) {
		cat = catalogs.Offline{}
	} else {
		defer catalogs.Close(cat) //nolint:errcheck // Nothing is left to write.
		if d.probeFitness(cat) {
			d.probeCatalog(ctx, cat)
		}
	}
	d.probeSettings(cat)
	d.probeState(ctx)
	d.probeKeys(ctx)
	readers := reader.NewOpener(d.cfg, cat, state.Ledger, "", nil)
	d.probeMaskKey(ctx, readers.Lake(), readers.Masks)
	for i, probe := range d.Probes {
		d.Probes[i].Message = readers.Masks.HideInText(ctx, probe.Message)
	}
	return d.Diagnosis
}

// probeOmissions names all that is left out, with what each pattern under `skip` matches.
func (d *examination) probeOmissions() {
	for _, o := range d.cfg.LeftOut {
		status := "warn"
		if o.Expected {
			status = "ok"
		}
		d.add("config", status, "%s: %s", o.Summary, strings.Join(o.Names, ", "))
	}
}
