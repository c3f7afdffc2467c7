package discovery

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/warmgate/warmgate/internal/config"
)

// choosePort returns a function that gives the engines' port in a slice, or 0 if the slice has none. The port can
// differ between slices, because a service may name a port that its pods number differently.
func choosePort(l config.Lookup, all []discoveryv1.EndpointSlice) (func(discoveryv1.EndpointSlice) int, error) {
	names := map[string]bool{}
	offered := map[string]bool{}
	for _, slice := range all {
		for name, number := range portsOf(slice) {
			names[name] = true
			offered[strings.TrimPrefix(fmt.Sprint(name, "=", number), "=")] = true
		}
	}
	has := "has no TCP ports"
	if len(offered) > 0 {
		has = "has the ports " + strings.Join(slices.Sorted(maps.Keys(offered)), ", ")
	}

	if number, err := strconv.Atoi(l.Port); err == nil {
		numbered := func(slice discoveryv1.EndpointSlice) int {
			// A headless service need not list any port.
			if len(offered) == 0 || slices.Contains(slices.Collect(maps.Values(portsOf(slice))), number) {
				return number
			}
			return 0
		}
		if !slices.ContainsFunc(all, func(slice discoveryv1.EndpointSlice) bool { return numbered(slice) != 0 }) {
			return nil, fmt.Errorf("service %s %s on its pods, and not %d; a number is the targetPort", l.Name, has, number)
		}
		return numbered, nil
	}

	name := l.Port
	switch {
	case name != "" && !names[name]:
		return nil, fmt.Errorf("service %s %s, and none named %s", l.Name, has, name)
	case name != "":
	case len(names) == 1:
		name = slices.Collect(maps.Keys(names))[0]
	case names[l.Each.Scheme]:
		name = l.Each.Scheme
	default:
		return nil, fmt.Errorf("service %s %s; add the engines' port to the look-up, as :NAME or :NUMBER", l.Name, has)
	}
	return func(slice discoveryv1.EndpointSlice) int { return portsOf(slice)[name] }, nil
}

// portsOf gives a slice's TCP ports by name. A service's only port may have the name "".
func portsOf(slice discoveryv1.EndpointSlice) map[string]int {
	ports := map[string]int{}
	for _, port := range slice.Ports {
		if port.Port != nil && ptr.Deref(port.Protocol, corev1.ProtocolTCP) == corev1.ProtocolTCP {
			ports[ptr.Deref(port.Name, "")] = int(*port.Port)
		}
	}
	return ports
}
