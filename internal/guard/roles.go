package guard

import "slices"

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
