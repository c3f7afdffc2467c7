//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// tinyModel makes the folder of a one-layer Llama that has no weights, with a published tokenizer and template.
// vLLM chooses its renderer by modelType.
func tinyModel(t *testing.T, modelType string, vocabularySize int, tokenizer, template string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "config.json"), fmt.Appendf(nil, `{"model_type": %q, "vocab_size": %d,
		"architectures": ["LlamaForCausalLM"], "hidden_size": 64, "intermediate_size": 64, "head_dim": 64,
		"num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1, "max_position_embeddings": 4096,
		"layer_types": ["full_attention"], "sliding_window": null, "rope_parameters": {"rope_type": "default", "rope_theta": 10000}}`,
		modelType, vocabularySize), 0o600))
	for _, name := range []string{"tokenizer.json", "tokenizer_config.json"} {
		must(t, os.Symlink(installed(t, "templates/"+tokenizer+"/"+name), filepath.Join(dir, name)))
	}
	must(t, os.Symlink(installed(t, "templates/jinja/"+template+".jinja"), filepath.Join(dir, "chat_template.jinja")))
	return dir
}

// vLLM renders gpt-oss with Harmony and Mistral with mistral-common, although both come with a template.
func TestOwnRenderersVLLM(t *testing.T) {
	gptOSS := tinyModel(t, "gpt_oss", 200_019, "gptoss", "gptoss")
	mistral := tinyModel(t, "llama", 131_072, "mistral_nemo", "mistral_nemo")
	tekken := installed(t, "venv/lib/python3.11/site-packages/mistral_common/data/tekken_240718.json")
	must(t, os.Symlink(tekken, filepath.Join(mistral, "tekken.json")))
	spec := vllm.withArgs("--load-format", "dummy", "--enable-scale-out")
	engines := startEngines(t, spec.withArgs("--model", gptOSS), spec.withArgs("--model", mistral, "--tokenizer-mode", "mistral"))

	for _, c := range []struct {
		name, tokenizer string
		engine          *engine
	}{
		{"Harmony", gptOSS, engines[0]},
		{"mistral-common", mistral, engines[1]},
		{"no tokenizer.json, as for tiktoken", t.TempDir(), engines[1]},
	} {
		t.Run(c.name, func(t *testing.T) {
			a := &audit{fleet: &fleet{engines: []*engine{c.engine}}}
			a.start(t, "--tokenizer", c.tokenizer)
			a.requireTokens(t, "render")
			a.checkAgentTurns(t)
		})
	}

	// vLLM's tokenize route uses the template even here, so it agrees with us and is as wrong.
	t.Run("Harmony with no render route", func(t *testing.T) {
		e := *engines[0]
		e.url = withoutRenderRoutes(t, e.url)
		r := startRouter(t, []*engine{&e}, "--tokenizer", gptOSS)
		r.awaitStatus(t, &e, "cache.apis.chat.fallback", "tokens")
		if cache := r.status(t, &e).Get("cache"); !strings.Contains(cache.Raw, "--enable-scale-out") {
			t.Errorf("want the flag that would help, have %s", cache.Raw)
		}
	})
}

// withoutRenderRoutes stands for the same engine started without --enable-scale-out.
func withoutRenderRoutes(t *testing.T, engineURL string) string {
	t.Helper()
	target, err := url.Parse(engineURL)
	must(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/render") {
			http.NotFound(w, r)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// checkAgentTurns has each turn call a tool. Every prediction must be the engine's count, and some must be hits.
func (a *audit) checkAgentTurns(t *testing.T) {
	d := newDialogue(1)
	d.extra = params{"tools": []params{{"type": "function", "function": params{
		"name": "forecast", "description": "The weather in a town.",
		"parameters": params{"type": "object", "properties": params{"town": params{"type": "string"}}},
	}}}}
	for i := range 4 {
		a.next(t, d)
		id := fmt.Sprintf("call%05d", i)
		d.messages[len(d.messages)-1] = params{"role": "assistant", "tool_calls": []params{{
			"id": id, "type": "function", "function": params{"name": "forecast", "arguments": `{"town":"Zürich"}`},
		}}}
		d.messages = append(d.messages, params{"role": "tool", "tool_call_id": id, "content": d.words(60)})
		d.say("assistant", "It is warm.")
	}
	t.Logf("the last turn had %d of %d tokens cached", d.last.cached, d.last.prompt)
	if d.last.cached == 0 {
		t.Error("want a hit")
	}
}
