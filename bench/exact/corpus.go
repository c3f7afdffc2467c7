package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A corpus is real text, in pieces the size of prompts.
type corpus struct {
	name  string
	texts []string
	bytes int
}

const linesPerText = 200

// readCorpora takes both from the Go distribution, so that one toolchain gives the same text everywhere.
func readCorpora(ctx context.Context) (english, code corpus, err error) {
	out, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return english, code, fmt.Errorf("go env GOROOT: %w", err)
	}
	src := filepath.Join(strings.TrimSpace(string(out)), "src")
	if english, err = readCorpus("English", filepath.Join(src, "testdata", "Isaac.Newton-Opticks.txt")); err != nil {
		return english, code, err
	}
	code, err = readCorpus("code", filepath.Join(src, "net", "http", "*.go"))
	return english, code, err
}

func readCorpus(name, pattern string) (corpus, error) {
	c := corpus{name: name}
	paths, _ := filepath.Glob(pattern) // a bad pattern matches nothing
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue // tables of cases repeat themselves, which would flatter a word cache
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return c, err
		}
		for lines := range slices.Chunk(strings.SplitAfter(string(data), "\n"), linesPerText) {
			c.texts = append(c.texts, strings.Join(lines, ""))
		}
		c.bytes += len(data)
	}
	if c.bytes == 0 {
		return c, fmt.Errorf("no %s text at %s", name, pattern)
	}
	return c, nil
}
