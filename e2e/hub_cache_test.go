//go:build e2e && linux

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/hub"
)

// These are what an engine does with Hugging Face's client.
const (
	downloadModel = `
from huggingface_hub import hf_hub_download
for name in ("config.json", "tokenizer.json", "model.safetensors"):
    hf_hub_download("org/model", name)
`
	loadModel = `
import os
from huggingface_hub import scan_cache_dir, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
try:
    folder = snapshot_download("org/model")
    print(os.path.basename(folder), *sorted(os.listdir(folder)), *scan_cache_dir().warnings)
except LocalEntryNotFoundError:
    print("not cached")
`
)

func TestATokenizerDownloadLeavesTheHubCacheToEngines(t *testing.T) {
	first, second := strings.Repeat("a", 40), strings.Repeat("b", 40)
	var latest atomic.Pointer[string]
	latest.Store(&first)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		commit, file := *latest.Load(), path.Base(r.URL.Path)
		if !slices.Contains([]string{"config.json", "tokenizer.json", "model.safetensors"}, file) {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("X-Repo-Commit", commit)
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(commit+file))))
		http.ServeContent(w, r, file, time.Time{}, strings.NewReader("{}"))
	}))
	defer server.Close()
	home := t.TempDir()
	for name, value := range map[string]string{
		"HF_ENDPOINT": server.URL, "HF_HOME": home, "HF_HUB_CACHE": home + "/hub", "HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_TELEMETRY": "1",
		"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
	} {
		t.Setenv(name, value)
	}
	python := func(script string, env ...string) string {
		var problems strings.Builder
		cmd := exec.CommandContext(t.Context(), installed(t, vllm.program), "-c", script)
		cmd.Env, cmd.Stderr = environment(env...), &problems
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("%v\n%s", err, &problems)
		}
		return strings.TrimSpace(string(output))
	}
	fetchAndLoadOffline := func(want string) {
		t.Helper()
		_, err := hub.Fetch(t.Context(), "org/model")
		must(t, err)
		if have := python(loadModel, "HF_HUB_OFFLINE=1"); have != want {
			t.Errorf("an offline engine finds %q, want %q", have, want)
		}
	}

	fetchAndLoadOffline("not cached")
	python(downloadModel)
	latest.Store(&second)
	fetchAndLoadOffline(first + " config.json model.safetensors tokenizer.json")
}
