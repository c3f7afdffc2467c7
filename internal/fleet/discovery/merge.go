package discovery

import (
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
)

// merge makes replicas of the look-ups' endpoints, such that no two share a name or a URL. In a clash, a static
// replica wins, then one that is not terminating, then the one from the older look-up.
func merge(static []config.Backend, lookups []*lookup) map[fleet.Source][]config.Backend {
	if len(lookups) == 0 {
		return nil
	}
	urls := map[string]bool{}
	names := map[string]*lookup{} // a static replica's look-up is nil
	for _, b := range static {
		urls[b.URL()] = true
		names[b.Name] = nil
	}
	for _, l := range lookups {
		l.replicas = 0
	}
	found := map[fleet.Source][]config.Backend{}
	for _, terminating := range []bool{false, true} {
		for _, l := range lookups {
			for _, e := range l.endpoints {
				b := l.backend(e)
				if e.terminating != terminating || e.notReady || urls[b.URL()] {
					continue
				}
				if holder, taken := names[b.Name]; taken {
					if holder != nil && holder != l && addPortsToNames(lookups, holder, l) {
						return merge(static, lookups)
					}
					continue
				}
				urls[b.URL()] = true
				names[b.Name] = l
				found[l.origin()] = append(found[l.origin()], b)
				l.replicas++
			}
		}
	}
	return found
}

// addPortsToNames makes the newer of two look-ups put ports in its replicas' names, because both have found
// engines in the same pod. It reports false if that look-up already does.
func addPortsToNames(lookups []*lookup, a, b *lookup) bool {
	var newer *lookup
	for _, l := range lookups {
		if l == a || l == b {
			newer = l
		}
	}
	changed := !newer.withPort
	newer.withPort = true
	return changed
}

func (l *lookup) origin() fleet.Source {
	if l.Method == config.Kubernetes {
		return fleet.FromKubernetes
	}
	return fleet.FromDNS
}
