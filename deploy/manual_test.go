package deploy_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"
)

var relativeLink = regexp.MustCompile(`\]\(([^):#\s]+)[)#]`)

func TestAnArchiveHoldsAllThatItsManualLinksTo(t *testing.T) {
	out := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "deploy/manual.sh", out)
	cmd.Dir = ".."
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	archive := os.DirFS(out)
	pages, _ := fs.Glob(archive, "docs/*.md") // The README's links fail if there are none.
	for _, page := range append(pages, "README.md") {
		text, err := fs.ReadFile(archive, page)
		if err != nil {
			t.Fatal(err)
		}
		for _, link := range relativeLink.FindAllStringSubmatch(string(text), -1) {
			target := path.Join(path.Dir(page), link[1])
			if _, err := fs.Stat(archive, target); err != nil && !strings.HasPrefix(target, "deploy/helm/warmgate/") {
				t.Errorf("%s links to %s, which an archive lacks", page, target)
			}
		}
	}
}
