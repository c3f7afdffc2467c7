// Package recorder is a recording proxy in front of one worker, so that a probe need not trust the router about where
// a request went. It can also simulate that worker's failure, without touching the worker itself.
package recorder

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/probes/internal/client"
	"github.com/warmgate/warmgate/probes/internal/evidence"
)

// Options configure a Recorder.
type Options struct {
	Worker    config.Backend
	Transport http.RoundTripper
	// Header is added to the probe's requests.
	Header http.Header
	Record func(Receipt)
}

// Recorder listens on loopback, in plain HTTP. It adds no key of its own.
type Tap struct {
	Options
	addr     string
	server   *http.Server
	stop     context.CancelFunc
	handlers sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	off      bool
	cutID    string
	cutAfter int
	open     int // receipts yet to be recorded
}

// Start starts a recorder, which serves until Close.
func Start(options Options) (*Tap, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.Background())
	t := &Tap{Options: options, addr: listener.Addr().String(), stop: stop}
	t.server = &http.Server{
		Handler: t, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
		BaseContext: func(net.Listener) context.Context { return life },
	}
	t.handlers.Go(func() { _ = t.server.Serve(listener) }) // It ends only at Close.
	return t, nil
}

// Addr is the address that the recorder listens on.
func (t *Tap) Addr() string { return t.addr }

// CutOff makes every request fail, health checks included, until it is called with false.
func (t *Tap) CutOff(off bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.off = off
}

// CutStream breaks the reply to one request once that many events have passed.
func (t *Tap) CutStream(id string, events int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cutID, t.cutAfter = id, events
}

// Idle reports whether a receipt has been recorded for each of the probe's requests so far.
func (t *Tap) Idle() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.open == 0
}

// Close breaks off the open requests, and returns once their receipts are recorded.
func (t *Tap) Close() {
	t.mu.Lock()
	t.closed = true
	t.mu.Unlock()
	t.stop()
	_ = t.server.Close() // Its only error is its listener's.
	t.handlers.Wait()
}

// admit counts a request, and returns the number of events after which to cut its reply, or 0 for never.
func (t *Tap) admit(id string) (cutAfter int, admitted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.off || t.closed {
		return 0, false
	}
	t.handlers.Add(1)
	if id != "" {
		t.open++
	}
	if id == t.cutID {
		cutAfter = t.cutAfter
	}
	return cutAfter, true
}

func (t *Tap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	receipt := Receipt{Worker: t.Worker.Name, ID: r.Header.Get(client.IDHeader), RouterID: r.Header.Get("X-Request-Id")}
	cutAfter, admitted := t.admit(receipt.ID)
	if !admitted {
		panic(http.ErrAbortHandler)
	}
	defer t.handlers.Done()
	receipt.End = t.forward(w, r, &receipt, cutAfter)
	if receipt.ID != "" {
		t.record(receipt)
	}
	if receipt.End != Complete {
		panic(http.ErrAbortHandler) // Returning would end the reply as if it were whole.
	}
}

func (t *Tap) record(r Receipt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed && r.End != Complete {
		r.End = Cut
	}
	r.Ended = time.Now()
	r.RequestSHA256 = evidence.Checksum(r.Request)
	r.ReplySHA256 = evidence.Checksum(r.Reply)
	t.Record(r)
	t.open--
}

func (t *Tap) forward(w http.ResponseWriter, r *http.Request, receipt *Receipt, cutAfter int) (end End) {
	var err error
	if receipt.Request, err = io.ReadAll(http.MaxBytesReader(w, r.Body, client.MaxReply)); err != nil {
		return CallerLeft
	}
	broken := func() End {
		if r.Context().Err() != nil {
			return CallerLeft
		}
		return EngineBroke
	}
	out, err := http.NewRequestWithContext(r.Context(), r.Method, t.Worker.Scheme+"://"+t.Worker.Host+r.URL.RequestURI(), bytes.NewReader(receipt.Request))
	if err != nil {
		return CallerLeft
	}
	out.Header = r.Header.Clone()
	if receipt.ID != "" {
		maps.Copy(out.Header, t.Header)
	}
	reply, err := t.Transport.RoundTrip(out)
	if err != nil {
		return broken()
	}
	defer reply.Body.Close()
	receipt.Status = reply.StatusCode
	receipt.Events = client.IsStream(reply.Header)
	receipt.ServerTiming = reply.Header.Get("Server-Timing")
	maps.Copy(w.Header(), reply.Header)
	w.Header().Del("Connection")
	w.WriteHeader(reply.StatusCode)
	for piece := make([]byte, 32<<10); ; {
		n, readErr := reply.Body.Read(piece)
		if cutAfter > 0 {
			if upTo, reached := untilEvent(cutAfter, receipt.Reply, piece[:n]); reached {
				n, readErr = upTo, nil
			}
		}
		if receipt.ID != "" && len(receipt.Reply) <= client.MaxReply {
			receipt.Reply = append(receipt.Reply, piece[:n]...)
		}
		_, err := w.Write(piece[:n])
		switch {
		case errors.Is(readErr, io.EOF):
			return Complete
		case readErr != nil:
			return broken()
		case err != nil || http.NewResponseController(w).Flush() != nil:
			return CallerLeft
		case cutAfter > 0 && client.CountEvents(receipt.Reply) >= cutAfter:
			return Cut
		}
	}
}

// untilEvent returns how many bytes of piece complete a stream's nth event. The cut must fall inside the piece, since
// one read may hold all the rest of a fast engine's answer.
func untilEvent(n int, sent, piece []byte) (length int, reached bool) {
	for line := range bytes.Lines(piece) {
		length += len(line)
		if client.CountEvents(slices.Concat(sent, piece[:length])) >= n {
			return length, true
		}
	}
	return length, false
}
