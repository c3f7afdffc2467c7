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
	return isOn(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE")))
}

func isOn(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

// sharedCache is the cache of Hugging Face's own clients, which is only ever read. They take a snapshot for a whole
// model, so an offline engine that found one of ours would find no weights.
func sharedCache() string {
	return cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(homeDir(), "hub"))
}

// ownCache holds our downloads, in the same layout.
func ownCache() string { return filepath.Join(homeDir(), "warmgate") }

// token returns "" if there is none.
func token() string {
	if isOn(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		return ""
	}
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
