package config

import "testing"

func TestSecretVariableRanksBetweenFlagAndFile(t *testing.T) {
	l := launch{
		env:   []string{"WARMGATE_BACKEND_KEY=variable", "WARMGATE_ADMIN_TOKEN=token"},
		yaml:  "backend: a:1\nbackend-key-file: absent",
		files: map[string]string{"key": "flag\n"},
	}
	c := l.load(t)
	equal(t, []string{c.BackendKey, c.AdminToken}, []string{"variable", "token"})
	equal(t, c.Files, []string{"c.yaml"})

	l.args = "--backend-key-file key"
	equal(t, l.load(t).BackendKey, "flag")
}

func TestBadSecrets(t *testing.T) {
	launch{env: []string{"WARMGATE_BACKEND_KEY=hunter2\r\nX: y"}}.refused(t, "WARMGATE_BACKEND_KEY: a secret must be one line")
	launch{env: []string{"WARMGATE_BACKEND_KEY=hunter2", "WARMGATE_BACKEND_KEY_FILE=key"}}.refused(t, "both")
	launch{args: "--admin-token-file token", files: map[string]string{"token": "\n"}}.refused(t, "token: the secret is empty")
	launch{yaml: "\nadmin-token-file: absent"}.refused(t, "c.yaml:2: admin-token-file: open absent")
}

func TestAdminToken(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "token", "from-file\r\n")
	for entry, want := range map[string]string{
		"WARMGATE_ADMIN_TOKEN=direct":     "direct",
		"WARMGATE_ADMIN_TOKEN_FILE=token": "from-file",
		"WARMGATE_RETRIES=irrelevant":     "",
	} {
		token, err := AdminToken([]string{entry})
		equal(t, err, nil)
		equal(t, token, want)
	}
	_, err := AdminToken([]string{"WARMGATE_ADMIN_TOKEN_FILE=absent"})
	wantError(t, err, "WARMGATE_ADMIN_TOKEN_FILE: open absent")
}
