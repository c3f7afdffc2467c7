package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/sys/unix"

	"github.com/warmgate/warmgate/internal/sim"
	kit "github.com/warmgate/warmgate/internal/testkit"
)

// A limit on the size of the router's files makes its writes stop short and fail, as on a full disk.
func TestServingGoesOnWithNoRoomOnDiskAndAllIsSavedOnceThereIs(t *testing.T) {
	router := newServedProcess(t, "--routing=rr", "--backend", kit.Sim(t, sim.Config{}).URL())
	router.start(t)
	stateError := func() string {
		_, status := router.call(http.MethodGet, router.admin+"/api/v1/status", "", "")
		return gjson.Get(status, "state_error").Str
	}
	var limit unix.Rlimit
	kit.Must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	kit.Must(t, unix.Prlimit(router.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 300, Max: limit.Max}, nil))
	var ids []string
	for range 5 {
		router.storeResponse(func(id string) { ids = append(ids, id) })
	}
	kit.Equal(t, "responses", len(ids), 5)
	kit.Equal(t, "status gives the cause", strings.Contains(stateError(), "file too large"), true)

	kit.Must(t, unix.Prlimit(router.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil))
	kit.Eventually(t, "it saves again", func() bool { return stateError() == "" })
	router.kill()
	router.start(t)
	for _, id := range ids {
		status, _ := router.call(http.MethodGet, router.front+"/v1/responses/"+id, "one", "")
		kit.Equal(t, "status of "+id, status, http.StatusOK)
	}
}
