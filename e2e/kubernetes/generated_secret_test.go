//go:build e2e && linux

package kubernetes

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

// lastRelease is the commit whose chart this one must be able to upgrade.
const lastRelease = "5c7b385"

func TestGeneratedSecret(t *testing.T) {
	c := startControlPlane(t)
	c.run(t, "kubectl", "apply", "--filename=testdata/cluster.yaml")
	startKubelet(t, c)
	values := []string{"--set=engines.backend[0].service=whole,replicaCount=0"}
	secret := func(t *testing.T, name string) string {
		t.Helper()
		var secret corev1.Secret
		kit.Must(t, c.get(corePath(routerNamespace, "secrets", name), &secret))
		kit.Equal(t, "values in "+name, len(secret.Data), 2)
		return fmt.Sprintf("%s", secret.Data)
	}

	t.Run("rendered and applied twice", func(t *testing.T) {
		var secrets [2]string
		for i := range secrets {
			c.apply(t, c.run(t, "helm", append([]string{"template", "warmgate", chartDir, "--skip-tests", "--namespace=" + routerNamespace}, values...)...))
			c.run(t, "kubectl", "wait", "job", "warmgate-init", "--for=condition=Complete", "--timeout=2m")
			c.run(t, "kubectl", "delete", "job", "warmgate-init")
			secrets[i] = secret(t, "warmgate-generated")
		}
		kit.Equal(t, "it is unchanged", secrets[0] == secrets[1], true)

		job := (&release{controlPlane: c}).as(t, "warmgate-init")
		wantError(t, job.get(corePath(routerNamespace, "secrets", "keys"), nil), "403 Forbidden")
		wantError(t, job.call(http.MethodPost, corePath(routerNamespace, "secrets", ""), object{"metadata": object{"name": "other"}}, nil), "403 Forbidden")
	})

	t.Run("upgraded from the last release", func(t *testing.T) {
		dir := t.TempDir()
		const script = `git -C ../.. archive "$1" deploy/helm/warmgate | tar -x -C "$2"`
		if output, err := exec.Command("sh", "-c", script, "sh", lastRelease, dir).CombinedOutput(); err != nil {
			t.Fatalf("unpacking %s, which needs the repository's history: %v\n%s", lastRelease, err, output)
		}
		c.run(t, "helm", append([]string{"install", "old", filepath.Join(dir, "deploy/helm/warmgate")}, values...)...)
		inUse := secret(t, "old-warmgate")
		c.run(t, "helm", append([]string{"upgrade", "old", chartDir}, values...)...)
		kit.Equal(t, "the routers' values are kept", secret(t, "old-warmgate-generated") == inUse, true)
		c.run(t, "helm", "rollback", "old")
		kit.Equal(t, "and after a rollback", secret(t, "old-warmgate") == inUse, true)
	})
}
