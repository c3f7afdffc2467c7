package sim

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
)

var publishing = Config{Events: true, Instant: true, BlockSize: 2}

func TestEventFaults(t *testing.T) {
	c := start(t, publishing)
	sub := c.subscribe(c.EventsAddr())
	for id, faults := range []Faults{{DropEvents: true}, {MuteEvents: true}, {CorruptEvents: true}, {ForgetCache: true}} {
		c.SetFaults(faults)
		c.store(id)
	}
	corrupt, sound := c.next(sub, 1), c.next(sub, 1)
	equal(t, "first batch sent", corrupt.seq, 1)
	equal(t, "it decodes", msgpack.Unmarshal(corrupt.payload, new(any)) == nil, false)
	equal(t, "second batch sent", sound.seq, 2)
	equal(t, "its tokens", c.asJSON(sound).Get("1.0.token_ids").Raw, "[3,2,3,4]")
	equal(t, "the dropped batch's tokens", c.asJSON(c.replay(0)[0]).Get("1.0.token_ids").Raw, "[0,2,3,4]")

	c.store(1).expect(t, http.StatusOK, cachedField, "0")
	c.SetFaults(Faults{})
	c.store(1).expect(t, http.StatusOK, cachedField, "4")
	equal(t, "batches for blocks that were there", len(c.replay(3)), 0)
}

func TestReplayKeepsTheLatestBatches(t *testing.T) {
	cfg := publishing
	cfg.ReplayBuffer = 3
	c := start(t, cfg)
	for id := range 5 {
		c.store(id)
	}
	for from, want := range map[uint64]string{0: "[2 3 4]", 4: "[4]", 5: "[]"} {
		var got []uint64
		for _, b := range c.replay(from) {
			got = append(got, b.seq)
		}
		equal(t, fmt.Sprint("replay from ", from), fmt.Sprint(got), want)
	}
}

func TestHeartbeatsAndSubscriptions(t *testing.T) {
	c := start(t, publishing)
	sub := c.subscribe(c.EventsAddr())
	for _, step := range []struct {
		wire        []byte
		subscribers int
	}{
		{command("CANCEL", nil), 0},
		{command("SUBSCRIBE", []byte("topic")), 0},
		{multipart([]byte{1}), 1}, // as ZMTP 3.0 has it
	} {
		check(t, sub.send(append(step.wire, "\x04\x09\x04PING\x00\x0ahi"...)))
		pong := make([]byte, 9)
		_, err := io.ReadFull(sub.in, pong)
		check(t, err)
		equal(t, "answer", string(pong), "\x04\x07\x04PONGhi")
		equal(t, "subscribers", c.Subscribers(), step.subscribers)
	}
}

func TestBadPeersAreDropped(t *testing.T) {
	c := start(t, publishing)
	dealer, err := handshake(c.dial(c.EventsAddr()), "DEALER", "PUB")
	check(t, err)
	greedy := c.subscribe(c.EventsAddr())
	check(t, greedy.send([]byte("\x02\x7f\xff\xff\xff\xff\xff\xff\xff")))
	for _, p := range []*peer{dealer, greedy} {
		if _, err := p.receive(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("got %v, want a closed connection", err)
		}
	}
	equal(t, "subscribers", c.Subscribers(), 0)
}

func TestAFullQueueDoesNotHoldUpTheEngine(t *testing.T) {
	c := start(t, publishing)
	c.ranks[0].events.sink.(*publisher).setSubscribed(make(chan []byte), true)
	c.store(1)
}
