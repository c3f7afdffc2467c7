package sim

import (
	"encoding/binary"
	"math"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/vmihailenco/msgpack/v5"
)

func (c *client) dial(addr string) net.Conn {
	c.t.Helper()
	conn, err := net.Dial("tcp", addr)
	check(c.t, err)
	c.t.Cleanup(func() { conn.Close() })
	check(c.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

// subscribe returns once the engine would send the next batch to the new subscriber.
func (c *client) subscribe(addr string) *peer {
	c.t.Helper()
	before := c.Subscribers()
	sub, err := handshake(c.dial(addr), "SUB", "PUB")
	check(c.t, err)
	check(c.t, sub.send(command("SUBSCRIBE", nil)))
	c.eventually(func() bool { return c.Subscribers() > before })
	return sub
}

// next reads a message that ends in a batch, and checks how many empty frames come before that.
func (c *client) next(p *peer, empty int) batch {
	c.t.Helper()
	frames, err := p.receive()
	check(c.t, err)
	if len(frames) != empty+2 {
		c.t.Fatalf("got frames %q, want %d and a batch", frames, empty)
	}
	return batch{binary.BigEndian.Uint64(frames[empty]), frames[empty+1]}
}

func (c *client) replay(from uint64) (batches []batch) {
	c.t.Helper()
	dealer, err := handshake(c.dial(c.ReplayAddr()), "DEALER", "ROUTER")
	check(c.t, err)
	defer dealer.conn.Close()
	check(c.t, dealer.send(multipart(nil, binary.BigEndian.AppendUint64(nil, from))))
	empty := 2
	if c.cfg.EventForm == formArray {
		empty = 1
	}
	for b := c.next(dealer, empty); b.seq != math.MaxUint64; b = c.next(dealer, empty) {
		batches = append(batches, b)
	}
	return batches
}

// asJSON returns a batch's payload in a form that is easy to look into.
func (c *client) asJSON(b batch) gjson.Result {
	c.t.Helper()
	var payload any
	check(c.t, msgpack.Unmarshal(b.payload, &payload))
	data, err := encode(payload)
	check(c.t, err)
	return gjson.ParseBytes(data)
}

func (c *client) drain() reply { return c.post("/kv_cache_events", "") }

// history returns the events so far of any engine; for TensorRT-LLM, those since the last call.
func (c *client) history() (events []gjson.Result) {
	c.t.Helper()
	if c.cfg.Engine == "trtllm" {
		return gjson.Get(c.drain().expect(c.t, http.StatusOK).body, "#.data").Array()
	}
	for _, b := range c.replay(0) {
		events = append(events, c.asJSON(b).Get("1").Array()...)
	}
	return events
}

// store runs a prompt of two blocks of 2 tokens, and so publishes one batch if id is new.
func (c *client) store(id int) reply {
	c.t.Helper()
	return c.post(completionsPath, `{"prompt":[%d,2,3,4,5],"max_tokens":1}`, id).expect(c.t, http.StatusOK)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
