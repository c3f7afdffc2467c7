package app_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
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
