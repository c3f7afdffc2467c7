package app

import "github.com/warmgate/warmgate/metrics"

func (r *Router) lookupStates() (states []metrics.LookupState) {
	for _, l := range r.discoverer.Status() {
		states = append(states, metrics.LookupState{Lookup: l.Lookup, Up: l.Up, Replicas: l.Replicas})
	}
	return states
}
