package queue

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/probes/internal/launch"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

// runConfig is how this host would run a task.
type runConfig struct {
	plan    *plan.Plan // its engines are those that the task may use, in the order to try them
	host    launch.Host
	profile plan.Profile
}

// builtIn returns a plan with the engines whose standard programs are on the PATH.
func builtIn() *plan.Plan {
	p := plan.Default("")
	for _, kind := range plan.Kinds {
		if e := (plan.Engine{Name: kind, Kind: kind}); launch.ProgramOf(e, "") != "" {
			p.Engines = append(p.Engines, e)
		}
	}
	return p
}

type loadedPlan struct {
	*plan.Plan
	err error
}

func (r *runner) planAt(path string) (*plan.Plan, error) {
	if _, read := r.plans[path]; !read {
		p, err := plan.Load(path)
		r.plans[path] = loadedPlan{p, err}
	}
	return r.plans[path].Plan, r.plans[path].err
}

// configFor returns how this host would run t, or why it cannot. The host's plan overrides the task's own.
func (r *runner) configFor(t Task) (o runConfig, whyNot string) {
	source, profile := r.hostPlan, plan.ProfileOf(t.Model)
	if t.Plan != "" {
		own, err := r.planAt(t.Plan)
		if err != nil {
			return o, "their plan cannot be read: " + err.Error()
		}
		at := slices.IndexFunc(own.Profiles, func(p plan.Profile) bool { return p.ID == t.Profile })
		if at < 0 {
			return o, fmt.Sprintf("%s no longer has the profile %s", t.Plan, t.Profile)
		}
		source = cmp.Or(source, own)
		profile = own.Profiles[at]
	}
	// A deferred profile's task runs only after the user has retried it, so the deferral no longer applies. Remote
	// code is trusted only if both the task and the current plan allow it.
	profile.Model = t.Model
	profile.Revision = t.Revision
	profile.TensorParallel = t.TensorParallel
	profile.Deferred = ""
	profile.TrustRemoteCode = profile.TrustRemoteCode && t.RemoteCode

	p := *cmp.Or(source, r.builtIn)
	p.Launch.GPUType = cmp.Or(plan.GPUType(r.options.GPUType), p.Launch.GPUType)
	if _, seen := r.hosts[p.File]; !seen {
		r.hosts[p.File] = launch.HostOf(p.Launch, r.setup.GPUs)
	}
	o = runConfig{plan: &p, host: r.hosts[p.File], profile: profile}
	topology, err := plan.ParseTopology(t.Shape)
	p.Topologies = []plan.Topology{topology}
	p.Profiles = []plan.Profile{profile}
	p.Campaign = nil
	allowed := r.catalog.Frameworks(t.GPUType, t.TaskType)
	p.Engines = slices.DeleteFunc(slices.Clone(p.Engines), func(e plan.Engine) bool {
		name := plan.Framework(e.Name)
		return t.Framework != "" && name != t.Framework || t.Framework == "" && allowed != nil && !slices.Contains(allowed, name)
	})
	switch needed := topology.Workers() * t.TensorParallel; {
	case err != nil:
		return o, err.Error()
	case t.GPUType != o.host.GPUType:
		return o, fmt.Sprintf("they are for %s, and this host is %s", t.GPUType, o.host.GPUType)
	case len(p.Engines) == 0:
		return o, "this host has no " + cmp.Or(t.Framework, "framework that they may use") + "; see --plan"
	case o.host.GPUs > 0 && needed > o.host.GPUs:
		return o, fmt.Sprintf("they need %d GPUs, and this host has %d", needed, o.host.GPUs)
	}
	// Engines whose program is missing are dropped, or a runner with the wrong PATH would fail every task of the
	// queue.
	first := p.Engines[0].Name
	if p.Engines = slices.DeleteFunc(p.Engines, func(e plan.Engine) bool { return missing(e, p.Dir) }); len(p.Engines) == 0 {
		return o, fmt.Sprintf("the program of %s is not on this host; install it, or correct the plan", first)
	}
	return o, ""
}

// missing reports whether an engine's program is not on this host. It is false for a program with a placeholder or a
// PATH of its own, which only a launch can check.
func missing(e plan.Engine, dir string) bool {
	words := slices.Concat(e.Command, e.Program)
	if len(words) > 0 && strings.Contains(words[0], "{") || cmp.Or(e.Env["PATH"], e.Prefill.Env["PATH"], e.Decode.Env["PATH"]) != "" {
		return false
	}
	return launch.ProgramOf(e, dir) == ""
}
