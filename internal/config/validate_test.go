package config

import "testing"

func TestSettingsThatConflict(t *testing.T) {
	for line, want := range map[string]string{
		"listen: 127.0.0.1:8081":  "c.yaml:2: listen: listen and admin-listen are both",
		"max-body: 3GiB":          "c.yaml:2: max-body: max-buffered (2147483648 bytes) must be at least",
		"tls-key: pem":            "c.yaml:2: tls-key: tls-cert and tls-key must be set together",
		"backend-tls-cert: pem":   "backend-tls-cert and backend-tls-key must be set together",
		"admin-tls: true":         "c.yaml:2: admin-tls: needs tls-cert",
		"backend-ca: missing.pem": "c.yaml:2: backend-ca: stat missing.pem",
	} {
		launch{yaml: "backend: a:1\n" + line, files: map[string]string{"pem": ""}}.refused(t, want)
	}
	launch{args: "--backend a:1 --listen 127.0.0.1:0 --admin-listen 127.0.0.1:0"}.load(t)
}

func TestEngineKeyIsNotLentToStrangers(t *testing.T) {
	key := []string{"WARMGATE_BACKEND_KEY=hunter2"}
	for _, address := range []string{":80", "0.0.0.0:80", "[::]:80", "router.example:80"} {
		args := "--backend a:1 --listen " + address
		launch{args: args, env: key}.refused(t, "--allow-anonymous")
		launch{args: args + " --allow-anonymous", env: key}.load(t)
		launch{args: args, env: append([]string{"WARMGATE_API_KEYS=k"}, key...)}.load(t)
		launch{args: args}.load(t)
	}
	for _, address := range []string{"127.0.0.2:80", "[::1]:80", "localhost:80"} {
		launch{args: "--backend a:1 --listen " + address, env: key}.load(t)
	}
}
