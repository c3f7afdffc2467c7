package sim

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

const streamOfFive = `{` + hello + `,"max_tokens":5,"stream":true}`

func TestStatusFaultsLeaveEachOthersRoutesAlone(t *testing.T) {
	c := start(t, Config{Instant: true})
	c.SetFaults(Faults{Status: http.StatusServiceUnavailable})
	c.post(chatPath, streamOfFive).expect(t, http.StatusServiceUnavailable, "error.type", "ServiceUnavailableError")
	c.get("/health").expect(t, http.StatusOK)
	equal(t, "stats", c.Stats(), Stats{Requests: 1})

	c.SetFaults(Faults{HealthStatus: http.StatusServiceUnavailable})
	c.post(chatPath, streamOfFive).expect(t, http.StatusOK)
	c.get("/health").expect(t, http.StatusServiceUnavailable)
}

func TestStallsLastUntilClearedOrLeft(t *testing.T) {
	for name, test := range map[string]struct {
		faults       Faults
		method, path string
		aborted      int
	}{
		"request": {Faults{Stall: true}, http.MethodPost, chatPath, 1},
		"stream":  {Faults{StallAfter: 2}, http.MethodPost, chatPath, 1},
		"health":  {Faults{StallHealth: true}, http.MethodGet, "/health", 0},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, Config{Instant: true})
			c.SetFaults(test.faults)
			patient, _ := c.begin(test.method, test.path, streamOfFive)
			_, hangUp := c.begin(test.method, test.path, streamOfFive)
			c.await(func(s Stats) bool { return s.Stalled == 2 })
			hangUp()
			c.await(func(s Stats) bool { return s.Stalled == 1 && s.Aborted == test.aborted })
			c.SetFaults(Faults{})
			(<-patient).expect(t, http.StatusOK)
		})
	}
}

func TestResetsAreRealResets(t *testing.T) {
	for events, faults := range map[int]Faults{0: {Reset: true}, 3: {CutAfter: 3}} {
		c := start(t, Config{Instant: true})
		c.SetFaults(faults)
		r := c.post(chatPath, streamOfFive)
		if !errors.Is(r.err, syscall.ECONNRESET) || len(r.events()) != events || c.Stats().Requests != 1 {
			t.Errorf("%+v: got %v after %q", faults, r.err, r.body)
		}
	}
}

func TestEachEngineFailsAStreamInItsOwnWay(t *testing.T) {
	for engine := range dialects {
		c := start(t, Config{Engine: engine, Instant: true})
		c.SetFaults(Faults{ErrorAfter: 2})
		r := c.post(chatPath, streamOfFive)
		if engine == "trtllm" {
			equal(t, "error", r.err, io.ErrUnexpectedEOF)
			equal(t, "events", len(r.events()), 2)
			continue
		}
		r.expect(t, http.StatusOK)
		equal(t, "error codes", r.joined("error.code"), "500")
		equal(t, "events after the error", strings.Join(r.events()[3:], ""), "[DONE]")
		equal(t, "finished", c.Stats().Finished, 0)
	}
}

func TestFaultsOverHTTP(t *testing.T) {
	c := start(t, Config{Instant: true})
	put := func(body string) reply { return c.do(t.Context(), http.MethodPut, "/sim/faults", body) }
	put(`{"status":429}`).expect(t, http.StatusOK)
	for _, bad := range []string{``, `{"stauts":500}`, `{"status":42}`, `{"cut_after":-1}`} {
		put(bad).expect(t, http.StatusBadRequest)
	}
	c.get("/sim/faults").expect(t, http.StatusOK, "status", "429")
	c.post(chatPath, streamOfFive).expect(t, http.StatusTooManyRequests)
	put(`{}`).expect(t, http.StatusOK)
	c.post(chatPath, streamOfFive).expect(t, http.StatusOK)
}
