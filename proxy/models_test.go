package proxy_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/fleet"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestModelsAdaptersAndAliasesFormPools(t *testing.T) {
	a := kit.Sim(t, sim.Config{Models: []string{"org/big", "large"}, Adapters: []string{"sql"}})
	b := kit.Sim(t, sim.Config{Models: []string{"org/big"}})
	c := kit.Sim(t, sim.Config{Models: []string{"small"}, Engine: "sglang"})
	cfg := kit.Config(t, a.URL(), b.URL(), c.URL())
	cfg.Routing, cfg.Aliases = "rr", map[string]string{"default": "small", "dangling": "gone"}
	router := kit.StartReady(t, cfg)

	listed := router.Get("/v1/models").OK(t).Body
	kit.Equal(t, "models", gjson.Get(listed, "data.#.id").Raw, `["default","large","org/big","small","sql"]`)
	kit.Equal(t, "adapter's parent", gjson.Get(listed, `data.#(id=="sql").parent`).Str, "org/big")
	for _, path := range []string{"org/big", "org%2Fbig"} {
		kit.Equal(t, path, gjson.Get(router.Get("/v1/models/"+path).OK(t).Body, "id").Str, "org/big")
	}
	for model, want := range map[string]string{"org/big": "aabb", `org\/big`: "aabb", "large": "aaaa", "sql": "aaaa", "small": "cccc", "default": "cccc"} {
		var served []string
		for range 4 {
			served = append(served, router.Post(kit.ChatPath, strings.Replace(kit.Chat, sim.DefaultModel, model, 1)).OK(t).Replica())
		}
		slices.Sort(served)
		kit.Equal(t, model, strings.Join(served, ""), want)
	}
	router.Get("/v1/models/gone").Refused(t, http.StatusNotFound, "model_not_found")
	router.Post(kit.ChatPath, `{"model":"dangling"}`).Refused(t, http.StatusNotFound, "model_not_found")
	router.Post(kit.ChatPath, `{"messages":[]}`).Refused(t, http.StatusBadRequest, "model_required")
	kit.Equal(t, "series for a client's name", router.Metric("warmgate_requests_total", "dangling"), 0)

	kit.Must(t, c.Close())
	router.WaitState("c", fleet.Ejected)
	router.Post(kit.ChatPath, `{"model":"small"}`).Refused(t, http.StatusServiceUnavailable, "no_ready_replica")
}

func TestOnlyModelNeedNotBeNamed(t *testing.T) {
	router, mock := mockRouter(t, nil)
	router.Post("/tokenize", `{"prompt":"a"}`).OK(t)
	kit.Equal(t, "body", mock.Last().Body, `{"prompt":"a"}`)
}
