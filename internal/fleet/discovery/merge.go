package discovery

import (
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
)

// merge makes replicas of the look-ups' endpoints, such that no two share a name or a URL. A static
// replica comes first, then one that is not terminating, then that of the older look-up.
func merge(static []config.Backend, lookups []*lookup) map[fleet.Source][]config.Backend {
	if len(lookups) == 0 {
		return nil
	}
	urls, names := map[string]bool{}, map[string]*lookup{} // a static replica's look-up is nil
	for _, b := range static {
		urls[b.URL()], names[b.Name] = true, nil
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
					if holder != nil && holder != l && tellApart(lookups, holder, l) {
						return merge(static, lookups)
					}
					continue
				}
				urls[b.URL()], names[b.Name] = true, l
				found[l.origin()] = append(found[l.origin()], b)
				l.replicas++
			}
		}
	}
	return found
}

// tellApart puts ports in the names of the younger of two look-ups that have found engines in the same
// pod. It reports false if they are there already.
func tellApart(lookups []*lookup, a, b *lookup) bool {
	var younger *lookup
	for _, l := range lookups {
		if l == a || l == b {
			younger = l
		}
	}
	changed := !younger.withPort
	younger.withPort = true
	return changed
}

func (l *lookup) origin() fleet.Source {
	if l.Method == config.Kubernetes {
		return fleet.FromKubernetes
	}
	return fleet.FromDNS
}
