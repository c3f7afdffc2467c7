//go:build e2e && linux

package e2e

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

var captureFlag = flag.Bool("capture", false, "rewrite the fixtures in internal/engine/testdata")

func TestCaptureFixtures(t *testing.T) {
	if !*captureFlag {
		t.Skip("rewrites committed files; pass -capture")
	}
	engines := startEngines(t, vllm, llamacpp)
	for _, e := range engines {
		c := newCapture(t, e)
		c.generation()
		c.responses()
		c.errors()
		c.get("health", "/health")
		c.get("version", "/version")
		c.get("props", "/props")
		c.get("models", "/v1/models")
		c.post("tokenize", "/tokenize", `{"model":"smollm2","prompt":"Hello, world","content":"Hello, world"}`)
		c.metrics()
	}
}

type capture struct {
	t      *testing.T
	engine *engine
	dir    string
}

func newCapture(t *testing.T, e *engine) capture {
	t.Helper()
	dir := filepath.Join("..", "internal", "engine", "testdata", e.spec.kind)
	must(t, os.MkdirAll(dir, 0o750))
	for _, pattern := range []string{"*.http", "*.request.json"} {
		stale, err := filepath.Glob(filepath.Join(dir, pattern))
		must(t, err)
		for _, path := range stale {
			if !strings.HasPrefix(filepath.Base(path), "pd_") { // those are TestCaptureHandoffs'
				must(t, os.Remove(path))
			}
		}
	}
	return capture{t, e, dir}
}

const (
	captureMessages = `"messages":[{"role":"user","content":"What is the capital of France?"}]`
	captureChat     = `{"model":"smollm2",` + captureMessages + `,"temperature":0,"max_tokens":4`
	captureText     = `{"model":"smollm2","prompt":"The capital of France is","temperature":0,"max_tokens":4`
	captureResponse = `{"model":"smollm2","input":"What is the capital of France?","temperature":0,"max_output_tokens":4`
)

func (c capture) generation() {
	const stream, usage = `,"stream":true}`, `,"stream":true,"stream_options":{"include_usage":true}}`
	c.post("chat", "/v1/chat/completions", captureChat+`}`)
	c.post("chat_cached", "/v1/chat/completions", captureChat+`}`)
	c.post("chat_alias", "/v1/chat/completions", strings.Replace(captureChat, model, modelAlias, 1)+`}`)
	c.post("chat_stream", "/v1/chat/completions", captureChat+stream)
	c.post("chat_stream_usage", "/v1/chat/completions", captureChat+usage)
	c.post("completions", "/v1/completions", captureText+`}`)
	c.post("completions_stream", "/v1/completions", captureText+stream)
	c.post("completions_stream_usage", "/v1/completions", captureText+usage)
	c.post("messages", "/v1/messages", captureChat+`}`)
	c.post("messages_stream", "/v1/messages", captureChat+stream)
	c.post("messages_count_tokens", "/v1/messages/count_tokens", `{"model":"smollm2",`+captureMessages+`}`)
}

func (c capture) responses() {
	id := gjson.GetBytes(c.post("responses", "/v1/responses", captureResponse+`}`), "id").String()
	c.post("responses_stream", "/v1/responses", captureResponse+`,"stream":true}`)
	c.post("responses_followup", "/v1/responses", captureResponse+`,"previous_response_id":"`+id+`"}`)
	c.post("responses_followup_unknown", "/v1/responses", captureResponse+`,"previous_response_id":"resp_unknown"}`)
	c.post("responses_chosen_id", "/v1/responses", captureResponse+`,"request_id":"resp_chosen"}`)
	c.get("responses_get", "/v1/responses/"+id)
	c.get("responses_get_unknown", "/v1/responses/resp_unknown")
}

func (c capture) errors() {
	c.post("unknown_model", "/v1/chat/completions", strings.Replace(captureChat, model, "absent", 1)+`}`)
	c.post("no_model", "/v1/chat/completions", `{`+captureMessages+`,"temperature":0,"max_tokens":4}`)
	tooLong := `{"model":"smollm2","prompt":"` + strings.Repeat("1", 2100) + `","max_tokens":4`
	c.post("too_long", "/v1/completions", tooLong+`}`)
	c.post("too_long_stream", "/v1/completions", tooLong+`,"stream":true}`)
	c.post("bad_json", "/v1/chat/completions", `{"model":"smollm2","messages":[`)
	c.post("embeddings_unsupported", "/v1/embeddings", `{"model":"smollm2","input":"Hello"}`)
	c.record("unauthorized", "wrong", http.MethodPost, "/v1/chat/completions", captureChat+`}`)
	c.record("models_wrong_key", "wrong", http.MethodGet, "/v1/models", "")
	c.record("props_wrong_key", "wrong", http.MethodGet, "/props", "")
}

// keptMetrics drops runtime metrics, creation times and all histograms but one.
var keptMetrics = regexp.MustCompile(`(?m)^(# \w+ )?(llamacpp:\w+|vllm:(num_requests_\w+|kv_cache_usage_perc|` +
	`cache_config_info|time_to_first_token_seconds(_bucket|_sum|_count)?|` +
	`(prefix_cache|prompt_tokens|generation|num_preemptions|request_success)\w*_total))[ {].*\n`)

func (c capture) metrics() {
	wire, body := c.exchange(engineKey, http.MethodGet, "/metrics", "")
	head, _, _ := bytes.Cut(wire, []byte("\r\n\r\n"))
	body = bytes.Join(keptMetrics.FindAll(body, -1), nil)
	head = regexp.MustCompile(`(?i)(content-length: )\d+`).ReplaceAll(head, fmt.Appendf(nil, "${1}%d", len(body)))
	c.write("metrics.http", fmt.Appendf(nil, "%s\r\n\r\n%s", head, body))
}

func (c capture) get(name, path string) { c.record(name, engineKey, http.MethodGet, path, "") }

func (c capture) post(name, path, request string) []byte {
	return c.record(name, engineKey, http.MethodPost, path, request)
}

func (c capture) record(name, key, method, path, request string) []byte {
	wire, body := c.exchange(key, method, path, request)
	c.write(name+".http", wire)
	if request != "" {
		c.write(name+".request.json", []byte(request))
	}
	return body
}

// exchange returns a response both as it was on the wire and as its decoded body.
func (c capture) exchange(key, method, path, body string) (wire, decoded []byte) {
	t := c.t
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", c.engine.address)
	must(t, err)
	defer func() { _ = conn.Close() }()
	must(t, conn.SetDeadline(time.Now().Add(5*time.Minute)))
	request, err := http.NewRequestWithContext(t.Context(), method, c.engine.url+path, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+key)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Request-Id", "fixture")
	must(t, request.Write(conn))

	var seen bytes.Buffer
	response, err := http.ReadResponse(bufio.NewReader(io.TeeReader(conn, &seen)), request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	decoded, err = io.ReadAll(response.Body)
	must(t, err)
	return seen.Bytes(), decoded
}

func (c capture) write(name string, data []byte) {
	root, err := filepath.Abs("..")
	must(c.t, err)
	if bytes.Contains(data, []byte(root)) {
		c.t.Fatalf("%s names a path on this machine:\n%s", name, data)
	}
	must(c.t, os.WriteFile(filepath.Join(c.dir, name), data, 0o600))
}
