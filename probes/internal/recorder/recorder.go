// Package recorder is a recording proxy in front of one worker, so that a probe need not trust the router about where
// a request went. It can also simulate that worker's failure, without touching the worker itself.
package recorder

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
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
type Recorder struct {
	Options
	server   *http.Server
	handlers sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	off      bool
	cutID    string
	cutAfter int
	open     int // receipts yet to be recorded
}

// Start starts a recorder, which serves until Close.
func Start(options Options) (*Recorder, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	rec := &Recorder{Options: options}
	rec.server = &http.Server{Addr: listener.Addr().String(), Handler: rec, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	rec.handlers.Go(func() { _ = rec.server.Serve(listener) }) // It ends only at Close.
	return rec, nil
}

// Addr is the address that the recorder listens on.
func (rec *Recorder) Addr() string { return rec.server.Addr }

// CutOff makes every request fail, health checks included, until it is called with false.
func (rec *Recorder) CutOff(off bool) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.off = off
}

// CutStream breaks the reply to one request once that many events have passed.
func (rec *Recorder) CutStream(id string, events int) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.cutID, rec.cutAfter = id, events
}

// Idle reports whether a receipt has been recorded for each of the probe's requests so far.
func (rec *Recorder) Idle() bool {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	return rec.open == 0
}

// Close breaks off the open requests, and returns once their receipts are recorded.
func (rec *Recorder) Close() {
	rec.mu.Lock()
	rec.closed = true
	rec.mu.Unlock()
	_ = rec.server.Close() // This cancels the open requests too. Its only error is its listener's.
	rec.handlers.Wait()
}

// admit counts a request, and returns the number of events after which to cut its reply, or 0 for never.
func (rec *Recorder) admit(id string) (cutAfter int, admitted bool) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	if rec.off || rec.closed {
		return 0, false
	}
	rec.handlers.Add(1)
	if id != "" {
		rec.open++
	}
	if id == rec.cutID {
		cutAfter = rec.cutAfter
	}
	return cutAfter, true
}

func (rec *Recorder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	receipt := Receipt{Worker: rec.Worker.Name, ID: r.Header.Get(client.IDHeader), RouterID: r.Header.Get("X-Request-Id")}
	cutAfter, admitted := rec.admit(receipt.ID)
	if !admitted {
		panic(http.ErrAbortHandler)
	}
	defer rec.handlers.Done()
	receipt.End = rec.forward(w, r, &receipt, cutAfter)
	if receipt.ID != "" {
		rec.record(receipt)
	}
	if receipt.End != Complete {
		panic(http.ErrAbortHandler) // Returning would end the reply as if it were whole.
	}
}

func (rec *Recorder) record(r Receipt) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	if rec.closed && r.End != Complete {
		r.End = Cut
	}
	r.Ended = time.Now()
	r.RequestSHA256 = evidence.Checksum(r.Request)
	r.ReplySHA256 = evidence.Checksum(r.Reply)
	rec.Record(r)
	rec.open--
}

func (rec *Recorder) forward(w http.ResponseWriter, r *http.Request, receipt *Receipt, cutAfter int) (end End) {
	var err error
	if receipt.Request, err = io.ReadAll(http.MaxBytesReader(w, r.Body, client.MaxReply)); err != nil {
		return CallerLeft
	}
	broken := func() End {
		if r.Context().Err() != nil {
			return CallerLeft
		}
		return EngineFailed
	}
	out, err := http.NewRequestWithContext(r.Context(), r.Method, rec.Worker.Scheme+"://"+rec.Worker.Host+r.URL.RequestURI(), bytes.NewReader(receipt.Request))
	if err != nil {
		return CallerLeft
	}
	out.Header = r.Header.Clone()
	if receipt.ID != "" {
		maps.Copy(out.Header, rec.Header)
	}
	reply, err := rec.Transport.RoundTrip(out)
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
	// The reply passes a line at a time, so that a cut falls at its event even if one read holds the whole stream.
	for lines := bufio.NewReader(reply.Body); ; {
		line, readErr := lines.ReadSlice('\n')
		if receipt.ID != "" && len(receipt.Reply) <= client.MaxReply {
			receipt.Reply = append(receipt.Reply, line...)
		}
		_, err := w.Write(line)
		switch {
		case errors.Is(readErr, io.EOF):
			return Complete
		case readErr != nil && !errors.Is(readErr, bufio.ErrBufferFull):
			return broken()
		case err != nil || http.NewResponseController(w).Flush() != nil:
			return CallerLeft
		case cutAfter > 0 && client.CountEvents(receipt.Reply) >= cutAfter:
			return Cut
		}
	}
}
