package app_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/fleet"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestLogThatNobodyReadsDoesNotStopServing(t *testing.T) {
	reader, stuck := io.Pipe()
	dying := kit.NewMock(t, nil)
	router := kit.StartReady(t, kit.Config(t, kit.NewMock(t, nil).URL, dying.URL), func(o *app.Options) { o.Log = stuck })
	dying.Close()
	router.WaitState("b", fleet.Ejected)
	router.Post(kit.ChatPath, kit.Chat).OK(t)
	router.Admin(http.MethodGet, "/metrics", "").OK(t)

	kit.Must(t, reader.Close())
	kit.Eventually(t, "the lost lines are counted", func() bool { return router.Metric("warmgate_log_dropped_total") >= 5 })
}
