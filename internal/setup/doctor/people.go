package doctor

import (
	"maps"
	"slices"

	"github.com/wapgate/wapgate/internal/config"
)

// probePeople warns of the roles that the config needs, and that too few can sign for.
func (d *examination) probePeople() {
	signers, held := 0, []string{}
	for _, name := range slices.Sorted(maps.Keys(d.cfg.People)) {
		if person := d.cfg.People[name]; person.CanSign() {
			signers++
			held = append(held, person.Roles...)
		} else {
			d.add("keys", "warn", "%s has no key or identity, and so cannot approve", name)
		}
	}
	d.add("keys", "ok", "%d of the %d under `people` can sign", signers, len(d.cfg.People))
	for _, name := range slices.Sorted(maps.Keys(d.cfg.Tables)) {
		// An owner that comes from the namespace is checked there.
		owner := d.cfg.Tables[name].Owner
		if rules, _ := d.cfg.Table(name); rules.Owner == "" {
			d.add("keys", "warn", "%s has no owner, so a delete or rollback there is blocked", name)
		} else if owner != "" && !slices.Contains(held, owner) {
			d.add("keys", "warn", "nobody who can sign holds the role %s, which owns %s", owner, name)
		}
		if watch := d.cfg.Tables[name].Watch; watch != nil {
			d.checkApprovers(watch.Approvers, held, "the unusual loads of "+name)
		}
	}
	for _, name := range d.cfg.KPINames() {
		k := d.cfg.KPIs[name]
		d.checkApprovers(k.Approvers, held, "the moves of "+name)
		if k.Period != nil {
			d.checkApprovers(k.Period.Approvers, held, "the periods of "+name)
		}
	}
}

// checkApprovers warns if too few can sign what the config has them approve. held lists a role once for each person.
func (d *examination) checkApprovers(a *config.Approvers, held []string, what string) {
	if a == nil {
		return
	}
	switch holders := len(slices.DeleteFunc(slices.Clone(held), func(role string) bool { return role != a.Role })); {
	case holders == 0:
		d.add("keys", "warn", "nobody who can sign holds the role %s, which approves %s", a.Role, what)
	case holders < a.Count:
		d.add("keys", "warn", "%s need %d of the role %s, and only %d can sign", what, a.Count, a.Role, holders)
	}
}
