package proxy_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/config"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

const (
	listedPage = "https://chat.example.com"
	teamKey    = "Authorization: Bearer team-secret"
)

func withTeamKey(cfg *config.Config) {
	cfg.APIKeys = []config.APIKey{{Name: "team", Secret: "team-secret"}}
}

func withOrigins(origins ...string) func(*config.Config) {
	return func(cfg *config.Config) { cfg.CORSOrigins = origins }
}

// openToAll answers as SGLang and llama.cpp do by default.
func openToAll(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Access-Control-Allow-Credentials", "true")
	if r.URL.RawQuery == "stream" {
		kit.Event(w, kit.LastEvent)
	} else {
		_, _ = io.WriteString(w, kit.Answer)
	}
}

func preflight(t *testing.T, router *kit.Router, path, origin string) kit.Reply {
	return router.Do(t.Context(), http.MethodOptions, router.URL+path, "", "Origin: "+origin,
		"Access-Control-Request-Method: POST", "Access-Control-Request-Headers: authorization,x-stainless-os")
}

func TestPreflightNeedsNoKeyAndAListedOrigin(t *testing.T) {
	router, engine := mockRouter(t, openToAll, withTeamKey, withOrigins("http://localhost:3000", listedPage))
	for _, path := range []string{kit.ChatPath, "/v1/models", "/health"} {
		reply := preflight(t, router, path, listedPage)
		kit.Equal(t, "status", reply.Status, http.StatusNoContent)
		kit.Equal(t, "origin", reply.Header.Get("Access-Control-Allow-Origin"), listedPage)
		kit.Equal(t, "methods", reply.Header.Get("Access-Control-Allow-Methods"), "GET, POST, DELETE")
		kit.Equal(t, "headers", reply.Header.Get("Access-Control-Allow-Headers"), "authorization,x-stainless-os")
	}
	for _, origin := range []string{listedPage + ".example.org", "http://chat.example.com", "null"} {
		reply := preflight(t, router, kit.ChatPath, origin).Refused(t, http.StatusForbidden, "origin_not_allowed")
		kit.Equal(t, "origin", reply.Header.Get("Access-Control-Allow-Origin"), "")
	}
	kit.Equal(t, "requests at the engine", len(engine.Received()), 0)
}

func TestListedOriginCanReadEveryReply(t *testing.T) {
	for _, listed := range []string{listedPage, "*"} {
		router, _ := mockRouter(t, openToAll, withTeamKey, withOrigins(listed))
		const origin = "Origin: " + listedPage
		for name, reply := range map[string]kit.Reply{
			"answer": router.Post(kit.ChatPath, kit.Chat, origin, teamKey).OK(t),
			"stream": router.Post(kit.ChatPath+"?stream", kit.ChatStream, origin, teamKey).OK(t),
			"models": router.Get("/v1/models", origin, teamKey).OK(t),
			"health": router.Get("/health", origin).OK(t),
			"no key": router.Post(kit.ChatPath, kit.Chat, origin).Refused(t, http.StatusUnauthorized, "invalid_api_key"),
		} {
			kit.Equal(t, name+": origin", strings.Join(reply.Header.Values("Access-Control-Allow-Origin"), ","), listedPage)
			kit.Equal(t, name+": exposed", reply.Header.Get("Access-Control-Expose-Headers"), "*")
			kit.Equal(t, name+": credentials", reply.Header.Get("Access-Control-Allow-Credentials"), "")
			kit.Equal(t, name+": Vary", reply.Header.Get("Vary"), "Origin")
		}
	}
}

func TestEnginesOwnCORSHeadersStopHere(t *testing.T) {
	router, _ := mockRouter(t, openToAll, withTeamKey)
	reply := router.Post(kit.ChatPath, kit.Chat, "Origin: "+listedPage, teamKey).OK(t)
	kit.Equal(t, "CORS headers", reply.Header.Get("Access-Control-Allow-Origin")+reply.Header.Get("Access-Control-Allow-Credentials"), "")
}

// A browser sends a POST of plain text or of a form with no preflight.
func TestUnlistedPageCannotUseARouterThatHasNoKeys(t *testing.T) {
	router, engine := mockRouter(t, openToAll, withOrigins(listedPage))
	// The last is a page whose name has been rebound to the router's address.
	for _, origin := range []string{"https://other.example.com", "null", router.URL} {
		router.Post(kit.ChatPath, kit.Chat, "Origin: "+origin, "Content-Type: text/plain").Refused(t, http.StatusForbidden, "origin_not_allowed")
	}
	kit.Equal(t, "requests at the engine", len(engine.Received()), 0)
	for _, origin := range []string{listedPage, "app://desktop-client"} {
		router.Post(kit.ChatPath, kit.Chat, "Origin: "+origin).OK(t)
	}
}

func TestWebSocketUpgradeIsToldToUseHTTP(t *testing.T) {
	router, engine := mockRouter(t, nil, withTeamKey)
	conn := router.Raw("GET /v1/responses HTTP/1.1\r\nHost: x\r\n" + teamKey + "\r\nConnection: Upgrade\r\nUpgrade: WebSocket\r\n" +
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n" + rawPost(kit.Chat, teamKey))
	reply := conn.Reply().Refused(t, http.StatusUpgradeRequired, "websocket_not_supported")
	kit.Equal(t, "Upgrade", reply.Header.Get("Upgrade"), "HTTP/1.1")
	conn.Reply().OK(t)
	kit.Equal(t, "requests at the engine", len(engine.Received()), 1)
}
