// Package discoverytest has a DNS server and a mock of the Kubernetes API, on loopback, for tests.
package discoverytest
