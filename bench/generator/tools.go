package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
)

// A job is what a tool is told to send, at a fixed concurrency.
type job struct {
	concurrency int
	total       work
	first       work   // the first request; without a trace, all are alike
	trace       string // a Mooncake file
}

func uniformJob(concurrency, requests, input, output int) job {
	return job{concurrency: concurrency, total: work{requests, requests * input, requests * output}, first: work{1, input, output}}
}

// A tool is a load generator.
type tool struct {
	name    string
	command func(b *bench, url string, j job) *exec.Cmd
	// warmsUp says that it sends the first request once more beforehand, and does not report that one.
	warmsUp bool
	// stopsShort says that it may end without reporting the requests that were last in flight.
	stopsShort bool
	// report is the JSON file that it leaves in its folder. The others are paths within that.
	report, requests, failures, input, output string
}

var warmgate = tool{
	name: "warmgate", warmsUp: true,
	report: "load.json", requests: "steps.0.succeeded", failures: "steps.0.errors.@keys.#",
	input: "steps.0.input_tokens", output: "steps.0.output_tokens",
	command: func(b *bench, url string, j job) *exec.Cmd {
		args := []string{"probe", "load", "--url", url, "--out", ".", "--concurrency", strconv.Itoa(j.concurrency)}
		if j.trace != "" {
			return exec.Command(b.warmgate, append(args, "--trace", j.trace)...)
		}
		return exec.Command(b.warmgate, append(args, "--requests", strconv.Itoa(j.total.requests),
			"--input-tokens", strconv.Itoa(j.first.input), "--output-tokens", strconv.Itoa(j.first.output))...)
	},
}

var guidellm = tool{
	name: "guidellm", stopsShort: true, report: "benchmarks.json",
	requests: "benchmarks.0.metrics.request_totals.successful",
	failures: "benchmarks.0.metrics.request_totals.errored",
	input:    "benchmarks.0.metrics.prompt_token_count.successful.total_sum",
	output:   "benchmarks.0.metrics.output_token_count.successful.total_sum",
	command: func(b *bench, url string, j job) *exec.Cmd {
		cmd := exec.Command(b.guidellm, "run", "--disable-console",
			"--backend", fmt.Sprintf("kind=openai_http,target=%s,model=%s", url, model),
			"--tokenizer", "kind=huggingface_auto,model="+b.tokenizerDir(),
			"--profile", fmt.Sprintf("kind=concurrent,streams=%d", j.concurrency),
			"--constraint", fmt.Sprintf("kind=max_requests,count=%d", j.total.requests),
			"--data", fmt.Sprintf("kind=synthetic_text,prompt_tokens=%d,output_tokens=%d", j.first.input, j.first.output))
		cmd.Env = []string{
			"HF_HUB_OFFLINE=1", "HF_DATASETS_OFFLINE=1", "HF_HUB_DISABLE_TELEMETRY=1", "DO_NOT_TRACK=1",
			"GUIDELLM__MAX_WORKER_PROCESSES=1", // It has one core, on which its usual ten would only poll more.
		}
		return cmd
	},
}

func (b *bench) tokenizerDir() string { return filepath.Join(b.dir, "tokenizer") }
