package engine

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/sim"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// replay answers with what the real engine sent.
func replay(engine string) Client {
	return Client{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
		wire, err := os.ReadFile(path.Join("testdata", engine, path.Base(r.URL.Path)+".http"))
		if err != nil {
			return nil, err
		}
		return http.ReadResponse(bufio.NewReader(bytes.NewReader(wire)), r)
	})}
}

func answering(status int, body string) Client {
	return Client{Transport: transportFunc(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
	})}
}

func simulated(t *testing.T, dialect, key string) Client {
	engine, err := sim.Start("127.0.0.1:0", sim.Config{Engine: dialect, Models: []string{"m"}, APIKey: "key", Instant: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = engine.Close() })
	return Client{Root: engine.URL(), Key: key, Transport: &http.Transport{DisableKeepAlives: true}}
}

func TestEnginesAreRecognised(t *testing.T) {
	smol := []string{"smollm2", "smollm2-alias"}
	const untidy = `{"data":[null,7,{"id":1},{"id":"a","owned_by":5,"aliases":[1,"a","b"]},{"id":"a"}]}`
	for name, c := range map[string]struct {
		client  Client
		kind    inference.Engine
		version string
		models  []string
	}{
		"vLLM":                   {replay("vllm"), inference.VLLM, "0.32.0", smol},
		"llama.cpp":              {replay("llamacpp"), inference.LlamaCpp, "b1-3c585b3", smol},
		"simulated vLLM":         {simulated(t, "vllm", "key"), inference.VLLM, sim.Version, []string{"m"}},
		"simulated SGLang":       {simulated(t, "sglang", "key"), inference.SGLang, sim.Version, []string{"m"}},
		"simulated TensorRT-LLM": {simulated(t, "trtllm", "key"), inference.TRTLLM, sim.Version, []string{"m"}},
		"untidy list":            {answering(http.StatusOK, untidy), inference.Generic, "", []string{"a", "b"}},
	} {
		listing, err := c.client.Models(t.Context())
		if err != nil || listing.Kind != c.kind || listing.Simulated != (c.version == sim.Version) {
			t.Errorf("%s: kind %q, simulated %v, %v", name, listing.Kind, listing.Simulated, err)
		}
		var ids []string
		for _, model := range listing.Models {
			var entry struct{ ID string }
			ids = append(ids, model.ID)
			if json.Unmarshal(model.Entry, &entry) != nil || entry.ID != model.ID {
				t.Errorf("%s: %s has the entry %s", name, model.ID, model.Entry)
			}
		}
		version, health := c.client.About(t.Context(), c.kind).Version, c.client.Health(t.Context())
		if !slices.Equal(ids, c.models) || version != c.version || health != nil {
			t.Errorf("%s: models %q, version %q, health %v", name, ids, version, health)
		}
	}
}

func TestABadModelListIsAnErrorThatKeepsNoBody(t *testing.T) {
	const list = `{"data":[{"id":"secret"}]}`
	for name, c := range map[string]struct {
		client Client
		status int
	}{
		"wrong key": {simulated(t, "vllm", "secret"), http.StatusUnauthorized},
		"redirect":  {answering(http.StatusFound, list), http.StatusFound},
		"not JSON":  {answering(http.StatusOK, "secret"), 0},
		"empty":     {answering(http.StatusOK, `{"data":[]}`), 0},
		"too large": {answering(http.StatusOK, list+strings.Repeat(" ", maxReply)), 0},
	} {
		if _, err := c.client.Models(t.Context()); err == nil || StatusOf(err) != c.status || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAMissingHealthRoutePasses(t *testing.T) {
	for status, healthy := range map[int]bool{200: true, 404: true, 405: true, 302: false, 401: false, 503: false} {
		if err := answering(status, "").Health(t.Context()); (err == nil) != healthy {
			t.Errorf("%d: %v", status, err)
		}
	}
}
