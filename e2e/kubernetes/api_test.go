//go:build e2e && linux

package kubernetes

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// An api is a server that speaks JSON, with its bearer token.
type api struct {
	client     *http.Client
	url, token string
}

// object is JSON to send.
type object = map[string]any

func newAPI(roots *x509.CertPool, token string) api {
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	return api{&http.Client{Transport: transport, Timeout: 30 * time.Second}, "https://" + net.JoinHostPort(apiHost, apiPort), token}
}

// Each request has its own connection, as if a load balancer had placed it.
var podClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 5 * time.Minute}

func podAPI(ip, port, token string) api {
	return api{podClient, "http://" + net.JoinHostPort(ip, port), token}
}

// open returns an error for any status but 2xx.
func (a api) open(method, path string, body any) (*http.Response, error) {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequest(method, a.url+path, &encoded)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := a.client.Do(request)
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer func() { _ = response.Body.Close() }()
	text, _ := io.ReadAll(response.Body)
	return nil, fmt.Errorf("%s %s: %s: %s", method, request.URL, response.Status, text)
}

// call decodes the reply into out, unless that is nil. A *string gets it as it is.
func (a api) call(method, path string, body, out any) error {
	response, err := a.open(method, path, body)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil || out == nil {
		return err
	}
	if raw, ok := out.(*string); ok {
		*raw = string(text)
		return nil
	}
	return json.Unmarshal(text, out)
}

func (a api) get(path string, out any) error { return a.call(http.MethodGet, path, nil, out) }

func corePath(namespace, resource, name string) string {
	return "/api/v1/namespaces/" + namespace + "/" + resource + "/" + name
}

func podPath(pod *corev1.Pod) string { return corePath(pod.Namespace, "pods", pod.Name) }

func slicesPath(namespace string) string {
	return "/apis/discovery.k8s.io/v1/namespaces/" + namespace + "/endpointslices"
}

// An endpoint is a pod that kube-proxy and DNS would give to a Service's clients.
type endpoint struct{ pod, ip, firstPort string }

func (a api) endpoints(namespace, service string) ([]endpoint, error) {
	var list discoveryv1.EndpointSliceList
	err := a.get(slicesPath(namespace)+"?labelSelector="+discoveryv1.LabelServiceName+"="+service, &list)
	var ready []endpoint
	for _, slice := range list.Items {
		for _, e := range slice.Endpoints {
			if *e.Conditions.Ready {
				ready = append(ready, endpoint{pod: e.TargetRef.Name, ip: e.Addresses[0]})
				if len(slice.Ports) > 0 {
					ready[len(ready)-1].firstPort = fmt.Sprint(*slice.Ports[0].Port)
				}
			}
		}
	}
	return ready, err
}
