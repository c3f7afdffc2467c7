// Package kubernetes tests the Helm chart, and the routers that it runs, on a real control plane.
// The tests need the build tag e2e and what ../install_kubernetes.sh installs: see ../README.md.
package kubernetes
