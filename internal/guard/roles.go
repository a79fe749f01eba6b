package guard

import (
	"cmp"
	"slices"

	"github.com/wapgate/wapgate/internal/guard/rest"
)

// roles are those that `people` gives the actor, and those that come with the login.
func (c call) roles() []string {
	if c.actor == "" {
		return nil
	}
	roles := c.Config.RolesOf(c.actor)
	if c.granted != nil {
		if granted, err := c.granted(); err == nil {
			return slices.Concat(roles, granted)
		}
	}
	return roles
}

// rolesFault ends a refusal with why the login brought no roles, if it failed to.
func (c call) rolesFault() string {
	if c.actor != "" && c.granted != nil {
		if _, err := c.granted(); err != nil {
			return ". This login's own roles are unknown: " + err.Error()
		}
	}
	return ""
}

// needOwner refuses a deed unless the actor holds the role that owns the table.
func (c call) needOwner(name, deed string) error {
	rules, _ := c.Config.Table(name)
	switch {
	case rules.Owner == "":
		return rest.Forbidden("wapgate: only the owner of %s may %s, and it has none; name one under tables.%[1]s.owner", name, deed)
	case !slices.Contains(c.roles(), rules.Owner):
		who := cmp.Or(c.actor, "a caller without a login")
		return rest.Forbidden("wapgate: only the owner of %s (the role %s) may %s, and %s does not hold that role; have an owner do it under their own login%s", name, rules.Owner, deed, who, c.rolesFault())
	}
	return nil
}
