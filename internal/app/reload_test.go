package app_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestReloadKeepsWhatStaysAndRefusesWhatCannotChange(t *testing.T) {
	a, b, c := kit.NewMock(t, nil), kit.NewMock(t, nil), kit.NewMock(t, nil)
	router := kit.StartReady(t, kit.Config(t, a.URL, b.URL))
	router.Admin(http.MethodPost, "/api/v1/replicas/a/drain", "").OK(t)
	router.Admin(http.MethodPost, "/api/v1/replicas", `{"backend":"`+b.URL+`/extra,name=extra"}`)

	next := kit.Config(t, a.URL+",weight=2", c.URL)
	kit.Must(t, router.Reload(next))
	kit.Equal(t, "a", fmt.Sprint(router.Replica("a").State, router.Replica("a").Weight), "draining2")
	kit.Equal(t, "b", router.Replica("b").URL, c.URL)
	kit.Equal(t, "extra", router.Replica("extra").Source, fleet.FromAdmin)

	for want, spoil := range map[string]func(*config.Config){
		"listen":     func(cfg *config.Config) { cfg.Listen = "127.0.0.1:1" },
		"access-log": func(cfg *config.Config) { cfg.AccessLog = t.TempDir() },
	} {
		bad := kit.Config(t)
		spoil(&bad)
		if err := router.Reload(bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
		kit.Equal(t, "b after a refusal", router.Replica("b").URL, c.URL)
	}
}

func TestRenewedCertificateNeedsNoRestart(t *testing.T) {
	old, renewed := kit.NewCertificate(t), kit.NewCertificate(t)
	cfg := kit.Config(t)
	cfg.TLSCert, cfg.TLSKey, cfg.AdminTLS = old.CertFile, old.KeyFile, true
	router := kit.Start(t, cfg)
	cfg.TLSCert, cfg.TLSKey = renewed.CertFile, renewed.KeyFile
	kit.Must(t, router.Reload(cfg))
	router.Client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: renewed.Roots}
	for _, addr := range []string{router.Addr(), router.AdminAddr()} {
		router.Do(t.Context(), http.MethodGet, "https://"+addr+"/healthz", "").OK(t)
	}
}

func TestEditedReplicaKeepsItsDrainItsModelsAndItsResponses(t *testing.T) {
	a, moved := kit.Sim(t, sim.Config{}), kit.Sim(t, sim.Config{})
	other := kit.Sim(t, sim.Config{Models: []string{"other"}}).URL()
	cfg := kit.Config(t, a.URL(), other)
	router := kit.StartReady(t, cfg)
	id := gjson.Get(router.Post("/v1/responses", `{"model":"sim-model","input":"Hi"}`).OK(t).Body, "id").Str

	cfg.Backends = slices.Clone(cfg.Backends)
	cfg.Backends[0].Name = "renamed"
	kit.Must(t, router.Reload(cfg))
	kit.Equal(t, "holder", router.Get("/v1/responses/"+id).OK(t).Replica(), "renamed")
	kit.Must(t, router.Reload(kit.Config(t, moved.URL(), other)))
	router.Post(kit.ChatPath, kit.Chat).OK(t)

	router.Admin(http.MethodPost, "/api/v1/replicas/a/drain", "").OK(t)
	cfg = kit.Config(t, moved.URL()+",engine=vllm", other)
	kit.Must(t, router.Reload(cfg))
	kit.Equal(t, "after an edit", router.Replica("a").State, fleet.Draining)
	router.Admin(http.MethodDelete, "/api/v1/replicas/a", "").OK(t)
	router.Admin(http.MethodPost, "/api/v1/replicas/a/restore", "").OK(t)
	kit.Equal(t, "after its return", router.Replica("a").State, fleet.Draining)
}

func TestRemovedReplicaStaysRemovedThroughAReloadUntilItIsRestored(t *testing.T) {
	a, b := kit.NewMock(t, nil).URL, kit.NewMock(t, nil).URL
	router := kit.StartReady(t, kit.Config(t, a, b))
	router.Admin(http.MethodDelete, "/api/v1/replicas/a", "").OK(t)
	router.WaitState("a", "")

	kit.Must(t, router.Reload(kit.Config(t, a+",weight=3", b+",weight=2")))
	kit.Equal(t, "after a reload", router.Replica("a").State, "")
	status := router.Admin(http.MethodGet, "/api/v1/status", "").Body
	kit.Equal(t, "status", gjson.Get(status, "removed.#.[name,url,source]").Raw, `[["a","`+a+`","config"]]`)

	router.Admin(http.MethodPost, "/api/v1/replicas/c/restore", "").Refused(t, http.StatusNotFound, "replica_not_found")
	for range 2 {
		restored := router.Admin(http.MethodPost, "/api/v1/replicas/a/restore", "").OK(t).Body
		kit.Equal(t, "restored", gjson.Get(restored, "[source,weight]").Raw, `["config",3]`)
	}
	router.WaitState("a", fleet.Ready)
}

func TestLoneRouterForgetsARemovalThatTheConfigHasCaughtUpWith(t *testing.T) {
	cfg := kit.Config(t, kit.NewMock(t, nil).URL)
	router := kit.StartReady(t, cfg)
	router.Admin(http.MethodPost, "/api/v1/replicas/a/drain", "").OK(t)
	router.Admin(http.MethodDelete, "/api/v1/replicas/a", "").OK(t)
	kit.Must(t, router.Reload(kit.Config(t)))
	kit.Must(t, router.Reload(cfg))
	router.WaitState("a", fleet.Ready)
}

func TestKeyIsRevokedThoughAnotherChangeNeedsARestart(t *testing.T) {
	cfg := kit.Config(t, kit.NewMock(t, nil).URL)
	cfg.APIKeys = []config.APIKey{{Name: "kept", Secret: "one"}, {Name: "revoked", Secret: "two"}}
	router := kit.StartReady(t, cfg)
	for _, keys := range [][]config.APIKey{cfg.APIKeys[:1], nil} {
		cfg.APIKeys, cfg.IdleTimeout = keys, time.Hour
		kit.Equal(t, "refused", router.Reload(cfg) != nil, true)
		router.Post(kit.ChatPath, kit.Chat, "X-Api-Key: one").OK(t)
		router.Post(kit.ChatPath, kit.Chat, "X-Api-Key: two").Refused(t, http.StatusUnauthorized, "invalid_api_key")
	}
}
