package hub

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// segment is safe as one element of a path or a URL.
const segment = `\w[\w.-]{0,95}`

var (
	modelName  = regexp.MustCompile(`^((?:` + segment + `/)?` + segment + `)(?:@(` + segment + `(?:/` + segment + `){0,4}))?$`)
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// A model is a repository on the hub, at a branch, tag or commit.
type model struct {
	id, revision string
}

func parseModel(name string) (model, error) {
	parts := modelName.FindStringSubmatch(name)
	// The cache writes a slash as "--", so an id with one could pass for another.
	if parts == nil || strings.Contains(name, "..") || strings.Contains(parts[1], "--") {
		return model{}, fmt.Errorf("%w: %.200q is neither a folder nor a hub id such as org/model[@revision]", ErrNotFound, name)
	}
	m := model{id: parts[1], revision: parts[2]}
	if m.revision == "" {
		m.revision = "main"
	}
	return m, nil
}

// A repository is a model's folder in a cache.
type repository string

func (m model) repository(cache string) (repository, error) {
	cache, err := expandHome(cache)
	if err != nil {
		return "", err
	}
	return repository(filepath.Join(cache, "models--"+strings.ReplaceAll(m.id, "/", "--"))), nil
}

// ref is the file that holds the commit that a revision was last seen at.
func (r repository) ref(revision string) string {
	return filepath.Join(string(r), "refs", filepath.FromSlash(revision))
}

func (r repository) snapshot(commit string) string {
	return filepath.Join(string(r), "snapshots", commit)
}

// commit returns "" for a revision that the cache does not know.
func (r repository) commit(revision string) string {
	if commitHash.MatchString(revision) {
		return revision
	}
	ref, _ := os.ReadFile(r.ref(revision)) // An unreadable ref counts as unknown.
	return commitHash.FindString(strings.TrimSpace(string(ref)))
}

// cached prefers the engines' copy, which is the one that they load, to one that we downloaded.
func (m model) cached() (string, error) {
	dir, err := m.cachedIn(sharedCache())
	if err == nil {
		return dir, nil
	}
	if dir, err := m.cachedIn(ownCache()); err == nil {
		return dir, nil
	}
	return "", err
}

func (m model) cachedIn(cache string) (dir string, err error) {
	repo, err := m.repository(cache)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	commit := repo.commit(m.revision)
	if commit == "" {
		return "", fmt.Errorf("%w for %s@%s in %s", ErrNotFound, m.id, m.revision, filepath.Dir(string(repo)))
	}
	return withTokenizer(repo.snapshot(commit))
}
