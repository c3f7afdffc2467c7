package testbed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net"
	"net/http"

	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/pd"
	"github.com/warmgate/warmgate/probes/internal/client"
)

// chatURL goes through the worker's recorder, if it has one.
func (w Worker) chatURL() string {
	if w.Via != "" {
		return "http://" + w.Via + w.Prefix + client.ChatPath
	}
	return w.URL() + client.ChatPath
}

// Direct sends a chat straight to a converged worker.
func (r *Connector) Direct(ctx context.Context, id string, w Worker, body []byte) client.Exchange {
	return r.Client().Post(ctx, client.Request{ID: id, URL: w.chatURL(), Body: body})
}

// Handoff sends a chat to a prefill and a decoder with no router between. It returns the leg that failed, or else the answer.
func (r *Connector) Handoff(ctx context.Context, id string, prefill, decoder Worker, body []byte) client.Exchange {
	protocol := pd.For(string(prefill.Kind))
	if protocol == nil {
		return client.Exchange{ID: id, Request: body, Error: string(prefill.Kind) + " engines have no prefill/decode protocol"}
	}
	request := &pd.Request{
		API: pd.Chat, Body: body, Nonce: rand.Uint64(), Key: r.setup.Config.HandoffKey,
		BootstrapPort: cmp.Or(prefill.BootstrapPort, prefill.Cache.BootstrapPort), PrefillRanks: prefill.Cache.Ranks,
	}
	request.PrefillHost, _, _ = net.SplitHostPort(prefill.Host) // It has a port.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &legSender{connector: r, id: id, prefill: prefill, decoder: decoder, cancel: cancel}
	attempt, err := pd.Run(ctx, protocol, request, s)
	if err == nil {
		err = attempt.Wait(math.MaxInt64) // The prefill's own result counts too, so it gets as long as ctx allows.
	}
	switch {
	case errors.Is(err, errDecodeFailed) || err == nil && attempt.Answer == nil:
		return s.decoded
	case err == nil:
		s.prefilled.Reply, s.prefilled.Events = attempt.Answer, attempt.Streamed
	case errors.Is(err, pd.ErrNoHandoff):
		s.prefilled.Status, s.prefilled.Error = 0, err.Error()
	}
	return s.prefilled
}

var (
	errPrefillFailed = errors.New("the prefill leg failed")
	errDecodeFailed  = errors.New("the decode leg failed")
)

// legSender is a pd.Sender that keeps each leg's whole exchange.
type legSender struct {
	connector        *Connector
	id               string
	prefill, decoder Worker
	cancel           context.CancelFunc

	prefillLeg         pd.Leg
	prefilled, decoded client.Exchange
}

func (s *legSender) post(ctx context.Context, w Worker, leg pd.Leg) client.Exchange {
	return s.connector.Client().Post(ctx, client.Request{ID: s.id, URL: w.chatURL(), Header: leg.Header, Body: bytes.Join(leg.Body, nil)})
}

// SendPrefill leaves the writing to ReadPrefill, since the client does both in one call.
func (s *legSender) SendPrefill(_ context.Context, leg pd.Leg) error {
	if s.prefill.Cache.Ranks > 1 {
		header, member := s.prefill.Kind.PinRank(0)
		leg.Header += header
		if member != "" {
			leg.Body = openai.AppendMember(leg.Body, member)
		}
	}
	s.prefillLeg = leg
	return nil
}

func (s *legSender) ReadPrefill(ctx context.Context) ([]byte, error) {
	s.prefilled = s.post(ctx, s.prefill, s.prefillLeg)
	switch x := &s.prefilled; {
	case x.Status >= http.StatusBadRequest && x.Status < http.StatusInternalServerError:
		return nil, &pd.RefusalError{Status: x.Status, Body: x.Reply}
	case x.Answer().Failed:
		return nil, errPrefillFailed
	default:
		return x.Reply, nil
	}
}

func (s *legSender) SendDecode(ctx context.Context, handoff pd.Handoff) (confirmed bool, err error) {
	if handoff.Missing {
		return false, pd.ErrNoHandoff
	}
	if s.decoded = s.post(ctx, s.decoder, handoff.Leg); s.decoded.Answer().Failed {
		return false, errDecodeFailed
	}
	return true, nil
}

func (s *legSender) CancelPrefill() { s.cancel() }
func (s *legSender) CancelDecode()  { s.cancel() }
