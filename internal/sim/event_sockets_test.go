package sim

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/tidwall/gjson"
)

func TestEnginesAnnounceTheirEvents(t *testing.T) {
	wildcard := func(p ports, offset int) string { return fmt.Sprint("tcp://*:", p.port(0)+offset) }
	c := start(t, Config{Events: true, Ranks: 2})
	c.get("/kv_event_sources").expect(t, http.StatusOK,
		"0.endpoint", wildcard(c.eventPorts, 0), "1.endpoint", wildcard(c.eventPorts, 1), "1.replay_endpoint", wildcard(c.replayPorts, 1))
	c = start(t, Config{Events: true, NoReplay: true})
	c.get("/kv_event_sources").expect(t, http.StatusOK, "0.publisher", "zmq", "0.replay_endpoint", "")
	equal(t, "replay address", c.ReplayAddr(), "")
	equal(t, "sources with events off", start(t, Config{}).get("/kv_event_sources").body, "{}")
	start(t, Config{Events: true, Unannounced: true}).get("/kv_event_sources").expect(t, http.StatusNotFound)

	c = start(t, Config{Engine: "sglang", Events: true, Ranks: 2, BlockSize: 1})
	argument := c.get("/server_info").expect(t, http.StatusOK, "kv_events.endpoint_host", "*", "kv_events.dp_size", "2",
		"kv_events.block_size", "1", "kv_events.endpoint_port_base", fmt.Sprint(c.eventPorts.port(0))).field("kv_events_config")
	equal(t, "replay endpoint", gjson.Get(argument, "replay_endpoint").Str, wildcard(c.replayPorts, 0))
	start(t, Config{Engine: "sglang", Events: true, Unannounced: true}).get("/server_info").
		expect(t, http.StatusOK, "kv_events", "", "kv_events_config", "")
}

func TestARestartReusesItsPortsAndCountsFromZero(t *testing.T) {
	old := start(t, publishing)
	old.subscribe(old.EventsAddr())
	old.dial(old.ReplayAddr()) // a peer that never greets must not hold up Close
	old.store(1)
	cfg := publishing
	cfg.ReplayAddr = old.ReplayAddr()
	if e, err := Start("127.0.0.1:0", cfg); err == nil {
		e.Close()
		t.Error("started on a port that is in use")
	}
	check(t, old.Close())

	cfg.EventsAddr = old.EventsAddr()
	c := startAt(t, old.Addr(), cfg)
	sub := c.subscribe(old.EventsAddr())
	c.store(1)
	equal(t, "first batch", c.next(sub, 1).seq, 0)
	equal(t, "replay address", c.ReplayAddr(), old.ReplayAddr())
}
