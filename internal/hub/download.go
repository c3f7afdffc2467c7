package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	downloadTimeout  = 5 * time.Minute
	maxTokenizerSize = 256 << 20
	maxOptionalSize  = 16 << 20
)

// optionalFiles are the other files that say how a prompt is made. No model has all of them.
var optionalFiles = []string{
	"tokenizer_config.json",
	"special_tokens_map.json",
	"chat_template.jinja",
	"chat_template.json",
	"config.json",
}

// download puts m's files into our own cache, all from one commit, and returns their folder.
func (c *client) download(ctx context.Context, m model) (dir string, err error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	repo, err := m.repository(ownCache())
	if err != nil {
		return "", err
	}
	commit, err := c.resolve(ctx, m)
	if err != nil {
		return "", err
	}
	pinned := model{m.id, commit}
	dir = repo.snapshot(commit)
	for _, file := range optionalFiles {
		if err := c.save(ctx, pinned, dir, file, maxOptionalSize); err != nil && !errors.Is(err, ErrNotFound) {
			return "", fmt.Errorf("%s: %w", file, err)
		}
	}
	// The tokenizer and the ref are written last, because Find takes them as the sign of a complete folder.
	if err := c.save(ctx, pinned, dir, tokenizerFile, maxTokenizerSize); err != nil {
		return "", fmt.Errorf("%s: %w", tokenizerFile, err)
	}
	if repo.commit(m.revision) != commit {
		if err := writeAtomically(repo.ref(m.revision), strings.NewReader(commit)); err != nil {
			return "", err
		}
	}
	return dir, nil
}

func (c *client) save(ctx context.Context, m model, dir, file string, limit int64) error {
	path := filepath.Join(dir, file)
	if isFile(path) {
		return nil // a commit's files never change
	}
	resp, err := c.request(ctx, http.MethodGet, m, file)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	err = writeAtomically(path, http.MaxBytesReader(nil, resp.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fmt.Errorf("larger than %d MiB", limit>>20)
	}
	return err
}

// writeAtomically leaves at path either all of content or what was there before.
func writeAtomically(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".incomplete-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = io.Copy(f, content)
	// Routers that share the cache may run as other users.
	if err := errors.Join(err, f.Chmod(0o644), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
