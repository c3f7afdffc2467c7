package soak_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/warmgate/warmgate/internal/config"
)

// manner is how a client misbehaves. The empty one is good manners.
type manner string

const (
	abortInHead   manner = "abort in the head"
	abortInUpload manner = "abort in the upload"
	abortWaiting  manner = "abort before the reply"
	abortReading  manner = "abort in the reply"
	readSlowly    manner = "slow reader"
	stopReading   manner = "reader that stops"
)

var manners = []manner{abortInHead, abortInUpload, abortWaiting, abortReading, readSlowly, stopReading}

// client sends one request at a time, on connections of its own, so that it can leave at any byte.
type client struct {
	*world
	conversations
	fleet  *fleet
	key    config.APIKey
	random *rand.Rand
	sent   int
	kept   map[*router]net.Conn
}

// request is one turn as it is sent.
type request struct {
	turn
	router          *router
	manner          manner
	previous        string // the response that it follows
	stream, session bool
	fresh           bool // it has a connection to itself
	padding         int
	chance          float64 // from 0 to 1: where an abort falls
	calm            bool    // it must succeed
}

func newClient(w *world, f *fleet, name string) *client {
	return &client{world: w, fleet: f, key: config.APIKey{Name: name, Secret: "secret-of-" + name}, random: w.random(name), kept: map[*router]net.Conn{}}
}

// recite has each conversation on each router.
func (c *client) recite() {
	for _, r := range c.routers {
		for _, turns := range c.usual {
			previous := ""
			for _, t := range turns {
				previous = c.send(request{turn: t, router: r, previous: previous, stream: c.random.IntN(2) == 0, calm: true}).responseID
			}
		}
	}
}

// converse has one conversation, each turn on either router, until a turn does not complete.
func (c *client) converse() {
	var requests []request // Drawn first, so that outcomes do not shift the seed's later choices.
	session, pause := c.random.IntN(2) == 0, upTo(c.random, 400*time.Millisecond)
	for _, t := range oneOf(c.random, c.usual) {
		r := request{
			turn: t, router: oneOf(c.random, c.routers), session: session,
			stream: c.random.IntN(3) > 0, fresh: c.random.IntN(4) == 0, chance: c.random.Float64(),
		}
		if c.random.IntN(50) == 0 {
			r.padding = c.random.IntN(1 << 20)
		}
		if c.random.IntN(8) == 0 {
			r.manner = oneOf(c.random, manners)
		}
		if r.manner == readSlowly || r.manner == stopReading {
			r.turn, r.stream, r.fresh = c.long, true, true
		}
		requests = append(requests, r)
		if r.manner != "" {
			break
		}
	}
	last := result{outcome: completed}
	for i := 0; i < len(requests) && last.outcome == completed; i++ {
		time.Sleep(pause)
		requests[i].previous = last.responseID
		last = c.send(requests[i])
	}
}

func (c *client) send(r request) result {
	c.sent++
	id := fmt.Sprintf("%s-%d", c.key.Name, c.sent)
	got := c.exchange(r, id)
	c.ledger.record(id, c, r, got)
	return got
}

func (c *client) exchange(r request, id string) result {
	conn, err := c.connect(r)
	if err != nil {
		return result{outcome: wrong, detail: err.Error()}
	}
	keep := false
	defer func() {
		if keep {
			c.kept[r.router] = conn
			return
		}
		if r.manner != "" && int(r.chance*100)%2 == 0 {
			if secured, ok := conn.(*tls.Conn); ok {
				conn = secured.NetConn()
			}
			_ = conn.(*net.TCPConn).SetLinger(0) // Half leave with a reset.
		}
		_ = conn.Close()
	}()
	_ = conn.SetDeadline(time.Now().Add(patience)) // Only a closed connection refuses.

	head, body := c.encode(r, id)
	switch r.manner {
	case abortInHead:
		head, body = head[:int(r.chance*float64(len(head)))], nil
	case abortInUpload:
		body = body[:int(r.chance*float64(len(body)))]
	}
	if _, err := conn.Write(append(head, body...)); err != nil {
		return result{outcome: wrong, detail: err.Error()}
	}
	switch r.manner {
	case abortWaiting:
		time.Sleep(time.Duration(r.chance * float64(10*time.Millisecond)))
		fallthrough
	case abortInHead, abortInUpload:
		return result{outcome: aborted}
	}

	reply, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return result{outcome: wrong, detail: "no reply: " + err.Error()}
	}
	defer reply.Body.Close()
	content, err := r.read(reply.Body)
	got := judge(r, reply.StatusCode, content, err)
	got.replica = reply.Header.Get("X-Warmgate-Replica")
	if reply.Header.Get("X-Request-Id") != id {
		got.outcome, got.detail = wrong, "the reply is to "+reply.Header.Get("X-Request-Id")
	}
	if errors.Is(err, errLeft) || errors.Is(err, os.ErrDeadlineExceeded) {
		_ = conn.SetDeadline(time.Now()) // Or closing the body would read the rest.
	}
	keep = err == nil && !r.fresh && !reply.Close
	return got
}

var errLeft = errors.New("the client left")

func (r request) read(body io.Reader) (_ string, err error) {
	var content strings.Builder
	switch r.manner {
	case abortReading:
		if _, err = io.CopyN(&content, body, int64(r.chance*2000)); err == nil {
			err = errLeft
		}
	case readSlowly:
		for ; err == nil; time.Sleep(20 * time.Millisecond) {
			_, err = io.CopyN(&content, body, 2048)
		}
	case stopReading:
		time.Sleep(3 * sendTimeout)
		fallthrough
	default:
		_, err = io.Copy(&content, body)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return content.String(), err
}

func (c *client) encode(r request, id string) (head, body []byte) {
	fields := object{"model": c.fleet.model, "stream": r.stream}
	if r.api == responsesAPI && r.previous != "" {
		fields["previous_response_id"] = r.previous
	}
	body = append(r.body(fields), bytes.Repeat([]byte{' '}, r.padding)...)
	head = fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: soak\r\nAuthorization: Bearer %s\r\nX-Request-Id: %s\r\n", r.path, c.key.Secret, id)
	if r.session {
		head = fmt.Appendf(head, "%s: %s\r\n", sessionHeader, r.path)
	}
	return fmt.Appendf(head, "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n", len(body)), body
}

func (c *client) connect(r request) (net.Conn, error) {
	if conn := c.kept[r.router]; conn != nil && !r.fresh {
		delete(c.kept, r.router)
		return conn, nil
	}
	var dialer net.Dialer
	if r.manner == readSlowly || r.manner == stopReading {
		dialer.Control = narrow
	}
	if r.router.config.TLSCert != "" {
		return (&tls.Dialer{NetDialer: &dialer, Config: trusting(c.certificate)}).Dial("tcp", r.router.Addr())
	}
	return dialer.Dial("tcp", r.router.Addr())
}

// narrow shrinks both ends' buffers, which on loopback would take megabytes before the router had to wait.
func narrow(_, _ string, raw syscall.RawConn) error {
	return raw.Control(func(fd uintptr) {
		// A system that refuses only makes the reader easier to serve.
		_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 4096)
		_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 536)
	})
}

func (c *client) hangUp() {
	for _, conn := range c.kept {
		_ = conn.Close()
	}
	clear(c.kept)
}
