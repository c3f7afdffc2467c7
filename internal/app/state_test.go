package app_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	"github.com/warmgate/warmgate/internal/state"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

const (
	asOwner, asOther = "X-Api-Key: owner-secret", "X-Api-Key: other-secret"
	replicasPath     = "/api/v1/replicas"
)

func lastingConfig(t *testing.T, specs ...string) config.Config {
	cfg := kit.Config(t, specs...)
	cfg.StateDir = t.TempDir()
	cfg.APIKeys = []config.APIKey{{Name: "owner", Secret: "owner-secret"}, {Name: "other", Secret: "other-secret"}}
	return cfg
}

func storeResponse(t *testing.T, router *kit.Router) (path, holder string) {
	t.Helper()
	reply := router.Post("/v1/responses", `{"model":"sim-model","input":"A private prompt"}`, asOwner).OK(t)
	return "/v1/responses/" + gjson.Get(reply.Body, "id").Str, reply.Replica()
}

// members lists the router's replicas, with a star for a drain.
func members(router *kit.Router) string {
	var all []string
	for _, replica := range router.Status().Replicas {
		if replica.State != fleet.Leaving {
			all = append(all, replica.Name+map[fleet.State]string{fleet.Draining: "*"}[replica.State])
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestRestartKeepsEditsAndResponsesWithTheirOwners(t *testing.T) {
	engine := func() string { return kit.Sim(t, sim.Config{}).URL() }
	cfg := lastingConfig(t, engine(), engine(), engine())
	router := kit.StartReady(t, cfg)
	router.Admin(http.MethodDelete, replicasPath+"/c", "").OK(t)
	router.Admin(http.MethodPost, replicasPath+"/b/drain", "").OK(t)
	response, holder := storeResponse(t, router)
	router.Admin(http.MethodPost, replicasPath, `{"backend":"`+engine()+`,name=kept,weight=3"}`)
	router.Admin(http.MethodPost, replicasPath, `{"decode":"`+engine()+`,name=gone"}`)
	router.Admin(http.MethodDelete, replicasPath+"/gone", "").OK(t)

	for range 2 {
		kit.Must(t, router.Stop(t.Context()))
		router = kit.Start(t, cfg)
		kit.Equal(t, "as soon as it serves", members(router), "a b* kept")
		kit.Equal(t, "the metric", router.Metric("warmgate_state_up"), 1)
		kit.Equal(t, "weight", router.Replica("kept").Weight, 3)
		router.WaitState(holder, fleet.Ready)
		kit.Equal(t, "holder", router.Get(response, asOwner).OK(t).Replica(), holder)
		router.Get(response, asOther).Refused(t, http.StatusNotFound, "response_not_found")
	}
	router.Admin(http.MethodPost, replicasPath+"/c/restore", "").OK(t)
	router.Admin(http.MethodDelete, replicasPath+"/b/drain", "").OK(t)
	kit.Must(t, router.Stop(t.Context()))
	kit.Equal(t, "once they are undone", members(kit.Start(t, cfg)), "a b c kept")

	files, err := filepath.Glob(filepath.Join(cfg.StateDir, "*.jsonl"))
	kit.Must(t, err)
	kit.Equal(t, "files", len(files), 2)
	for _, file := range files {
		content, err := os.ReadFile(file)
		kit.Must(t, err)
		for _, secret := range []string{"owner-secret", kit.AdminToken, "private prompt"} {
			kit.Equal(t, file+" holds "+secret, strings.Contains(string(content), secret), false)
		}
	}
}

func TestRestartKeepsTheResponsesThatWereUsedLast(t *testing.T) {
	cfg := lastingConfig(t, kit.Sim(t, sim.Config{}).URL())
	cfg.MaxResponses = 6
	router := kit.StartReady(t, cfg)
	busy, _ := storeResponse(t, router)
	idle, _ := storeResponse(t, router)
	for range 4 {
		storeResponse(t, router)
	}
	router.Get(busy, asOwner).OK(t)
	storeResponse(t, router)
	kit.Must(t, router.Stop(t.Context()))

	router = kit.StartReady(t, cfg)
	router.Get(busy, asOwner).OK(t)
	router.Get(idle, asOwner).Refused(t, http.StatusNotFound, "response_not_found")
}

// The files in testdata are what users have stored, so they must never be edited.
func TestFirstFormatStillOpens(t *testing.T) {
	engine := kit.NewMock(t, nil).URL
	cfg := lastingConfig(t, engine+"/a", engine+"/b", engine+"/c")
	for _, name := range []string{"edits.jsonl", "responses.jsonl"} {
		content, err := os.ReadFile(filepath.Join("testdata/state-v1", name))
		kit.Must(t, err)
		kit.Must(t, os.WriteFile(filepath.Join(cfg.StateDir, name), []byte(strings.ReplaceAll(string(content), "ENGINE", engine)), 0o600))
	}
	router := kit.Start(t, cfg)
	kit.Equal(t, "replicas", members(router), "a b* extra")
	kit.Equal(t, "role", router.Replica("extra").Role, config.Decode)
	router.WaitState("a", fleet.Ready)
	kit.Equal(t, "holder", router.Get("/v1/responses/resp_1", asOwner).Replica(), "a")
	router.Get("/v1/responses/resp_1", asOther).Refused(t, http.StatusNotFound, "response_not_found")
}

func TestFolderThatCannotBeWrittenIsSaidPlainlyAndServingGoesOn(t *testing.T) {
	cfg := lastingConfig(t, kit.Sim(t, sim.Config{}).URL())
	cfg.StateDir = filepath.Join(cfg.StateDir, "a file")
	kit.Must(t, os.WriteFile(cfg.StateDir, nil, 0o600))
	router := kit.StartReady(t, cfg)
	response, _ := storeResponse(t, router)
	router.Get(response, asOwner).OK(t)

	cause := fmt.Sprintf("mkdir %s: not a directory", cfg.StateDir)
	drained := router.Admin(http.MethodPost, replicasPath+"/a/drain", "").OK(t).Body
	kit.Equal(t, "the reply", gjson.Get(drained, "[state,state_error]").Raw, fmt.Sprintf(`["draining",%q]`, cause))
	kit.Equal(t, "status", router.Status().StateError, cause)
	kit.Equal(t, "the metric", strings.Contains(router.Admin(http.MethodGet, "/metrics", "").Body, "\nwarmgate_state_up 0\n"), true)
	kit.Equal(t, "the log has it", strings.Contains(router.Log.String(), cause), true)
}

func TestSecondRouterIsRefusedTheFolderAndFreesItsPorts(t *testing.T) {
	cfg := lastingConfig(t)
	kit.Start(t, cfg)
	cfg.Listen, cfg.AdminListen = kit.UnusedAddr(t), kit.UnusedAddr(t)
	_, err := app.Start(cfg, app.Options{Log: io.Discard, KeepState: true})
	if taken, ok := errors.AsType[app.ListenError](err); !ok || !strings.Contains(taken.Error(), state.ErrShared.Error()) {
		t.Errorf("got %v", err)
	}
	cfg.StateDir = t.TempDir()
	kit.Start(t, cfg)
}

func TestOnlyAServingRouterAtAFixedPortUsesTheUsersFolder(t *testing.T) {
	for name, c := range map[string]struct {
		listen            string
		named, keep, want bool
	}{
		"serve":                     {listen: kit.UnusedAddr(t), keep: true, want: true},
		"serve at any port":         {listen: "127.0.0.1:0", keep: true},
		"the demo":                  {listen: kit.UnusedAddr(t)},
		"a probe with serve's file": {listen: "127.0.0.1:0", named: true},
	} {
		root := t.TempDir()
		t.Setenv("XDG_STATE_HOME", root)
		cfg := kit.Config(t)
		cfg.Listen = c.listen
		if c.named {
			cfg.StateDir = root
		}
		kit.Start(t, cfg, func(o *app.Options) { o.KeepState = c.keep })
		files, err := os.ReadDir(root)
		kit.Must(t, err)
		kit.Equal(t, name+" keeps state", len(files) > 0, c.want)
	}
}

func TestRestartKeepsAMoveUntilItIsUndone(t *testing.T) {
	cfg := lastingConfig(t, kit.Sim(t, sim.Config{}).URL())
	router := kit.StartReady(t, cfg)
	for _, step := range []struct {
		method, path, want string
	}{{http.MethodPost, "move", "a* true"}, {http.MethodDelete, "drain", "a false"}, {http.MethodPost, "drain", "a* false"}} {
		router.Admin(step.method, replicasPath+"/a/"+step.path, "").OK(t)
		kit.Must(t, router.Stop(t.Context()))
		router = kit.Start(t, cfg)
		kit.Equal(t, step.method+" "+step.path, fmt.Sprint(members(router), " ", router.Replica("a").Moving), step.want)
	}
}
