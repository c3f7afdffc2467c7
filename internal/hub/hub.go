// Package hub finds the folder that holds a model's tokenizer and chat template: on disk, in the
// Hugging Face cache or, only when asked to, on the hub. It reads the cache and the HF_* variables of
// Hugging Face's own clients, and keeps what it downloads apart from that cache.
package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const tokenizerFile = "tokenizer.json"

var (
	// ErrNotFound means that there is no tokenizer.json under a name.
	ErrNotFound = errors.New("no " + tokenizerFile)
	// ErrDenied means that the hub refused access to a model.
	ErrDenied = errors.New("access denied")
)

// Find returns the folder that name stands for: itself, or org/model[@revision] in the local cache. It
// never uses the network. The name may come from an engine, so it may not hold "..".
func Find(name string) (dir string, err error) {
	if !slices.Contains(strings.Split(filepath.ToSlash(name), "/"), "..") && isFolder(name) {
		return withTokenizer(name)
	}
	m, err := parseModel(name)
	if err != nil {
		return "", err
	}
	return m.cached()
}

// Fetch is like [Find], but returns the hub's latest copy. If the hub cannot be reached, one that is
// already in a cache will do.
func Fetch(ctx context.Context, name string) (dir string, err error) {
	if isFolder(name) {
		return withTokenizer(name)
	}
	m, err := parseModel(name)
	if err != nil {
		return "", err
	}
	if offline() {
		if dir, err = m.cached(); err != nil {
			return "", fmt.Errorf("%w, and HF_HUB_OFFLINE is set", err)
		}
		return dir, nil
	}
	dir, err = newClient().download(ctx, m)
	if err == nil {
		return dir, nil
	}
	// If the hub denies access or no longer has the model, an old copy must not hide that.
	if !errors.Is(err, ErrDenied) && !errors.Is(err, ErrNotFound) && !errors.Is(ctx.Err(), context.Canceled) {
		if dir, err := m.cached(); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("download %s: %w", name, err)
}

func withTokenizer(dir string) (string, error) {
	if !isFile(filepath.Join(dir, tokenizerFile)) {
		return "", fmt.Errorf("%w in %s", ErrNotFound, dir)
	}
	return dir, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// isFile is false for a pipe or a device, which a reader might wait on for ever.
func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
