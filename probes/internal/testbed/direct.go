package testbed

import (
	"bytes"
	"cmp"
	"context"
	"math/rand/v2"
	"net"

	"github.com/warmgate/warmgate/internal/openai"
	"github.com/warmgate/warmgate/pd"
	"github.com/warmgate/warmgate/probes/internal/client"
)

// chatURL goes through the worker's tap, if it has one.
func (w Worker) chatURL() string {
	if w.Via != "" {
		return "http://" + w.Via + w.Prefix + client.ChatPath
	}
	return w.URL() + client.ChatPath
}

// Direct sends a chat straight to a converged worker.
func (r *Reach) Direct(ctx context.Context, id string, w Worker, body []byte) client.Exchange {
	return r.Client().Post(ctx, client.Request{ID: id, URL: w.chatURL(), Body: body})
}

// Handoff sends a chat to a prefill and a decoder with no router between. It returns the leg that failed, or else the answer.
func (r *Reach) Handoff(ctx context.Context, id string, prefill, decoder Worker, body []byte) client.Exchange {
	protocol := pd.For(string(prefill.Kind))
	if protocol == nil {
		return client.Exchange{ID: id, Request: body, Error: string(prefill.Kind) + " engines have no prefill/decode protocol"}
	}
	request := &pd.Request{
		API: pd.Chat, Body: body, Nonce: rand.Uint64(), Key: r.setup.Reach.HandoffKey,
		BootstrapPort: cmp.Or(prefill.BootstrapPort, prefill.Cache.BootstrapPort), PrefillRanks: prefill.Cache.Ranks,
	}
	request.PrefillHost, _, _ = net.SplitHostPort(prefill.Host) // It has a port.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	send := func(w Worker, leg pd.Leg) client.Exchange {
		return r.Client().Post(ctx, client.Request{ID: id, URL: w.chatURL(), Header: leg.Header, Body: bytes.Join(leg.Body, nil)})
	}
	sendPrefill := func() client.Exchange {
		leg := protocol.Prefill(request)
		if header, member := prefill.Kind.PinRank(0); request.PrefillRanks > 1 {
			leg.Header += header
			if member != "" {
				leg.Body = openai.AppendMember(leg.Body, member)
			}
		}
		return send(prefill, leg)
	}
	if protocol.Traits().Concurrent {
		handoff, _ := protocol.Decode(request, nil) // It reads no reply, so it cannot fail.
		return together(sendPrefill, func() client.Exchange { return send(decoder, handoff.Leg) }, cancel)
	}
	first := sendPrefill()
	if first.Status == 400 && pd.RefusesID(first.Reply) {
		request.Anonymous = true
		first = sendPrefill()
	}
	if first.Answer().Failed {
		return first
	}
	switch handoff, err := protocol.Decode(request, first.Reply); {
	case err != nil:
		first.Status, first.Error = 0, err.Error()
	case handoff.Answer != nil:
		first.Reply, first.Events = handoff.Answer, handoff.Streamed
	default:
		return send(decoder, handoff.Leg)
	}
	return first
}

// together cancels one leg when the other fails, since it would wait for ever.
func together(prefill, decode func() client.Exchange, cancel func()) client.Exchange {
	failures := make(chan client.Exchange, 2)
	run := func(leg func() client.Exchange) client.Exchange {
		x := leg()
		if x.Answer().Failed {
			failures <- x
			cancel()
		}
		return x
	}
	prefilled := make(chan client.Exchange)
	go func() { prefilled <- run(prefill) }()
	answer := run(decode)
	<-prefilled
	if len(failures) > 0 {
		return <-failures
	}
	return answer
}
