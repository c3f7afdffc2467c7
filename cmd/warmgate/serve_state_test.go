package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// servedProcess is `warmgate serve` in a process of its own, with its default state folder.
type servedProcess struct {
	*exec.Cmd
	front, admin, stateHome string
	flags                   []string
	client                  http.Client
}

func newServedProcess(t *testing.T, flags ...string) *servedProcess {
	return &servedProcess{
		front: kit.UnusedAddr(t), admin: kit.UnusedAddr(t), stateHome: t.TempDir(), flags: flags,
		client: http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
	}
}

func (p *servedProcess) start(t *testing.T) {
	t.Helper()
	p.Cmd = exec.CommandContext(t.Context(), os.Args[0], append([]string{"serve", "--listen", p.front, "--admin-listen", p.admin}, p.flags...)...)
	p.Env = []string{asProgram + "=1", "XDG_STATE_HOME=" + p.stateHome, "WARMGATE_ADMIN_TOKEN=admin", "WARMGATE_API_KEYS=owner:one,other:two"}
	kit.Must(t, p.Start())
	t.Cleanup(p.kill)
	kit.Eventually(t, "it is ready", func() bool {
		status, _ := p.call(http.MethodGet, p.admin+"/readyz", "", "")
		return status == http.StatusOK
	})
}

func (p *servedProcess) kill() {
	_ = p.Process.Kill() // It may have ended.
	_ = p.Wait()
}

func (p *servedProcess) open(method, address, key, body string) (*http.Response, error) {
	request, err := http.NewRequest(method, "http://"+address, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	request.Header.Set("Content-Type", "application/json")
	return p.client.Do(request)
}

// call returns the status 0 if no whole reply came.
func (p *servedProcess) call(method, address, key, body string) (status int, reply string) {
	response, err := p.open(method, address, key, body)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, ""
	}
	return response.StatusCode, string(content)
}

var responseID = regexp.MustCompile(`"(resp_[\w-]+)"`)

// storeResponse calls seen as soon as the first bytes of the reply give the id away.
func (p *servedProcess) storeResponse(seen func(id string)) bool {
	response, err := p.open(http.MethodPost, p.front+"/v1/responses", "one", `{"input":"Hi","max_output_tokens":1}`)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if match := responseID.FindStringSubmatch(lines.Text()); match != nil {
			seen(match[1])
			return true
		}
	}
	return false
}

// The table of responses is small, so that its file is rewritten all the time, and kills land in that too.
func TestWhatWasAcknowledgedSurvivesSIGKILL(t *testing.T) {
	const rounds, clients, recent = 16, 3, 12
	var made atomic.Int64
	engine := kit.NewMock(t, func(w http.ResponseWriter, r *http.Request) {
		id, isRead := strings.CutPrefix(r.URL.Path, "/v1/responses/")
		if !isRead {
			id = fmt.Sprint("resp_", made.Add(1))
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":%q,"object":"response","status":"completed"}`, id)
	})
	router := newServedProcess(t, "--routing=rr", "--backend", engine.URL, "--max-responses", fmt.Sprint(recent+2*clients))
	nowhere, random := kit.UnusedAddr(t), rand.New(rand.NewPCG(1, 0))
	possible := map[string][]string{} // by replica, the state that was acknowledged, and the one that was asked for after it
	router.start(t)
	checked := 0
	for round := range rounds {
		var (
			work  sync.WaitGroup
			begun atomic.Int64
			ids   sync.Map // by the number of their request
		)
		killAt, killAtEdit := int64(1+random.IntN(60)), random.IntN(6)
		process, killDelay := router.Process, time.Duration(random.IntN(2)*random.IntN(2000))*time.Microsecond
		// In odd rounds the kill follows a client's sight of an id at once, and in even ones an acknowledged edit.
		for range clients {
			work.Go(func() {
				for alive := true; alive; {
					number := begun.Add(1)
					alive = router.storeResponse(func(id string) {
						if round%2 == 1 && number >= killAt {
							_ = process.Kill()
						}
						ids.Store(number, id)
					})
				}
			})
		}
		for i := 0; ; i++ {
			name := fmt.Sprintf("r%d-%d", round, i/3)
			step := []struct{ method, path, body, state string }{
				{http.MethodPost, "", fmt.Sprintf(`{"backend":"%s/%s,name=%[2]s"}`, nowhere, name), "starting"},
				{http.MethodPost, "/" + name + "/drain", "", "draining"},
				{http.MethodDelete, "/" + name, "", ""},
			}[i%3]
			possible[name] = append(possible[name], step.state)
			if i%3 == 0 {
				possible[name] = append(possible[name], "")
			}
			status, reply := router.call(step.method, router.admin+"/api/v1/replicas"+step.path, "admin", step.body)
			if status == 0 {
				break
			}
			if status/100 == 2 && gjson.Get(reply, "state_error").Str == "" {
				possible[name] = []string{step.state}
			}
			if round%2 == 0 && i == killAtEdit {
				time.AfterFunc(killDelay, func() { _ = process.Kill() })
			}
		}
		work.Wait()
		router.kill()

		router.start(t)
		_, status := router.call(http.MethodGet, router.admin+"/api/v1/status", "", "")
		kit.Equal(t, "state error", gjson.Get(status, "state_error").Str, "")
		for name, states := range possible {
			state := gjson.Get(status, fmt.Sprintf("replicas.#(name==%q).state", name)).Str
			if !slices.Contains(states, state) {
				t.Fatalf("round %d: %s is %q, want one of %q", round, name, state, states)
			}
			possible[name] = []string{state}
		}
		for number, id := range ids.Range {
			if number.(int64) <= begun.Load()-recent {
				continue
			}
			checked++
			for key, want := range map[string]int{"one": http.StatusOK, "two": http.StatusNotFound} {
				if got, _ := router.call(http.MethodGet, fmt.Sprint(router.front, "/v1/responses/", id), key, ""); got != want {
					t.Fatalf("round %d: key %s got %d for response %d of %d", round, key, got, number, begun.Load())
				}
			}
		}
	}
	kit.Equal(t, "responses were checked", checked >= rounds, true)
}

func TestStatusAndDrainSayWhatIsRemovedAndWhatIsNotSaved(t *testing.T) {
	cfg := kit.Config(t, kit.Sim(t, sim.Config{}).URL(), kit.UnusedAddr(t))
	cfg.StateDir = filepath.Join(t.TempDir(), "a file")
	kit.Must(t, os.WriteFile(cfg.StateDir, nil, 0o600))
	router := kit.Start(t, cfg)
	router.Admin(http.MethodDelete, "/api/v1/replicas/b", "").OK(t)
	t.Setenv("WARMGATE_ADMIN", router.AdminAddr())
	t.Setenv("WARMGATE_ADMIN_TOKEN", kit.AdminToken)
	for command, wants := range map[string][]string{
		"status":         {"removed by an operator: b\n", "State is not being saved: mkdir " + cfg.StateDir},
		"drain a":        {"a restart would lose it: mkdir " + cfg.StateDir, "a is draining"},
		"drain b --undo": {"/restore brings it back"},
	} {
		_, output := warmgate(t, strings.Fields(command)...)
		for _, want := range wants {
			if !strings.Contains(output, want) {
				t.Errorf("%s does not say %q:\n%s", command, want, output)
			}
		}
	}
}
