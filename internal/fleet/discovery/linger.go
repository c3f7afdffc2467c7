package discovery

import "time"

// A lingerer keeps an endpoint for a moment after it vanishes. One that moves between slices may be
// taken out of the first before it is put in the second, and must not lose its replica's state.
type lingerer struct {
	linger time.Duration
	missed map[endpoint]time.Time // zero for those that are listed
}

// add returns listed and those that linger, and whether there are any.
func (l *lingerer) add(listed []endpoint, now time.Time) (all []endpoint, lingering bool) {
	before := l.missed
	all, l.missed = listed, map[endpoint]time.Time{}
	present := map[endpoint]bool{}
	for _, e := range listed {
		l.missed[e], present[e.place()] = time.Time{}, true
	}
	for e, missed := range before {
		if missed.IsZero() {
			missed = now
		}
		if !present[e.place()] && now.Sub(missed) < l.linger {
			l.missed[e], lingering = missed, true
			e.vanished = true
			all = append(all, e)
		}
	}
	return all, lingering
}

// place is e without its conditions.
func (e endpoint) place() endpoint {
	return endpoint{host: e.host, port: e.port, pod: e.pod, podID: e.podID}
}
