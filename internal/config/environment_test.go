package config

import "testing"

func TestVariables(t *testing.T) {
	c := launch{
		env:   []string{"WARMGATE_CONFIG=w.yaml", "WARMGATE_BACKEND= a:1, name=x\n\tb:2 ", "WARMGATE_RETRIES="},
		files: map[string]string{"w.yaml": "retries: 5"},
	}.load(t)
	equal(t, names(c.Backends), []string{"x", "b:2"})
	equal(t, c.Retries, 5)
	launch{env: []string{"WARMGATE_RETRIES=many"}}.refused(t, `WARMGATE_RETRIES: "many"`)
}

func TestVariablesOfOthersAreLeftAlone(t *testing.T) {
	launch{args: "--backend a:1", env: []string{
		"WARMGATE_PORT=tcp://x:8080", "WARMGATE_SERVICE_HOST=x", "WARMGATE_SERVICE_PORT_HTTP=8080",
		"WARMGATE_PORT_8080_TCP_ADDR=x", "WARMGATE_ADMIN_PORT=x", "WARMGATE_BACKEND_PORT=x",
		"WARMGATE_ADMIN=x", "WARMGATE_CLUSTER_KEY=x", "WARMGATE_BIN=x", "WARMGATE=x",
	}}.load(t)
}

func TestNearMissesAreRefused(t *testing.T) {
	for name, meant := range map[string]string{
		"WARMGATE_API_KEY":  "WARMGATE_API_KEYS",
		"WARMGATE_BACKENDS": "WARMGATE_BACKEND",
		"WARMGATE_MAXBODY":  "WARMGATE_MAX_BODY",
		"warmgate_listen":   "WARMGATE_LISTEN",
	} {
		launch{env: []string{name + "=hunter2"}}.refused(t, "unknown variable "+name+"; did you mean "+meant+"?")
	}
}
