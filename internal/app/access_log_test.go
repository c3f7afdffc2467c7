package app_test

import (
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/warmgate/warmgate/internal/app"
	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

func TestAccessLogHasTheFactsAndNoText(t *testing.T) {
	cfg := kit.Config(t, kit.Sim(t, sim.Config{}).URL())
	cfg.AccessLog, cfg.LogLevel = filepath.Join(t.TempDir(), "access.log"), slog.LevelDebug
	cfg.APIKeys = []config.APIKey{{Name: "team", Secret: "hunter2"}}
	router := kit.StartReady(t, cfg)
	body := `{"model":"sim-model","max_tokens":5,"stream":true,"stream_options":{"include_usage":true},"messages":[{"role":"user","content":"private words"}]}`
	reply := router.Post(kit.ChatPath, body, "Authorization: Bearer hunter2", `X-Request-Id: a","key":"forged`).OK(t)
	router.Post(kit.ChatPath, `{"model":"private words"}`, "Authorization: Bearer hunter2")
	kit.Must(t, router.Stop(t.Context()))

	text, err := os.ReadFile(cfg.AccessLog)
	kit.Must(t, err)
	served, refused, _ := strings.Cut(string(text), "\n")
	kit.Equal(t, "served", gjson.Get(served, "[id,client_id,key,route,model,replica,status,cause,attempts,completion_tokens]").Raw,
		`["`+reply.Header.Get("X-Warmgate-Request-Id")+`","a\",\"key\":\"forged","team","/v1/chat/completions","sim-model","a",200,"",1,5]`)
	kit.Equal(t, "timed", gjson.Get(served, "ttft_ms").Num > 0 && gjson.Get(served, "duration_ms").Num > 0, true)
	kit.Equal(t, "refused", gjson.Get(refused, "[model,status,cause,prompt_tokens]").Raw, `["",404,"model_not_found"]`)
	kit.Equal(t, "leaked", regexp.MustCompile("private|hunter2").MatchString(string(text)+router.Log.String()), false)
}

func TestStuckAccessLogDoesNotStopServing(t *testing.T) {
	reader, stuck := io.Pipe()
	cfg := kit.Config(t, kit.NewMock(t, nil).URL)
	cfg.AccessLog = "-"
	router := kit.StartReady(t, cfg, func(o *app.Options) { o.Stdout = stuck })
	for range 5 {
		router.Post(kit.ChatPath, kit.Chat).OK(t)
	}
	kit.Must(t, reader.Close())
	router.WaitMetric(5, "warmgate_access_log_dropped_total")
}
