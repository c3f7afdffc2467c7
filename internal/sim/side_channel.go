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

// maxSideMessage bounds a claim or a receipt.
const maxSideMessage = 1 << 16

// claim is what a decoder sends over the side channel: one on each connection.
type claim struct {
	Key    string `json:"key"`
	Room   *room  `json:"room"` // in place of Key
	Prompt seed   `json:"prompt"`
	Layout layout `json:"layout"`

	Waits    bool `json:"waits"`    // for a prefill leg that is not there yet
	Declines bool `json:"declines"` // the blocks are not needed after all
	Faulty   bool `json:"faulty"`   // the decoder has the FailTransfer fault
}

// receipt answers a claim. It stands in for the blocks, which hold nothing.
type receipt struct {
	Failure      string `json:"failure"`
	CachedTokens int    `json:"cached_tokens"`
}

// layout is what two engines must agree on for blocks to mean the same to both.
type layout struct {
	Engine    string `json:"engine"`
	Model     string `json:"model"`
	BlockSize int    `json:"block_size"`
}

func (e *Engine) layout() layout { return layout{e.cfg.Engine, e.cfg.Models[0], e.cfg.BlockSize} }

// BootstrapAddr returns the host and port that decoders pull from, or "" if there is none.
// It is SGLang's bootstrap port, and the other engines' side channel.
func (e *Engine) BootstrapAddr() string { return e.sidePort.addr(0) }

// listenForDecoders opens the side channel. Only SGLang binds a worker to its role.
func (e *Engine) listenForDecoders() (err error) {
	if e.cfg.Role == "" || e.cfg.Role == roleDecode && e.dialect.meetsInRooms {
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
	var c claim
	if conn.SetReadDeadline(time.Now().Add(time.Minute)) != nil || receive(conn, &c) != nil || conn.SetReadDeadline(time.Time{}) != nil {
		return
	}
	ctx, cancel := context.WithCancel(e.ctx)
	defer cancel()
	e.goroutines.Go(func() {
		_, _ = io.Copy(io.Discard, conn) // returns when either side hangs up
		cancel()
	})
	if c.Room != nil {
		c.Key = c.Room.key(e.cfg.Ranks)
	}
	if r := e.depot.redeem(ctx, c.Key, c); ctx.Err() == nil {
		_ = json.MarshalWrite(conn, r) // a decoder that is gone needs no answer
	}
}

// pull fetches the prompt that the choices share from the prefill at addr.
func (e *Engine) pull(ctx context.Context, addr string, c claim, rank *scheduler, choices []*sequence) (receipt, error) {
	ctx, cancel := e.withHandoffTimeout(ctx)
	defer cancel()
	c.Prompt, c.Layout, c.Faulty = choices[0].seed, e.layout(), e.faults.get().FailTransfer
	r, err := present(ctx, addr, c)
	switch {
	case err != nil && ctx.Err() != nil:
		return r, rank.gaveUp(ctx)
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
	rank.count(func(s *Stats) { s.Transfers++; s.Pulls++; s.PulledTokens += choices[0].promptTokens })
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

// present sends c to an address that checkPeer has passed.
func present(ctx context.Context, addr string, c claim) (r receipt, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return r, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err = json.MarshalWrite(conn, c); err == nil {
		err = receive(conn, &r)
	}
	return r, err
}

func receive(conn net.Conn, message any) error {
	return json.UnmarshalDecode(jsontext.NewDecoder(io.LimitReader(conn, maxSideMessage)), message)
}
