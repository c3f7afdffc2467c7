package discovery

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

// answerFrom turns all of a service's slices into an answer. Its endpoints may still hold duplicates.
func (s service) answerFrom(all []discoveryv1.EndpointSlice) answer {
	if len(all) == 0 {
		// A Service with no pods still has an empty slice, so this one does not exist. Its last list is dropped,
		// because other pods will get those addresses.
		return answer{listed: true, err: fmt.Errorf("namespace %s has no EndpointSlice of a service named %s; check both names, and that the service has a selector",
			s.namespace, s.lookup.Name)}
	}
	all = slices.DeleteFunc(all, func(slice discoveryv1.EndpointSlice) bool { return len(slice.Endpoints) == 0 })
	if len(all) == 0 {
		return answer{listed: true}
	}
	portIn, err := choosePort(s.lookup, all)
	if err != nil {
		return answer{err: err}
	}
	var endpoints []endpoint
	for _, slice := range all {
		port := portIn(slice)
		for _, listed := range slice.Endpoints {
			if e, ok := endpointOf(listed, port); ok {
				endpoints = append(endpoints, e)
			}
		}
	}
	return answer{endpoints: endpoints, listed: true}
}

// endpointOf reads unset conditions as the API says to: ready, serving, and not terminating.
func endpointOf(listed discoveryv1.Endpoint, port int) (e endpoint, ok bool) {
	if port == 0 || len(listed.Addresses) == 0 {
		return e, false
	}
	address, err := netip.ParseAddr(listed.Addresses[0]) // Any others are the same pod.
	if err != nil || address.Zone() != "" {
		return e, false
	}
	e = endpoint{host: address.String(), port: port, weight: 1}
	// Nothing validates the reference in a slice that was written by hand.
	if ref := listed.TargetRef; ref != nil && ref.Kind == "Pod" && len(validation.IsDNS1123Subdomain(ref.Name)) == 0 {
		e.pod, e.podID = ref.Name, string(ref.UID)
	}
	e.terminating = ptr.Deref(listed.Conditions.Terminating, false)
	e.notReady = !ptr.Deref(listed.Conditions.Ready, true) && !e.terminating
	// A terminating pod is ready only if its service publishes addresses whatever their probes say.
	e.notServing = e.terminating && !ptr.Deref(listed.Conditions.Serving, true) && !ptr.Deref(listed.Conditions.Ready, false)
	return e, true
}

// distinct leaves one endpoint for each pod's name and for each address. Slices are written one by
// one, so they can disagree for a while, and a dual-stack service lists each pod twice.
func distinct(endpoints []endpoint) []endpoint {
	// A pod never stops terminating, so a copy that says otherwise is the old one.
	ending, notServing := map[endpoint]bool{}, map[endpoint]bool{}
	for _, e := range endpoints {
		ending[e.identity()] = ending[e.identity()] || e.terminating
		notServing[e.identity()] = notServing[e.identity()] || e.notServing
	}
	for i, e := range endpoints {
		if ending[e.identity()] {
			endpoints[i].terminating, endpoints[i].notReady = true, false
			endpoints[i].notServing = notServing[e.identity()]
		}
	}
	// IPv4 sorts first, because engines listen on it by default. That holds even if the IPv4 endpoint is not ready
	// yet, or the pod would be a replica at one address and then at another.
	slices.SortFunc(endpoints, func(a, b endpoint) int {
		return cmp.Or(
			falseFirst(a.isIPv6(), b.isIPv6()), falseFirst(a.unlisted, b.unlisted),
			falseFirst(a.terminating, b.terminating), falseFirst(a.notReady, b.notReady),
			compareEndpoints(a, b), cmp.Compare(a.podID, b.podID),
		)
	})
	pods := map[string]bool{}
	addresses := map[endpoint]bool{}
	endpoints = slices.DeleteFunc(endpoints, func(e endpoint) bool {
		address := endpoint{host: e.host, port: e.port}
		if pods[e.pod] || addresses[address] {
			return true
		}
		pods[e.pod] = e.pod != ""
		addresses[address] = true
		return false
	})
	slices.SortFunc(endpoints, compareEndpoints)
	return endpoints
}

// identity is the same for all copies of an endpoint, and differs for a new pod of the same name.
func (e endpoint) identity() endpoint {
	if e.podID != "" {
		return endpoint{pod: e.pod, podID: e.podID}
	}
	return e.withoutConditions()
}

func (e endpoint) isIPv6() bool { return strings.Contains(e.host, ":") }

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}
