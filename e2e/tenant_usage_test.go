//go:build e2e && linux

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// cutClients requests run at once, so that the engine batches them.
const cutClients = 4

var cutPrompts = [cutClients]string{
	"Tell me a long story about a lighthouse keeper and a storm.",
	"Write a Python module with a class for a binary search tree, and tests.",
	"Explain in detail how photosynthesis works, and why leaves are green.",
	"Write a JSON document that describes ten books, with titles, years and prices.",
}

func TestTenantUsageVLLM(t *testing.T) {
	buildWarmgate(t)
	for _, interval := range []string{"1", "4"} { // With 4, each event has four tokens, as under speculative decoding.
		t.Run("tokens in an event "+interval, func(t *testing.T) {
			checkCutUsage(t, startEngines(t, vllm.withArgs("--stream-interval", interval))[0], vllm.generatedMetric)
		})
	}
}

func TestTenantUsageSGLang(t *testing.T) {
	buildWarmgate(t)
	// generation_tokens_total counts only at a request's end.
	checkCutUsage(t, startEngines(t, sglang.withArgs("--stream-interval", "2"))[0], "sglang:realtime_tokens_total", "mode=decode")
}

// checkCutUsage hangs up on requests of each API, and compares the tenant's tokens with the engine's own counts.
func checkCutUsage(t *testing.T, e *engine, generatedMetric string, labels ...string) {
	r := startRouter(t, []*engine{e}, "--tokenizer", installed(t, "model"))
	r.awaitExact(t, e)
	counted := func(kind string) float64 {
		return r.admin.sample(t, "warmgate_tenant_tokens_total", "tenant=alice", "kind="+kind)
	}
	const chatFields = `"messages":[{"role":"user","content":%q}],"max_tokens":`
	for _, c := range []struct {
		name, path, fields string
		tolerance          float64
		cut                func(context.Context, *http.Request, int) error
	}{
		{"chat", "/v1/chat/completions", chatFields + `400,"stream":true`, 0.2, cutStream},
		{"completions", "/v1/completions", `"prompt":%q,"max_tokens":400,"stream":true`, 0.2, cutStream},
		{"messages", "/v1/messages", chatFields + `400,"stream":true`, 0.2, cutStream},
		{"responses", "/v1/responses", `"input":%q,"max_output_tokens":400,"stream":true`, 0.2, cutStream},
		{"two choices, whole", "/v1/chat/completions", chatFields + `30,"stream":true,"n":2`, 0.2, readWhole},
		{"not streamed", "/v1/chat/completions", chatFields + `400,"ignore_eos":true`, 0.5, leaveUnanswered},
	} {
		t.Run(c.name, func(t *testing.T) {
			body := func(i int) string {
				return fmt.Sprintf(`{"model":%q,"temperature":0.7,"seed":%d,%s}`, model, i, fmt.Sprintf(c.fields, cutPrompts[i]))
			}
			generated, output, prompt := e.sample(t, generatedMetric, labels...), counted("completion"), counted("prompt")
			var all sync.WaitGroup
			for i := range cutClients {
				request, err := http.NewRequest(http.MethodPost, r.alice.url+c.path, strings.NewReader(body(i)))
				must(t, err)
				request.Header.Set("Content-Type", "application/json")
				request.Header.Set("Authorization", "Bearer "+r.alice.key)
				all.Go(func() {
					if err := c.cut(t.Context(), request, i); err != nil {
						t.Error(err)
					}
				})
			}
			all.Wait()
			r.awaitStatus(t, e, "in_flight", "0")
			generated = awaitIdleCount(t, e, generatedMetric, labels) - generated
			output, prompt = counted("completion")-output, counted("prompt")-prompt

			wantPrompt := 0.0
			for i := range cutClients {
				short := strings.NewReplacer(`:400`, `:1`, `:30,`, `:1,`, `"stream":true`, `"stream":false`).Replace(body(i))
				usage := e.fetch(t, http.MethodPost, c.path, short).ok(t).body.Get("usage")
				for _, field := range []string{"prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"} {
					wantPrompt += usage.Get(field).Num
				}
			}
			awaitIdleCount(t, e, generatedMetric, labels)
			t.Logf("output: counted %.0f of the engine's %.0f (%+.1f%%); prompt: %.0f of %.0f", output, generated, 100*(output/generated-1), prompt, wantPrompt)
			if generated == 0 || math.Abs(output/generated-1) > c.tolerance || prompt != wantPrompt {
				t.Errorf("want the output within %.0f%%, and the very prompt", 100*c.tolerance)
			}
		})
	}
}

// awaitIdleCount returns a counter once the engine runs nothing and the counter has stood still between two readings.
func awaitIdleCount(t *testing.T, e *engine, metric string, labels []string) (count float64) {
	t.Helper()
	e.awaitEvery(t, time.Second, time.Minute, func() error {
		before := count
		count = e.sample(t, metric, labels...)
		if running := e.metric(t, e.spec.runningMetric); running > 0 || count != before {
			return fmt.Errorf("%d requests run, and the count went from %.0f to %.0f", running, before, count)
		}
		return nil
	})
	return count
}

func openReply(ctx context.Context, request *http.Request, read func(io.Reader) error) error {
	response, err := (&http.Client{Transport: httpClient.Transport}).Do(request.WithContext(ctx))
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d", response.StatusCode)
	}
	return read(response.Body)
}

// cutStream hangs up after a number of events that differs for each client.
func cutStream(ctx context.Context, request *http.Request, client int) error {
	return openReply(ctx, request, func(body io.Reader) error {
		lines := bufio.NewScanner(body)
		for left := 30 + 5*client; left > 0 && lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "data:") {
				left--
			}
		}
		return lines.Err()
	})
}

func readWhole(ctx context.Context, request *http.Request, _ int) error {
	return openReply(ctx, request, func(body io.Reader) error {
		_, err := io.Copy(io.Discard, body)
		return err
	})
}

// leaveUnanswered is a client whose timeout is shorter than its answer takes.
func leaveUnanswered(ctx context.Context, request *http.Request, client int) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if err := readWhole(ctx, request, client); ctx.Err() == nil {
		return fmt.Errorf("the request ended before its timeout: %w", err)
	}
	return nil
}
