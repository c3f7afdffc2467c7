// Package templates holds the router's rendering of published chat templates to that of vLLM and SGLang, which need no
// weights for it. Its tests need the e2e build tag, and what e2e/install.sh installs.
package templates
