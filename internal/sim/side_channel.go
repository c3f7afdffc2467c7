package sim

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"
)

// maxSideMessage bounds a transferRequest or a transferResult.
const maxSideMessage = 1 << 16

// transferRequest is what a decoder sends to a prefill over the side channel: one on each connection.
type transferRequest struct {
	Key    string `json:"key"`
	Room   *room  `json:"room"` // in place of Key
	Prompt seed   `json:"prompt"`
	Layout layout `json:"layout"`

	Waits    bool `json:"waits"`    // the decoder waits for a prefill leg that has not arrived yet
	Declines bool `json:"declines"` // the blocks are not needed after all
	Faulty   bool `json:"faulty"`   // the decoder has the FailTransfer fault
}

// transferResult answers a transferRequest. No blocks are sent with it, since simulated blocks hold no data.
type transferResult struct {
	Failure      string `json:"failure"`
	CachedTokens int    `json:"cached_tokens"`
}

// BootstrapAddr returns the host and port that decoders pull from, or "" if there is none.
// It is SGLang's bootstrap port, and the other engines' side channel.
func (e *Engine) BootstrapAddr() string { return e.sidePort.addr(0) }

// listenForDecoders opens the side channel. An SGLang decoder has none, since it never acts as a prefill.
func (e *Engine) listenForDecoders() (err error) {
	if e.cfg.Role == "" || e.cfg.Role == roleDecode && e.dialect.usesBootstrapRooms {
		return nil
	}
	if e.sidePort, err = listenFrom(cmp.Or(e.cfg.BootstrapAddr, net.JoinHostPort(hostOf(e.addr), "0")), 1); err != nil {
		return fmt.Errorf("bootstrap: %w", err)
	}
	return nil
}

// sideHost is the host that handoffs name.
func (e *Engine) sideHost() string {
	if host := hostOf(e.BootstrapAddr()); !net.ParseIP(host).IsUnspecified() {
		return host
	}
	return "127.0.0.1"
}

func (e *Engine) serveDecoder(conn net.Conn) {
	var request transferRequest
	if conn.SetReadDeadline(time.Now().Add(time.Minute)) != nil || receive(conn, &request) != nil || conn.SetReadDeadline(time.Time{}) != nil {
		return
	}
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()
	e.goroutines.Go(func() {
		_, _ = io.Copy(io.Discard, conn) // returns when either side hangs up
		cancel()
	})
	if request.Room != nil {
		request.Key = request.Room.key(e.cfg.Ranks)
	}
	r := e.handoffs.transfer(ctx, request)
	if ctx.Err() == nil {
		_ = json.MarshalWrite(conn, r) // a decoder that is gone needs no answer
	}
}

// pull fetches the prompt that the choices share from the prefill at addr.
func (e *Engine) pull(ctx context.Context, addr string, request transferRequest, rank *scheduler, choices []*sequence) (transferResult, error) {
	ctx, cancel := e.withHandoffTimeout(ctx)
	defer cancel()
	request.Prompt = choices[0].seed
	request.Layout = e.layout()
	request.Faulty = e.faults.Load().FailTransfer
	r, err := sendTransferRequest(ctx, addr, request)
	switch {
	case err != nil && ctx.Err() != nil:
		return r, rank.waitError(ctx)
	case err != nil:
		r.Failure = "the prefill cannot be reached: " + err.Error()
	}
	if r.Failure != "" {
		rank.count(func(s *Stats) { s.FailedTransfers++ })
		return r, transferError(r.Failure)
	}
	for _, q := range choices {
		q.pulled = true
	}
	rank.count(func(s *Stats) {
		s.Transfers++
		s.Pulls++
		s.PulledTokens += choices[0].promptTokens
	})
	return r, nil
}

// checkPeer keeps a request from making the simulator dial other machines.
func (e *Engine) checkPeer(addr string) error {
	host := hostOf(addr)
	if ip, err := netip.ParseAddr(host); host == "localhost" || host == hostOf(e.addr) || err == nil && ip.IsLoopback() {
		return nil
	}
	return badRequest("", "The prefill's address %q is neither loopback nor this simulator's own host.", addr)
}

// sendTransferRequest sends request to an address that checkPeer has passed, and returns the result.
func sendTransferRequest(ctx context.Context, addr string, request transferRequest) (r transferResult, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return r, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err = json.MarshalWrite(conn, request); err == nil {
		err = receive(conn, &r)
	}
	return r, err
}

func receive(conn net.Conn, message any) error {
	return json.UnmarshalDecode(jsontext.NewDecoder(io.LimitReader(conn, maxSideMessage)), message)
}
