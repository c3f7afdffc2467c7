package app_test

import (
	"context"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/warmgate/warmgate/internal/config"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/routing/tenant"
)

func TestKeyIsRevokedThoughItsTenantIsStillListed(t *testing.T) {
	cfg := kit.Config(t, kit.NewMock(t, nil).URL)
	cfg.APIKeys = []config.APIKey{{Name: "kept", Secret: "one"}, {Name: "revoked", Secret: "two"}}
	cfg.Tenants = map[string]tenant.Rules{"kept": {RPM: 1}}
	router := kit.StartReady(t, cfg)
	next := cfg
	next.APIKeys, next.Tenants = cfg.APIKeys[:1], map[string]tenant.Rules{"kpet": {RPM: 1}}

	ctx, stop := context.WithCancel(t.Context())
	var following sync.WaitGroup
	defer following.Wait()
	defer stop()
	signals := make(chan os.Signal)
	following.Go(func() {
		router.Follow(ctx, func() (config.Config, error) { return next, config.ErrUnmatchedTenant }, signals)
	})
	signals <- os.Interrupt
	kit.Eventually(t, "the cause is logged", func() bool { return strings.Contains(router.Log.String(), "no client key has the name") })
	router.Post(kit.ChatPath, kit.Chat, "X-Api-Key: two").Refused(t, http.StatusUnauthorized, "invalid_api_key")
	router.Post(kit.ChatPath, kit.Chat, "X-Api-Key: one").OK(t)
	router.Post(kit.ChatPath, kit.Chat, "X-Api-Key: one").Refused(t, http.StatusTooManyRequests, "rpm_exceeded")
}
