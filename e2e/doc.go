// Package e2e tests Warmgate in front of real engines with real clients.
// The tests need the build tag e2e and what install.sh installs: see README.md.
package e2e
