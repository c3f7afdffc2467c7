package tenant

// Prepare works out what depends on all the rules, so that no request has to. A router calls it on its own copy.
func (r *Roster) Prepare() {
	group := r.Rules[Default].Cache
	r.oneGroup = group != ""
	for _, rules := range r.Rules {
		r.oneGroup = r.oneGroup && rules.Cache == group
	}
}

// SeparatesCaches reports whether there are tenants that must not share their cached prompts.
func (r *Roster) SeparatesCaches() bool { return r.Several && !r.oneGroup }

// Namespace names the cache of the tenant with that name, or is empty if all tenants share one.
// Engines' caches are keyed by it, so it must be the same in every release.
func (r *Roster) Namespace(name string) string {
	if !r.SeparatesCaches() {
		return ""
	}
	if group := r.For(name).Cache; group != "" {
		return "group:" + group
	}
	return "tenant:" + name
}
