package hub

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

func TestWeightsAreCountedOnce(t *testing.T) {
	for want, sizes := range map[int64]map[string]int64{
		30: {"model-00001-of-00002.safetensors": 10, "model-00002-of-00002.safetensors": 20, "consolidated.safetensors": 31, "pytorch_model.bin": 32},
		5:  {"model.safetensors": 10, "model.fp16.safetensors": 5, "onnx/model.safetensors": 1, "training_args.bin": 1},
		7:  {"model.fp32.safetensors": 14, "model.fp16.safetensors": 7},
		9:  {"model.fp16-00001-of-00002.safetensors": 4, "model.fp16-00002-of-00002.safetensors": 5, "consolidated.00.safetensors": 5, "consolidated.01.safetensors": 5},
		0:  {"model-q4.gguf": 10, "model-q8.gguf": 20, "model.safetensors": 40},
	} {
		var f Facts
		f.setWeightBytes(sizes)
		if f.WeightBytes != want {
			t.Errorf("%v: got %d, want %d", sizes, f.WeightBytes, want)
		}
	}
}

func clientOf(t *testing.T, handler http.HandlerFunc) *MetadataClient {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	for name, value := range map[string]string{"HF_ENDPOINT": server.URL, "HF_HOME": t.TempDir(), "HF_HUB_CACHE": t.TempDir(), "HF_HUB_OFFLINE": "0"} {
		t.Setenv(name, value)
	}
	return NewMetadataClient()
}

func TestARateLimitedLookUpIsRetried(t *testing.T) {
	var requests atomic.Int32
	q := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case requests.Add(1) == 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case strings.HasPrefix(r.URL.Path, "/api/"):
			fmt.Fprint(w, `{"createdAt":"2026-01-02T03:04:05.000Z","siblings":[{"rfilename":"model.safetensors","size":100}]}`)
		default:
			fmt.Fprint(w, `{"model_type":"m","torch_dtype":"float32","limit": [0, Infinity]}`)
		}
	})
	f, err := q.Facts(t.Context(), "org/model")
	if got := fmt.Sprint(f.ModelType, " ", f.WeightBytes, f.Created.Year(), err); got != "m 50 2026 <nil>" {
		t.Errorf("got %s", got)
	}
}

func TestALongRetryAfterStopsFurtherRequests(t *testing.T) {
	var requests atomic.Int32
	q := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	for range 3 {
		if f, err := q.Facts(t.Context(), "org/model"); !errors.Is(err, errGivenUp) || f.Known() {
			t.Errorf("got %v, %v", f, err)
		}
	}
	if requests.Load() != 1 {
		t.Errorf("it was asked %d times", requests.Load())
	}
}

func TestACachedModelIsNotGated(t *testing.T) {
	q := clientOf(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	commit := strings.Repeat("a", 40)
	if _, err := q.Facts(t.Context(), "org/model@"+commit); !errors.Is(err, ErrDenied) {
		t.Errorf("before it is cached: %v", err)
	}
	dir := filepath.Join(os.Getenv("HF_HUB_CACHE"), "models--org--model", "snapshots", commit)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, configFile), []byte(`{"model_type":"m"}`), 0o600)); err != nil {
		t.Fatal(err)
	}
	if f, err := q.Facts(t.Context(), "org/model@"+commit); f.ModelType != "m" || errors.Is(err, ErrDenied) {
		t.Errorf("once it is: %v, %v", f, err)
	}
}
