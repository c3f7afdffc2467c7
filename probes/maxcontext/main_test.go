package maxcontext

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/result"
)

const (
	block = 16
	step  = 5 * time.Millisecond
)

// With "engine" as its first argument, the test binary plays vLLM.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "engine" {
		log.Fatal(playEngine(os.Args[2:]))
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	kit.Main(m)
}

// playEngine has a model of 4,096 tokens, and 200 blocks at a utilization of 1.
func playEngine(args []string) error {
	flags := flag.NewFlagSet("engine", flag.ExitOnError)
	port, length, users := flags.String("port", "", ""), flags.Int("length", 4096, ""), flags.Int("users", 0, "")
	utilization, fragile := flags.Float64("util", 0, ""), flags.Bool("fragile", false, "die of a long prompt above 0.95")
	_ = flags.Parse(args)
	blocks := int(200 * *utilization)
	if *length > blocks*block {
		return fmt.Errorf("ValueError: To serve at least one request with the models's max seq len (%d), (4.38 GiB KV cache is needed, "+
			"which is larger than the available KV cache memory (2.83 GiB). Based on the available memory, the estimated maximum model length is %d. "+
			"Try increasing `gpu_memory_utilization` or decreasing `max_model_len` when initializing the engine", *length, blocks*block)
	}
	e, err := sim.Start("127.0.0.1:0", sim.Config{Blocks: blocks, MaxModelLen: *length, MaxBatch: *users, PrefillRate: 1e6, DecodeStep: step})
	if err != nil {
		return err
	}
	time.AfterFunc(2*time.Minute, func() { os.Exit(0) }) // so that a failed test leaves nothing for long
	return http.ListenAndServe("127.0.0.1:"+*port, before(e, func(_ http.ResponseWriter, _ *http.Request, words int) bool {
		if *fragile && *utilization > 0.95 && words > 2000 {
			log.Fatal("torch.OutOfMemoryError: CUDA out of memory")
		}
		return false
	}))
}

// before passes a request on to e, unless intercept answers it. It is told of a chat's words, and else 0.
func before(e *sim.Engine, intercept func(w http.ResponseWriter, r *http.Request, words int) bool) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: e.Addr()})
	proxy.Transport, proxy.ErrorLog = &http.Transport{DisableKeepAlives: true}, log.New(io.Discard, "", 0)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if !intercept(w, r, bytes.Count(body, []byte(" "))) {
			proxy.ServeHTTP(w, r)
		}
	})
}

func newSetup(t *testing.T, urls ...string) probes.Setup {
	t.Parallel()
	dir := t.TempDir()
	setup := probes.Setup{Version: "test", Out: filepath.Join(dir, "out"), Ledger: filepath.Join(dir, "ledger.db"), Progress: &kit.Buffer{}, Config: config.Default()}
	for i, address := range urls {
		setup.Config.Backends = append(setup.Config.Backends, config.Backend{Name: fmt.Sprint("r", i+1), Scheme: "http", Host: strings.TrimPrefix(address, "http://"), Weight: 1})
	}
	return setup
}

func run(t *testing.T, setup probes.Setup, users ...int) []result.ContextRow {
	t.Helper()
	found, err := Run(t.Context(), setup, Options{MaxSeqs: users, Disruptive: true})
	kit.Must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(setup.Progress)
		}
	})
	return found.Rows
}

// found checks a row that succeeded against known limits, which it may miss by less than a block.
func found(t *testing.T, row result.ContextRow, searchSingleUser, multiUserLength int) {
	t.Helper()
	all := *cmp.Or(row.MaxContextAll, new(0))
	if row.Status != result.ContextSuccess || row.MaxContext > searchSingleUser || row.MaxContext <= searchSingleUser-block || all < multiUserLength-block || all > multiUserLength+block {
		t.Errorf("got %d and %d together, want %d and %d: %+v", row.MaxContext, all, searchSingleUser, multiUserLength, row)
	}
	kit.Equal(t, "what is left of failures", row.Error+row.Cause+row.NextStep, "")
}

func launches(row result.ContextRow) string {
	var all []string
	for _, l := range row.Launches {
		all = append(all, strings.TrimSpace(fmt.Sprint(l.Utilization, "/", l.Length, " ", l.Cause)))
	}
	return strings.Join(all, ", ")
}
