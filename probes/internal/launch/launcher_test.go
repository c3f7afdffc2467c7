package launch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

func TestAFleetServesUntilItIsStopped(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{Key: "engine-key"})
	kit.Must(t, os.MkdirAll(h.path("org/tiny"), 0o700))
	h.touch("org/tiny/tokenizer.json")
	d := deployment(0, map[string]string{"CHILD": "inside"})
	d.Topology, d.Engine.Stop = plan.Disaggregated, fakeProgram("note", "{role}-{port}.stopped")
	ctx, cancel := context.WithCancel(t.Context())
	fleet := h.await(h.begin(ctx, d))
	cancel()

	kit.Equal(t, "model", fleet.Model, "tiny")
	kit.Equal(t, "tokenizer", fleet.Tokenizer, h.path("org/tiny"))
	for i, name := range []string{"prefill-1", "prefill-2", "decode-1"} {
		w := fleet.Workers[i]
		role, _, _ := strings.Cut(name, "-")
		kit.Equal(t, "backend", w.Backend, config.Backend{Name: name, Scheme: "http", Host: w.Host, Engine: "vllm", Weight: 1, Role: config.Role(role)})
		kit.Equal(t, "it listens after the context's end", listens(w.Host), true)
		kit.Equal(t, "started before ready", 0 < w.Started && w.Started < w.Ready, true)
		group, err := syscall.Getpgid(w.Group)
		kit.Must(t, err)
		kit.Equal(t, "its own group", group, w.Group)
	}
	h.stop(fleet)
	h.stop(fleet)
	h.checkClean()
	for _, w := range fleet.Workers {
		contains(t, read(t, w.Log), w.Name+" serves")
		kit.Equal(t, "its stop line ran", exists(h.path(string(w.Role)+"-"+strings.TrimPrefix(w.Host, "127.0.0.1:")+".stopped")), true)
	}
}

func TestCtrlCDuringALaunch(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{Launch: plan.Launch{Parallel: 2}})
	ctx, cancel := context.WithCancel(t.Context())
	done := h.begin(ctx, deployment(3, map[string]string{"GATE": "never", "CHILD": "inside"}))
	h.awaitTraces(2)
	cancel()
	kit.Equal(t, "error", (<-done).err, context.Canceled)
	kit.Equal(t, "engines started", len(traces(t, h.Dir)), 2)
	kit.Equal(t, "all turns are free", h.starting.TryAcquire(int64(h.Launch.Parallel)), true)
	h.checkClean()
}

func TestParallelLimitSpansLaunches(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{Launch: plan.Launch{Parallel: 2}})
	d := deployment(2, map[string]string{"GATE": "{name}.go"})
	first, second := h.begin(t.Context(), d), h.begin(t.Context(), d)
	var released []string
	for len(released) < 4 {
		running := h.awaitTraces(min(len(released)+2, 4))
		if starts := strings.Count(h.said.String(), ": starting "); starts > len(released)+2 {
			t.Fatalf("%d started while at most %d were ready", starts, len(released))
		}
		next := running[slices.IndexFunc(running, func(tr trace) bool { return !slices.Contains(released, tr.variable("GATE")) })]
		released = append(released, next.variable("GATE"))
		h.touch(next.variable("GATE"))
	}
	h.await(first)
	h.await(second)
}

func TestOneFailureEndsTheLaunch(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{})
	d := deployment(0, nil)
	d.Topology = plan.Disaggregated
	d.Engine.Prefill.Env = map[string]string{"GATE": "never"}
	d.Engine.Decode.Env = map[string]string{"EXIT": "1", "CHILD": "inside", "PRINT": "torch.OutOfMemoryError: CUDA out of memory."}
	kit.Equal(t, "failure", *h.fail(d), Failure{Cause: OutOfMemory, Worker: "decode-1", Detail: "torch.OutOfMemoryError: CUDA out of memory."})
}

func TestAReadyWorkersDeathEndsTheLaunch(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{})
	d := deployment(0, nil)
	d.Topology, d.Engine.Decode.Env = plan.Topology{Prefills: 1, Decoders: 1}, map[string]string{"GATE": "never"}
	done := h.begin(t.Context(), d)
	kit.Eventually(t, "the prefill is ready", func() bool { return strings.Contains(h.said.String(), "prefill-1 is ready") })
	kit.Must(t, syscall.Kill(h.awaitTraces(2)[1].Self.PID, syscall.SIGKILL))
	contains(t, failureOf(t, (<-done).err).Error(), "prefill-1: ", "signal: killed")
	h.checkClean()
}

func TestFailuresThatNoLogTells(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*plan.Deployment)
		cause  Cause
		detail string
	}{
		"no program":      {func(d *plan.Deployment) { d.Engine.Program = []string{"no-such-engine"} }, MissingProgram, "no-such-engine"},
		"no file":         {func(d *plan.Deployment) { d.Engine.Command = []string{"./gone"} }, MissingProgram, "./gone"},
		"status 127":      {func(d *plan.Deployment) { d.Engine.Env["EXIT"] = "127" }, MissingProgram, "127"},
		"a daemon":        {func(d *plan.Deployment) { d.Engine.Env["EXIT"] = "0" }, Crashed, "exit status 0"},
		"another key":     {func(d *plan.Deployment) { d.Engine.Env["VLLM_API_KEY"] = "other" }, BadStartLine, "WARMGATE_BACKEND_KEY"},
		"no GPU to name":  {func(d *plan.Deployment) { d.Engine.Args = []string{"device={gpus}"} }, BadStartLine, "{gpus}"},
		"llama.cpp split": {func(d *plan.Deployment) { d.Engine.Kind, d.Topology = "llamacpp", plan.Disaggregated }, UnsupportedTopology, "llama.cpp"},
	} {
		t.Run(name, func(t *testing.T) {
			d := deployment(1, map[string]string{})
			c.change(&d)
			failure := newHost(t, Options{}).fail(d)
			kit.Equal(t, "cause", failure.Cause, c.cause)
			contains(t, failure.Detail, c.detail)
		})
	}
}

func TestTimeOut(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{Launch: plan.Launch{Timeout: 50 * time.Millisecond}})
	kit.Equal(t, "cause", h.fail(deployment(1, map[string]string{"GATE": "never"})).Cause, TimedOut)
}

func TestThePlansPathFindsTheProgram(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{})
	kit.Must(t, os.Symlink(fakeProgram()[0], h.path("my-engine")))
	d := deployment(1, map[string]string{"PATH": h.Dir})
	d.Engine.Program[0] = "my-engine"
	h.start(d)
}

func TestHostileValuesStayValues(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{})
	d := deployment(1, map[string]string{"NOTE": "{model}"})
	d.Profile.Model, d.Profile.Revision = "$(touch hit); `touch hit` {port} 'x' --trust-remote-code", "--trust-remote-code"
	h.start(d)
	engine := h.awaitTraces(1)[0]
	kit.Equal(t, "model", engine.Args[0], d.Profile.Model)
	kit.Equal(t, "revision", engine.Args[1], "--revision=--trust-remote-code")
	kit.Equal(t, "variable", engine.variable("NOTE"), d.Profile.Model)
	kit.Equal(t, "a shell ran", exists(h.path("hit")), false)
	kit.Equal(t, "remote code", slices.Contains(engine.Args, "--trust-remote-code"), false)
}

func TestSecretsReachOnlyTheEngine(t *testing.T) {
	t.Setenv("HF_TOKEN", "hub-secret")
	h := newHost(t, Options{Key: "key-secret", HandoffKey: "handoff-secret"})
	d := deployment(0, map[string]string{"ECHO": "1", "S3_PASSWORD": "env-secret", "PRINT": "handoff-secret\n"})
	d.Topology = plan.Topology{Prefills: 1, Decoders: 1}
	d.Engine.Args, d.Engine.Stop = []string{"--admin-api-key", "flag-secret"}, fakeProgram("note", "stopped")
	for _, kind := range []string{"sglang", "trtllm"} {
		d.Engine.Kind = kind
		fleet := h.start(d)
		w := fleet.Workers[0]
		kept := h.holdings()[0].Record + strings.Join(w.Command, " ")
		options := regexpGroup(`--extra_llm_api_options=(\S+)`, kept)
		if kind == "trtllm" {
			contains(t, read(t, options), `"internal_request_auth_key":"handoff-secret"`, "kv_transfer_timeout_ms", "event_buffer_max_size")
			info, err := os.Stat(options)
			kit.Must(t, err)
			kit.Equal(t, "mode", info.Mode().Perm(), 0o600)
			defer func() { kit.Equal(t, "the options stay", exists(filepath.Dir(options)), false) }()
		}
		h.stop(fleet)
		contains(t, read(t, w.Log), "HF_TOKEN=***", "S3_PASSWORD=***", "--admin-api-key ***")
		lacks(t, kept+read(t, w.Log)+h.said.String(), "-secret")
	}
	contains(t, strings.Join(h.awaitTraces(4)[0].Env, " "), "hub-secret", "env-secret")

	d.Engine.Env["EXIT"] = "1"
	lacks(t, h.fail(d).Detail, "-secret")
}

func TestAStrayHolderOfTheLogHangsNothing(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{})
	fleet := h.start(deployment(1, map[string]string{"CHILD": "outside"}))
	stray := h.awaitTraces(1)[0].Child
	h.stop(fleet)
	contains(t, read(t, fleet.Workers[0].Log), "a serves")
	if !runs(stray) {
		t.Fatal("a process outside the group was stopped")
	}
	kit.Must(t, syscall.Kill(stray.PID, syscall.SIGKILL))
}

func TestAFailedStopLineStillStopsTheGroup(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{})
	d := deployment(1, nil)
	d.Engine.Stop = fakeProgram("note", "no/such/folder")
	h.stop(h.start(d))
	contains(t, h.said.String(), "the stop line of a failed", "no/such/folder")
	h.checkClean()

	hangs := stopLine{Words: fakeProgram("hang")}
	contains(t, errors.Join(hangs.run(20*time.Millisecond)).Error(), "took over")
}

func TestACustomCommandPassesOnItsPorts(t *testing.T) {
	t.Parallel()
	h := newHost(t, Options{})
	d := deployment(0, nil)
	d.Topology = plan.Topology{Prefills: 1, Decoders: 1}
	d.Engine.Command = fakeProgram("serve", "--port={port}", "{host}:{events-port}", "{host}:{replay-port}", "{side-port}")
	fleet := h.start(d)
	w := fleet.Workers[0]
	kit.Equal(t, "model", fleet.Model, "")
	kit.Equal(t, "ports", strings.Join(w.Command[4:], " "), w.Events+" "+w.Replay+" "+strconv.Itoa(w.BootstrapPort))
	kit.Equal(t, "a decoder's bootstrap port", fleet.Workers[1].BootstrapPort, 0)
}

func TestNoCommandLineShowsTheKey(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"vllm", "sglang", "trtllm"} {
		h := newHost(t, Options{Key: "key-secret"})
		d := deployment(1, nil)
		d.Engine.Kind = kind
		h.start(d)
		args := strings.Join(h.awaitTraces(1)[0].Args, " ")
		lacks(t, args, "key-secret")
		if kind == "sglang" {
			kit.Equal(t, "SGLang's file", read(t, regexpGroup(`--config (\S+)`, args)), `{"api-key":"key-secret"}`)
		}
	}
}
