package proxy_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

var responseID = regexp.MustCompile(`resp_[\w-]+`)

func createResponse(t *testing.T, router *kit.Router, fields string, headers ...string) (id, replica string) {
	t.Helper()
	reply := router.Post("/v1/responses", `{"model":"sim-model","input":"Hi"`+fields+`}`, headers...).OK(t)
	return responseID.FindString(reply.Body), reply.Replica()
}

func followUp(id string) string { return `,"previous_response_id":"` + id + `"` }

func TestFollowUpsReachTheHolder(t *testing.T) {
	_, urls := sims(t, 3)
	router := kit.StartReady(t, roundRobin(t, urls...))
	for _, mode := range []string{"", `,"stream":true`} {
		id, holder := createResponse(t, router, mode)
		router.Admin(http.MethodPost, "/api/v1/replicas/"+holder+"/drain", "").OK(t)
		for range 4 {
			kit.Equal(t, "GET", router.Get("/v1/responses/"+id).OK(t).Replica(), holder)
			var replica string
			id, replica = createResponse(t, router, followUp(id)+mode)
			kit.Equal(t, "follow-up", replica, holder)
		}
		router.Admin(http.MethodDelete, "/api/v1/replicas/"+holder, "").OK(t)
		router.Get("/v1/responses/"+id).Refused(t, http.StatusNotFound, "response_not_found")
	}
	kit.Equal(t, "retries", router.Metric("warmgate_retries_total"), 0)
}

func TestStoredResponseIsServedOnlyToItsKey(t *testing.T) {
	engine := kit.Sim(t, sim.Config{})
	cfg := kit.Config(t, engine.URL())
	cfg.APIKeys, cfg.MaxResponses = []config.APIKey{{Name: "owner", Secret: "one"}, {Name: "other", Secret: "two"}}, 3
	router := kit.StartReady(t, cfg)
	const owner, other = "Authorization: Bearer one", "Authorization: Bearer two"
	id, _ := createResponse(t, router, "", owner)

	if chosen, _ := createResponse(t, router, `,"request_id":"`+id+`"`, other); chosen == id {
		t.Error("another key overwrote the response")
	}
	for _, reply := range []kit.Reply{
		router.Get("/v1/responses/"+id, other),
		router.Post("/v1/responses/"+id+"/cancel", "", other),
		router.Post("/v1/responses", `{"input":"Hi"`+followUp(id)+`}`, other),
		router.Post("/v1/responses", `{"input":"Hi","previous\u005fresponse_id":"`+id+`"}`, other),
	} {
		reply.Refused(t, http.StatusNotFound, "response_not_found")
	}
	router.Get("/v1/responses/"+id, owner).OK(t)

	// The least recently used is forgotten first, and then nobody can show that it is theirs.
	createResponse(t, router, "", owner)
	createResponse(t, router, "", owner)
	router.Get("/v1/responses/"+id, owner).OK(t)
	for range 3 {
		createResponse(t, router, "", owner)
	}
	router.Get("/v1/responses/"+id, other).Refused(t, http.StatusNotFound, "response_not_found")
	router.Get("/v1/responses/"+id, owner).Refused(t, http.StatusNotFound, "response_not_found")
}

func TestRouterWithoutKeysFindsResponsesFromBeforeItStarted(t *testing.T) {
	_, urls := sims(t, 5)
	id, _ := createResponse(t, kit.StartReady(t, kit.Config(t, urls[4])), "")
	router := kit.StartReady(t, roundRobin(t, urls...))
	router.Admin(http.MethodPost, "/api/v1/replicas/e/drain", "").OK(t)
	kit.Equal(t, "GET", router.Get("/v1/responses/"+id).OK(t).Replica(), "e")
	_, replica := createResponse(t, router, followUp(id))
	kit.Equal(t, "follow-up", replica, "e")
	kit.Equal(t, "unknown id", router.Get("/v1/responses/resp_none").Status, http.StatusNotFound)
	router.WaitIdle()
}
