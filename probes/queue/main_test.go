package queue

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/hub"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/metrics/gpu"
	"github.com/warmgate/warmgate/probes"
)

func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) == 5 && os.Args[1] == "engine":
		err = playEngine(os.Args[2], os.Args[3], os.Args[4])
	case len(os.Args) == 3 && os.Args[1] == "runner":
		err = playRunner(os.Args[2])
	default:
		_ = os.Setenv("HF_HUB_OFFLINE", "1") // A test that wants a hub starts its own.
		kit.Main(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// playEngine notes its launch, and fails as vLLM does for the architectures whose names say so, unless it is the framework "newer".
func playEngine(framework, addr, model string) error {
	launches, err := os.OpenFile("launches", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	fmt.Fprintf(launches, "%s:%s ", framework, filepath.Base(model))
	facts, _ := hub.FolderFacts(model)
	_, notFixed := os.Stat("fixed")
	switch architecture := strings.Join(facts.Architectures, ""); {
	case framework == "newer" || notFixed == nil:
	case facts.ModelType == "mini_k3":
		return fmt.Errorf("ValueError: The checkpoint you are trying to load has model type `%s` but Transformers does not recognize this architecture", facts.ModelType)
	case strings.HasPrefix(architecture, "Invented"):
		return fmt.Errorf("ValueError: Model architectures ['%s'] are not supported for now", architecture)
	case architecture == "WrapperLM":
		return fmt.Errorf("ValueError: Model architectures ['InnerLM'] are not supported for now")
	case strings.HasPrefix(architecture, "Huge"):
		return fmt.Errorf("torch.OutOfMemoryError: CUDA out of memory")
	}
	if _, err := sim.Start(addr, sim.Config{Instant: true}); err != nil {
		return err
	}
	time.Sleep(5 * time.Minute) // It ends by itself if nothing stops it.
	return nil
}

// playRunner prints the tasks that it ended.
func playRunner(dir string) error {
	setup := setupIn(dir)
	setup.Progress = os.Stdout
	q, err := Open(setup)
	if err == nil {
		_, err = q.Run(context.Background(), RunOptions{})
	}
	return err
}

type noGPUs struct{}

func (noGPUs) Devices() ([]gpu.Device, error) { return nil, nil }

func setupIn(dir string) probes.Setup {
	return probes.Setup{
		Plan: filepath.Join(dir, "host.yaml"), Out: filepath.Join(dir, "out"), Ledger: filepath.Join(dir, "ledger.db"),
		Config: config.Default(), Progress: io.Discard, GPUs: noGPUs{},
	}
}

// testHost is a queue on a host whose engines are this test binary.
type testHost struct {
	*Queue
	t   testing.TB
	dir string
}

func newTestHost(t testing.TB, frameworks ...string) testHost {
	s := testHost{t: t, dir: t.TempDir()}
	s.install(frameworks...)
	var err error
	s.Queue, err = Open(setupIn(s.dir))
	kit.Must(t, err)
	t.Cleanup(func() { kit.Must(t, s.Close()) })
	return s
}

func engines(t testing.TB, image string, frameworks ...string) string {
	self, err := os.Executable()
	kit.Must(t, err)
	text := "gpus: none\nengines:\n"
	for _, name := range frameworks {
		text += fmt.Sprintf("  - {kind: vllm, name: %s, image: %s, command: [%q, engine, %[1]s, \"{host}:{port}\", \"{model}\"]}\n", name, image, self)
	}
	return text
}

func (s testHost) install(frameworks ...string) {
	s.write("host.yaml", engines(s.t, "v1", frameworks...))
}

func (s testHost) write(name, content string) string {
	path := filepath.Join(s.dir, name)
	kit.Must(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	kit.Must(s.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// model makes a folder, and returns its row in a list.
func (s testHost) model(name, modelType, architecture string) string {
	s.write(name+"/config.json", fmt.Sprintf(`{"model_type":%q,"architectures":[%q]}`, modelType, architecture))
	return "./" + name
}

// add takes pairs of a column and its default.
func (s testHost) add(rows []string, defaults ...string) Added {
	s.t.Helper()
	options := AddOptions{List: s.write("list.csv", strings.Join(rows, "\n")), Defaults: map[string]string{"gpu-type": "cpu", "probe": "ready"}}
	for pair := range slices.Chunk(defaults, 2) {
		options.Defaults[pair[0]] = pair[1]
	}
	added, err := s.Add(s.t.Context(), options)
	kit.Must(s.t, err)
	return added
}

func (s testHost) run(options RunOptions) {
	s.t.Helper()
	_, err := s.Run(s.t.Context(), options)
	kit.Must(s.t, err)
}

func (s testHost) tasks(states ...string) []Task {
	tasks, err := s.Tasks("", states...)
	kit.Must(s.t, err)
	return tasks
}

// summary has each task's model, state and status.
func (s testHost) summary() string {
	var lines []string
	for _, t := range s.tasks() {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(filepath.Base(t.Model), " ", t.State, " ", t.Status)))
	}
	return strings.Join(lines, "; ")
}

func (s testHost) launches() string {
	launches, _ := os.ReadFile(filepath.Join(s.dir, "launches"))
	return strings.TrimSpace(string(launches))
}

func (s testHost) signatures() string {
	blocks, err := s.Blocks()
	kit.Must(s.t, err)
	var all []string
	for _, b := range blocks {
		all = append(all, b.Framework+" "+b.Signature)
	}
	return strings.Join(all, "; ")
}

// startHub serves models whose org says what they are. Call it before newTestHost.
func startHub(t *testing.T) (requests *atomic.Int64) {
	requests = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		path, listing := strings.CutPrefix(r.URL.Path, "/api/models")
		org, created, size := strings.Split(path, "/")[1], time.Now().AddDate(-1, 0, 0), 1<<30
		switch org {
		case "broken":
			http.Error(w, "", http.StatusInternalServerError)
			return
		case "gated":
			http.Error(w, "", http.StatusForbidden)
			return
		case "recent":
			created = time.Now().AddDate(0, 0, -2)
		case "huge":
			size = 100 << 30
		}
		if listing {
			fmt.Fprintf(w, `{"createdAt":%q,"siblings":[{"rfilename":"model.safetensors","size":%d}]}`, created.Format(time.RFC3339), size)
		} else {
			fmt.Fprintf(w, `{"model_type":%q,"architectures":["Some"]}`, org)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("HF_HUB_OFFLINE", "0")
	return requests
}
