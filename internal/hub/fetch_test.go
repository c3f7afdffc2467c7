package hub

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const secret = "hf_secret"

// A mockHub serves org/model. Every file's content is the commit it is from.
type mockHub struct {
	*httptest.Server
	mu        sync.Mutex
	commit    string
	overrides map[string]http.HandlerFunc // by method and file
	requests  []string
	tokens    []string
}

func startHub(t *testing.T) *mockHub {
	h := &mockHub{commit: firstCommit, overrides: map[string]http.HandlerFunc{}}
	h.Server = httptest.NewServer(h)
	t.Cleanup(h.Close)
	t.Setenv("HF_ENDPOINT", h.URL+"/")
	return h
}

func (h *mockHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	dir, file := path.Split(r.URL.Path)
	request := r.Method + " " + file
	h.requests, h.tokens = append(h.requests, request), append(h.tokens, r.Header.Get("Authorization"))
	switch {
	case h.overrides[request] != nil:
		h.overrides[request](w, r)
	case dir != "/org/model/resolve/main/" && dir != "/org/model/resolve/"+h.commit+"/",
		!slices.Contains([]string{tokenizerFile, "config.json", "chat_template.jinja"}, file):
		http.NotFound(w, r)
	default:
		w.Header().Set("X-Repo-Commit", h.commit)
		_, _ = io.WriteString(w, h.commit)
	}
}

func (h *mockHub) override(request string, handler http.HandlerFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.overrides[request] = handler
}

func (h *mockHub) moveTo(commit string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.commit = commit
}

// seen returns the requests since it was last called.
func (h *mockHub) seen() (requests []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	requests, h.requests = h.requests, nil
	return requests
}

func (h *mockHub) distinctTokens() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Compact(slices.Clone(h.tokens))
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// mustFetch checks that org/model comes from commit, and that Find agrees.
func mustFetch(t *testing.T, commit string) string {
	t.Helper()
	dir, err := Fetch(t.Context(), "org/model")
	if err != nil {
		t.Fatal(err)
	}
	if content, _ := os.ReadFile(filepath.Join(dir, tokenizerFile)); string(content) != commit {
		t.Fatalf("got the tokenizer of %q, want %q", content, commit)
	}
	if found, err := Find("org/model"); found != dir {
		t.Fatalf("Find gives %q, %v; want %q", found, err, dir)
	}
	return dir
}

func list(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestFetchDownloadsEachCommitOnce(t *testing.T) {
	isolate(t)
	hub := startHub(t)
	if got, want := list(mustFetch(t, firstCommit)), []string{"chat_template.jinja", "config.json", tokenizerFile}; !slices.Equal(got, want) {
		t.Errorf("downloaded %v, want %v", got, want)
	}
	hub.seen()
	mustFetch(t, firstCommit)
	if slices.Contains(hub.seen(), "GET "+tokenizerFile) {
		t.Error("the tokenizer was downloaded again")
	}
	hub.moveTo(secondCommit)
	mustFetch(t, secondCommit)
}

// contentOf lists every folder, link and file under dir, with what each file holds.
func contentOf(t *testing.T, dir string) (all []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // A folder has none.
		all = append(all, path+" "+string(content))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestFetchNeverChangesTheEnginesCache(t *testing.T) {
	for name, c := range map[string]struct {
		cached    bool
		hubCommit string
	}{
		"without the model":    {false, secondCommit},
		"with the same commit": {true, firstCommit},
		"with an older commit": {true, secondCommit},
	} {
		t.Run(name, func(t *testing.T) {
			cache := filepath.Join(isolate(t), ".cache/huggingface/hub")
			write(t, filepath.Join(cache, "version.txt"), "1")
			var engines string
			if c.cached {
				engines = plant(t, cache)
			}
			before := contentOf(t, cache)
			startHub(t).moveTo(c.hubCommit)

			dir, err := Fetch(t.Context(), "org/model")
			if content, _ := os.ReadFile(filepath.Join(dir, tokenizerFile)); err != nil || string(content) != c.hubCommit {
				t.Errorf("got the tokenizer %q, and %v", content, err)
			}
			if after := contentOf(t, cache); !slices.Equal(before, after) {
				t.Errorf("the cache held %q, and now holds %q", before, after)
			}
			if found, err := Find("org/model"); found != cmp.Or(engines, dir) {
				t.Errorf("Find gives %q, %v", found, err)
			}
		})
	}
}

func TestFetchStaysLocal(t *testing.T) {
	isolate(t)
	hub := startHub(t)
	mustFetch(t, firstCommit)
	hub.seen()

	write(t, "org/local/tokenizer.json", "{}")
	if dir, err := Fetch(t.Context(), "org/../org/local"); dir != "org/../org/local" {
		t.Errorf("a folder gave %q, %v", dir, err)
	}
	t.Setenv("HF_HUB_OFFLINE", "true")
	mustFetch(t, firstCommit)
	if _, err := Fetch(t.Context(), "org/other"); !errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), "HF_HUB_OFFLINE") {
		t.Errorf("a model that is not cached gave %v", err)
	}
	if got := hub.seen(); len(got) > 0 {
		t.Errorf("the hub was asked for %v", got)
	}
}

func TestFetchFallsBackOnTheCache(t *testing.T) {
	isolate(t)
	hub := startHub(t)
	mustFetch(t, firstCommit)
	hub.moveTo(secondCommit)

	hub.override("GET "+tokenizerFile, status(http.StatusServiceUnavailable))
	mustFetch(t, firstCommit)
	hub.override("HEAD "+tokenizerFile, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	mustFetch(t, firstCommit)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Fetch(ctx, "org/model"); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call gave %v", err)
	}
}

func TestFetchReportsRefusals(t *testing.T) {
	isolate(t)
	hub := startHub(t)
	t.Setenv("HF_TOKEN", secret)
	mustFetch(t, firstCommit)
	for code, want := range map[int]error{401: ErrDenied, 403: ErrDenied, 404: ErrNotFound} {
		hub.override("HEAD "+tokenizerFile, status(code))
		if _, err := Fetch(t.Context(), "org/model"); !errors.Is(err, want) || strings.Contains(err.Error(), secret) {
			t.Errorf("HTTP %d gave %v, want %v", code, err, want)
		}
	}
}

func TestFailedFetchLeavesNothingToFind(t *testing.T) {
	for want, fault := range map[string]struct {
		request string
		handler http.HandlerFunc
	}{
		"unexpected EOF": {"GET " + tokenizerFile, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, "{")
		}},
		"config.json: larger than 16 MiB": {"GET config.json", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(make([]byte, maxOptionalSize+1))
		}},
		"names no commit": {"HEAD " + tokenizerFile, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Repo-Commit", "../elsewhere")
		}},
		"too many redirects": {"HEAD " + tokenizerFile, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, r.URL.Path, http.StatusFound)
		}},
		"HTTP 500": {"GET chat_template.jinja", status(http.StatusInternalServerError)},
	} {
		t.Run(want, func(t *testing.T) {
			isolate(t)
			startHub(t).override(fault.request, fault.handler)
			if _, err := Fetch(t.Context(), "org/model"); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
			if dir, err := Find("org/model@" + firstCommit); err == nil {
				t.Errorf("found %s, with %v", dir, list(dir))
			}
			if left, _ := filepath.Glob(".cache/huggingface/warmgate/*/snapshots/*/.incomplete-*"); len(left) > 0 {
				t.Errorf("left %v behind", left)
			}
		})
	}
}

func TestTokenGoesToTheHubAlone(t *testing.T) {
	isolate(t)
	storage := startHub(t)
	storage.override("HEAD "+tokenizerFile, status(http.StatusOK))
	hub := startHub(t)
	redirect := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Repo-Commit", firstCommit)
		http.Redirect(w, r, storage.URL+r.URL.Path, http.StatusFound)
	}
	hub.override("HEAD "+tokenizerFile, redirect)
	hub.override("GET "+tokenizerFile, redirect)

	write(t, ".cache/huggingface/token", "hf_stored\n")
	mustFetch(t, firstCommit)
	t.Setenv("HF_TOKEN", secret)
	mustFetch(t, firstCommit)
	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
	mustFetch(t, firstCommit)

	if got, want := hub.distinctTokens(), []string{"Bearer hf_stored", "Bearer " + secret, ""}; !slices.Equal(got, want) {
		t.Errorf("the hub saw %q, want %q", got, want)
	}
	if got := storage.distinctTokens(); !slices.Equal(got, []string{""}) {
		t.Errorf("the other host saw %q", got)
	}
}
