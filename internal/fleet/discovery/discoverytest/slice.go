package discoverytest

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
)

const apiVersion = "discovery.k8s.io/v1"

// Slice makes an EndpointSlice named SERVICE-SUFFIX. Ports are words such as "8000" and "http=8000".
// An endpoint is "POD[/UID] ADDRESS [ready|not-ready|terminating|stopping]", with the pod "-" for none. A
// stopping pod is terminating and no longer serving. With no third word, its conditions are unset.
func Slice(name, ports string, endpoints ...string) discoveryv1.EndpointSlice {
	service, _, _ := strings.Cut(name, "-")
	slice := discoveryv1.EndpointSlice{
		APIVersion: apiVersion, Kind: "EndpointSlice",
		Name: name, Namespace: Namespace, Labels: map[string]string{discoveryv1.LabelServiceName: service},
		AddressType: discoveryv1.AddressTypeIPv4,
	}
	for port := range strings.FieldsSeq(ports) {
		name, text, named := strings.Cut(port, "=")
		if !named {
			name, text = "", port
		}
		number, _ := strconv.Atoi(text)
		slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &name, Port: new(int32(number)), Protocol: new(corev1.ProtocolTCP)})
	}
	for _, text := range endpoints {
		words := strings.Fields(text)
		endpoint := discoveryv1.Endpoint{Addresses: words[1:2]}
		if pod, _, _ := strings.Cut(words[0], "/"); pod != "-" {
			endpoint.TargetRef = &corev1.ObjectReference{Kind: "Pod", Name: pod, UID: types.UID(words[0])}
		}
		if len(words) > 2 {
			ready, terminating := words[2] == "ready", words[2] == "terminating"
			endpoint.Conditions = discoveryv1.EndpointConditions{
				Ready: &ready, Serving: new(ready || terminating), Terminating: new(terminating || words[2] == "stopping"),
			}
		}
		if strings.Contains(words[1], ":") {
			slice.AddressType = discoveryv1.AddressTypeIPv6
		}
		slice.Endpoints = append(slice.Endpoints, endpoint)
	}
	return slice
}
