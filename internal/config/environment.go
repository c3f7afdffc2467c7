package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/internal/human"
)

const (
	configVariable     = "WARMGATE_CONFIG"
	apiKeysVariable    = "WARMGATE_API_KEYS"
	backendKeyVariable = "WARMGATE_BACKEND_KEY"
	handoffKeyVariable = "WARMGATE_HANDOFF_KEY"
	adminTokenVariable = "WARMGATE_ADMIN_TOKEN"
	clusterKeyVariable = "WARMGATE_CLUSTER_KEY"
)

var secretVariables = []string{apiKeysVariable, backendKeyVariable, handoffKeyVariable, adminTokenVariable, clusterKeyVariable}

// listItem is a run of non-spaces, in which spaces may follow a comma: "gpu1:8000, weight=2" is one item.
var listItem = regexp.MustCompile(`(?:,\s*|\S)+`)

// environment holds the variables that start with WARMGATE, in any case.
type environment map[string]string

func newEnvironment(environ []string) environment {
	env := environment{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(strings.ToUpper(name), "WARMGATE") {
			env[name] = strings.TrimSpace(value)
		}
	}
	return env
}

// layer treats an empty variable as unset, since deployment templates write them. The exception is
// the clients' keys, where that would turn authentication off.
func (env environment) layer() (layer, error) {
	for _, name := range []string{apiKeysVariable, apiKeysVariable + "_FILE"} {
		if value, set := env[name]; set && value == "" && env[apiKeysVariable]+env[apiKeysVariable+"_FILE"] == "" {
			return nil, fmt.Errorf("%s is set but empty; to serve without client keys, unset it", name)
		}
	}
	l := layer{}
	known := append([]string{configVariable}, secretVariables...)
	for _, s := range new(builder).settings() {
		name := variable(s.name)
		known = append(known, name)
		if env[name] == "" {
			continue
		}
		texts := []string{env[name]}
		if s.value.IsList() {
			texts = listItem.FindAllString(env[name], -1)
		}
		for _, text := range texts {
			l[s.name] = append(l[s.name], item{origin(name), text})
		}
	}
	return l, env.checkSpelling(known)
}

// checkSpelling refuses near misses only: Kubernetes injects WARMGATE_PORT and the like for a
// service named warmgate, and other commands have variables of their own.
func (env environment) checkSpelling(known []string) error {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		meant, edits := human.Nearest(name, known)
		nearMiss := 2
		if len(meant) <= len("WARMGATE_JOIN") {
			nearMiss = 1 // Two edits can turn a short name into an unrelated one.
		}
		if name != meant && edits <= nearMiss {
			return fmt.Errorf("unknown variable %s; did you mean %s?", name, meant)
		}
	}
	return nil
}
