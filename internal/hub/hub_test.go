package hub

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var firstCommit, secondCommit = strings.Repeat("a", 40), strings.Repeat("b", 40)

// isolate hides the user's own settings and cache, and returns the home folder that takes their place.
func isolate(t *testing.T) string {
	t.Helper()
	for _, name := range []string{
		"HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME", "HF_TOKEN",
		"HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_HUB_DISABLE_IMPLICIT_TOKEN",
	} {
		t.Setenv(name, "")
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Chdir(home)
	return home
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := writeAtomically(path, strings.NewReader(content)); err != nil {
		t.Fatal(err)
	}
}

// plant lays org/model out in a cache as huggingface_hub does, and returns its snapshot.
func plant(t *testing.T, cache string) string {
	t.Helper()
	repo := filepath.Join(cache, "models--org--model")
	snapshot := filepath.Join(repo, "snapshots", firstCommit)
	write(t, filepath.Join(repo, "blobs", "1"), "{}")
	write(t, filepath.Join(repo, "refs", "main"), firstCommit)
	write(t, filepath.Join(repo, "refs", "refs", "pr", "1"), firstCommit)
	write(t, filepath.Join(snapshot, "config.json"), "{}")
	if err := os.Symlink("../../blobs/1", filepath.Join(snapshot, tokenizerFile)); err != nil {
		t.Fatal(err)
	}
	return snapshot
}

func TestFindFollowsTheCacheVariablesInOrder(t *testing.T) {
	home := isolate(t)
	for _, step := range []struct{ variable, value, cache string }{
		{"HOME", home, ".cache/huggingface/hub"},
		{"XDG_CACHE_HOME", home + "/xdg", "xdg/huggingface/hub"},
		{"HF_HOME", "~/hf", "hf/hub"},
		{"HF_HUB_CACHE", home + "/cache", "cache"},
	} {
		t.Setenv(step.variable, step.value)
		want := plant(t, filepath.Join(home, step.cache))
		if dir, err := Find("org/model"); dir != want {
			t.Errorf("with %s: got %q, %v; want %q", step.variable, dir, err, want)
		}
	}
}

func TestFind(t *testing.T) {
	home := isolate(t)
	hub := startHub(t)
	t.Setenv("HF_HUB_CACHE", filepath.Join(home, "cache"))
	snapshot := plant(t, filepath.Join(home, "cache"))
	write(t, "local/tokenizer.json", "{}")
	write(t, "odd/tokenizer.json/file", "")
	write(t, "cache/models--org--model/refs/escape", "../../../local")
	write(t, "cache/models--org--model/planted", firstCommit)

	for name, want := range map[string]string{
		"local":                     "local",
		home + "/local":             home + "/local",
		"org/model":                 snapshot,
		"org/model@refs/pr/1":       snapshot,
		"org/model@" + firstCommit:  snapshot,
		"org/model@" + secondCommit: "",
		"org/model@v2":              "",
		"org/other":                 "",
		"":                          "",
		"odd":                       "",
		"odd/../local":              "",
		"org--model":                "",
		"org/model@../planted":      "",
		"org/model@escape":          "",
		"org/model\x00":             "",
	} {
		dir, err := Find(name)
		if dir != want || errors.Is(err, ErrNotFound) != (want == "") {
			t.Errorf("Find(%q) = %q, %v; want %q", name, dir, err, want)
		}
	}
	if got := hub.seen(); len(got) > 0 {
		t.Errorf("the hub was asked for %v", got)
	}
}
