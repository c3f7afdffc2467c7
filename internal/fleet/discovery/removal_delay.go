package discovery

import "time"

// A removalDelay keeps an endpoint for a moment after it is no longer listed. An endpoint that moves between
// slices may be taken out of the first before it is put in the second, and must not lose its replica's state.
type removalDelay struct {
	delay        time.Duration
	missingSince map[endpoint]time.Time // when each endpoint went missing; zero for those that are listed
}

// add returns the listed endpoints and those that are still within their delay, and whether there are any of the
// latter.
func (l *removalDelay) add(listed []endpoint, now time.Time) (all []endpoint, delayed bool) {
	before := l.missingSince
	all = listed
	l.missingSince = map[endpoint]time.Time{}
	present := map[endpoint]bool{}
	for _, e := range listed {
		l.missingSince[e] = time.Time{}
		present[e.withoutConditions()] = true
	}
	for e, missingSince := range before {
		if missingSince.IsZero() {
			missingSince = now
		}
		if !present[e.withoutConditions()] && now.Sub(missingSince) < l.delay {
			l.missingSince[e] = missingSince
			delayed = true
			e.unlisted = true
			all = append(all, e)
		}
	}
	return all, delayed
}

// withoutConditions returns only the fields of e that say where it is and which pod it is.
func (e endpoint) withoutConditions() endpoint {
	return endpoint{host: e.host, port: e.port, pod: e.pod, podID: e.podID}
}
