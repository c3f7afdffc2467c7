package hub

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// These functions read the variables that huggingface_hub does, in its order of precedence.

func endpoint() string {
	return strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
}

func offline() bool {
	value := cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

func cacheDir() (string, error) {
	if dir := cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE")); dir != "" {
		return expandHome(dir)
	}
	return expandHome(filepath.Join(homeDir(), "hub"))
}

// token returns "" if there is none.
func token() string {
	if token := strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))); token != "" {
		return token
	}
	path, err := expandHome(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(homeDir(), "token")))
	if err != nil {
		return ""
	}
	stored, _ := os.ReadFile(path) // most users have none
	return strings.TrimSpace(string(stored))
}

func homeDir() string {
	return cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache"), "huggingface"))
}

func expandHome(path string) (string, error) {
	rest, ok := strings.CutPrefix(path, "~/")
	if !ok {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("set HF_HOME to place the Hugging Face cache: %w", err)
	}
	return filepath.Join(home, rest), nil
}
