package proxy_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/config"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestClientKeysStopHereAndTheEngineGetsItsOwn(t *testing.T) {
	router, engine := mockRouter(t, nil, func(cfg *config.Config) {
		cfg.APIKeys, cfg.BackendKey = []config.APIKey{{Name: "team", Secret: "client-secret"}}, "engine-secret"
	})
	for _, header := range []string{"X-None: 1", "Authorization: Bearer wrong", "Authorization: Bearer engine-secret", "Authorization: client-secret"} {
		router.Post(kit.ChatPath, kit.Chat, header).Refused(t, http.StatusUnauthorized, "invalid_api_key")
		router.Get("/v1/models", header).Refused(t, http.StatusUnauthorized, "invalid_api_key")
	}
	kit.Equal(t, "requests at the engine", len(engine.Received()), 0)
	for _, header := range []string{"Authorization: bearer client-secret", "X-Api-Key: client-secret"} {
		router.Post(kit.ChatPath, kit.Chat, header).OK(t)
		got := engine.Last().Header
		kit.Equal(t, "credentials at the engine", fmt.Sprint(got["Authorization"], got["X-Api-Key"]), "[Bearer engine-secret] []")
	}
	for _, path := range []string{"/healthz", "/readyz", "/health"} {
		router.Get(path).OK(t)
	}
}

func TestTLSOnBothSides(t *testing.T) {
	eachWatcher(t, func(t *testing.T, watcher func(*app.Options)) {
		front, back := kit.NewCertificate(t), kit.NewCertificate(t)
		large, engineSawHangUp := strings.Repeat("0123456789", 100_000)+"\n\ndata: [DONE]", make(chan struct{})
		engine := kit.UnstartedMock(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.RawQuery == "stall" {
				<-r.Context().Done()
				close(engineSawHangUp)
			}
			kit.Event(w, large)
		})
		engine.TLS = &tls.Config{Certificates: []tls.Certificate{back.Pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: front.Roots}
		engine.StartTLS()
		cfg := kit.Config(t, engine.URL)
		cfg.TLSCert, cfg.TLSKey, cfg.BackendCA = front.CertFile, front.KeyFile, back.CertFile
		cfg.BackendTLSCert, cfg.BackendTLSKey = front.CertFile, front.KeyFile
		router := kit.StartReady(t, cfg, watcher)
		router.URL = "https://" + router.Addr()
		router.Client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: front.Roots}

		for range 3 {
			body := kit.Chat + strings.Repeat(" ", 100_000)
			kit.Equal(t, "reply", router.Post(kit.ChatPath, body).OK(t).Body, "data: "+large+"\n\n")
			kit.Equal(t, "request", engine.Last().Body, body)
		}
		ctx, hangUp := context.WithCancel(t.Context())
		stalled := router.Go(ctx, kit.ChatPath+"?stall", kit.Chat)
		kit.Eventually(t, "the engine has it", func() bool { return len(engine.Received()) == 4 })
		hangUp()
		<-stalled
		<-engineSawHangUp

		router.Raw(rawPost(kit.Chat))
		router.WaitMetric(1, "warmgate_tls_handshake_errors_total")
	})
}

func TestUntrustedEngineCertificateIsNamed(t *testing.T) {
	engine := kit.UnstartedMock(t, nil)
	engine.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	engine.StartTLS()
	router := kit.Start(t, kit.Config(t, engine.URL))
	kit.Eventually(t, "the reason is given", func() bool { return strings.Contains(router.Replica("a").Reason, "certificate") })
	router.Post(kit.ChatPath, kit.Chat).Refused(t, http.StatusServiceUnavailable, "no_ready_replica")
}

// strictEnd fails a TLS read that meets the end of the connection with no close_notify before it.
type strictEnd struct{ net.Conn }

func (c strictEnd) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		err = errors.New("no close_notify")
	}
	return n, err
}

func TestWholeStreamOverHTTP10EndsWithCloseNotify(t *testing.T) {
	front := kit.NewCertificate(t)
	cfg := kit.Config(t, kit.NewMock(t, func(w http.ResponseWriter, _ *http.Request) { kit.Event(w, kit.LastEvent+"\n\ndata: [DONE]") }).URL)
	cfg.TLSCert, cfg.TLSKey = front.CertFile, front.KeyFile
	tcp, err := new(net.Dialer).DialContext(t.Context(), "tcp", kit.StartReady(t, cfg).Addr())
	kit.Must(t, err)
	defer tcp.Close()
	conn := tls.Client(strictEnd{tcp}, &tls.Config{RootCAs: front.Roots, ServerName: "127.0.0.1"})
	_, err = io.WriteString(conn, strings.Replace(rawPost(kit.ChatStream), "HTTP/1.1", "HTTP/1.0", 1))
	kit.Must(t, err)
	if reply, err := io.ReadAll(conn); err != nil || !strings.HasSuffix(string(reply), "data: [DONE]\n\n") {
		t.Errorf("got %q, %v", reply, err)
	}
}
