//go:build e2e && linux

package templates

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/inference"
)

// An engine renders chats in the Python environment that install.sh made for it.
type engine struct {
	kind        inference.Engine
	environment string
}

var engines = []engine{{inference.VLLM, "venv"}, {inference.SGLang, "sglang"}}

// A job is some chats for one model.
type job struct {
	model
	chats chats
}

// textJobs gives the chats to each template that matches a pattern, with the vocabulary that shows a prompt's text.
func textJobs(pattern string, all chats) (jobs []job) {
	for _, path := range must(filepath.Glob(pattern)) {
		jobs = append(jobs, job{model{name: strings.TrimSuffix(filepath.Base(path), ".jinja"), template: path, vocabulary: bytewise}, all})
	}
	return jobs
}

// rendering is an engine's answer to one chat.
type rendering struct {
	IDs     []uint32
	Refusal string
}

var script = must(filepath.Abs("../python/render_chats.py"))

// path is where a job's renderings are kept. It has a hash of all that decides them, so that a run after a change to
// the router needs no engine.
func (e engine) path(t *testing.T, j job) string {
	hash := sha256.Sum256(fmt.Appendf(nil, "%s %s %v %s %s",
		read(t, script), read(t, filepath.Join(cacheDir, e.environment+".done")), j.vocabulary, read(t, j.template), must(json.Marshal(j.chats))))
	return filepath.Join(installed, fmt.Sprintf("%s-%x.json", e.kind, hash))
}

func (e engine) renderings(t *testing.T, j job) (byChat map[string]rendering) {
	if !e.has(t, j) {
		e.render(t, slices.Concat(fixtureJobs(t), publishedJobs(), servedJobs())) // An engine takes long to start.
	}
	check(t, json.Unmarshal(read(t, e.path(t, j)), &byChat))
	return byChat
}

func (e engine) has(t *testing.T, j job) bool {
	text, err := os.ReadFile(e.path(t, j))
	return err == nil && json.Valid(text)
}

// render has the engine do those jobs that it has not done yet.
func (e engine) render(t *testing.T, jobs []job) {
	scratch := t.TempDir()
	folders := map[vocabulary]string{}
	byFolder := map[string][]map[string]string{}
	for i, j := range jobs {
		if e.has(t, j) {
			continue
		}
		if folders[j.vocabulary] == "" {
			folders[j.vocabulary] = j.folder(t)
		}
		folder := folders[j.vocabulary]
		in := filepath.Join(scratch, fmt.Sprint(i))
		write(t, in, must(json.Marshal(j.chats)))
		byFolder[folder] = append(byFolder[folder], map[string]string{"template": j.template, "chats": in, "out": e.path(t, j)})
	}
	list := filepath.Join(scratch, "jobs")
	write(t, list, must(json.Marshal(byFolder)))
	cmd := exec.CommandContext(t.Context(), filepath.Join(cacheDir, e.environment, "bin/python"), script, string(e.kind), list)
	cmd.Dir = cacheDir
	cmd.Env = append(os.Environ(), "HF_HUB_OFFLINE=1", "DO_NOT_TRACK=1", "OMP_NUM_THREADS=1",
		"VLLM_NO_USAGE_STATS=1", "VLLM_CACHE_ROOT=vllm-cache", "VLLM_LOGGING_LEVEL=ERROR",
		"SGLANG_USE_CPU_ENGINE=1", "SGLANG_CACHE_DIR=sglang-cache", "SGLANG_HOST_IP=127.0.0.1")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output[max(0, len(output)-4000):])
	}
}
