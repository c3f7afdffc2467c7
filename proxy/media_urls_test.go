package proxy_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/config"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/proxy"
	"github.com/warmgate/warmgate/proxy/media"
	"github.com/warmgate/warmgate/routing"
)

// The engines in this file are mocks, which fetch nothing.

func imageChat(url string) string {
	return `{"model":"sim-model","messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"` + url + `"}}]}]}`
}

func TestPrivateMediaIsRefusedOnEveryAPI(t *testing.T) {
	router, engine := mockRouter(t, nil, withTeamKey)
	for path, body := range map[string]string{
		kit.ChatPath:     imageChat("%s"),
		"/tokenize":      imageChat("%s"),
		"/v1/responses":  `{"input":[{"role":"user","content":[{"type":"input_image","image_url":"%s"}]}]}`,
		"/v1/messages":   `{"messages":[{"role":"user","content":[{"type":"image","source":{"type":"url","url":"%s"}}]}]}`,
		"/v1/embeddings": `{"input":[{"text":"a","image":"%s"}]}`,
		"/v1/rerank":     `{"query":"a","documents":{"content":[{"type":"video_url","video_url":{"url":"%s"}}]}}`,
	} {
		sent := len(engine.Received())
		for _, url := range []string{"http://10.0.0.1/a.png", `http:\/\/l\u006fcalhost/`, "file:///srv/a.png", "/srv/a.png", `http://203.0.113.7/\ud800`} {
			router.Post(path, fmt.Sprintf(body, url), teamKey).Refused(t, http.StatusBadRequest, "media_not_allowed")
		}
		kit.Equal(t, "requests at the engine", len(engine.Received()), sent)
		for _, url := range []string{"http://203.0.113.7/a.png", "data:image/png;base64,AAAA"} {
			router.Post(path, fmt.Sprintf(body, url), teamKey).OK(t)
			kit.Equal(t, "body", engine.Last().Body, fmt.Sprintf(body, url))
		}
	}
	router.WaitIdle()
}

func TestMediaURLsBeyondTheLimitAreNotLeftUnchecked(t *testing.T) {
	router, _ := mockRouter(t, nil, withTeamKey)
	const public = `{"image":"http://203.0.113.7/"}`
	body := `{"input":[` + strings.Repeat(public+",", 9999) + public
	router.Post("/v1/embeddings", body+`]}`, teamKey).OK(t)
	router.Post("/v1/embeddings", body+","+public+`,{"image":"/srv/a"}]}`, teamKey).Refused(t, http.StatusBadRequest, "media_not_allowed")
}

func TestMediaHostsAreLetThrough(t *testing.T) {
	store, err := media.ParseException("10.0.0.0/24")
	kit.Must(t, err)
	router, _ := mockRouter(t, nil, withTeamKey, func(cfg *config.Config) { cfg.MediaHosts = []media.Exception{store} })
	router.Post(kit.ChatPath, imageChat("http://10.0.0.1/"), teamKey).OK(t)
	router.Post(kit.ChatPath, imageChat("http://10.0.1.1/"), teamKey).Refused(t, http.StatusBadRequest, "media_not_allowed")
}

type fixedNames map[string]string

func (names fixedNames) LookupNetIP(_ context.Context, _, name string) ([]netip.Addr, error) {
	if names[name] == "" {
		return nil, errors.New("no such host")
	}
	return []netip.Addr{netip.MustParseAddr(names[name])}, nil
}

func TestMediaIsCheckedOnceARouterListensBeyondLoopback(t *testing.T) {
	server, post := serveFromPublicPackages(t, routing.Options{}, proxy.Options{
		Resolver: fixedNames{"inside.example.com": "10.0.0.1", "cdn.example.com": "203.0.113.7"},
	})
	kit.Equal(t, "a file, on loopback", post(imageChat("/srv/a.png")), http.StatusOK)
	kit.Equal(t, "a private name, on loopback", post(imageChat("http://inside.example.com/")), http.StatusOK)

	server.NoteListener(&net.TCPAddr{IP: net.IPv6unspecified})
	kit.Equal(t, "a file", post(imageChat("/srv/a.png")), http.StatusBadRequest)
	kit.Equal(t, "a private name", post(imageChat("http://inside.example.com/")), http.StatusBadRequest)
	kit.Equal(t, "a public name", post(imageChat("http://cdn.example.com/")), http.StatusOK)
}
