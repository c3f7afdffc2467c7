package proxy

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"

	"github.com/valyala/fasthttp"

	"github.com/warmgate/warmgate/proxy/http1"
)

var (
	// replacedInRequests are set anew for each attempt, or are the client's credentials for the router.
	// Without Accept-Encoding, replies stay readable for their token counts. The router has decompressed the body,
	// and it alone decides on origins.
	replacedInRequests = []string{
		"host", "content-length", "x-request-id", "accept-encoding", "authorization", "x-api-key", "api-key",
		"content-encoding", "origin",
	}
	// routerOnlyHeaders pin a rank, name a host to dial or vouch for a handoff, as SGLang's X-Override-* do, or
	// make an engine read the body as something other than what was checked.
	routerOnlyHeaders = []string{
		"x-data-parallel-rank", "x-trtllm-disagg-auth", "x-trtllm-return-metrics",
		"x-prefiller-host-port", "x-prefiller-url", "x-encoder-hosts-ports", "x-body-compressed", "x-trtllm-msgpack",
	}
	// replacedInReplies are the router's own to set. So are Access-Control-*, with which some engines admit every origin.
	replacedInReplies = []string{
		"content-length", "date", "server", "alt-svc", "x-request-id",
		"x-warmgate-request-id", "x-warmgate-replica", "x-warmgate-route", "x-warmgate-prefill", "x-warmgate-cached-tokens",
		"x-warmgate-prediction",
	}
)

func isAny(name []byte, names []string) bool {
	for _, lower := range names {
		if http1.Is(name, lower) {
			return true
		}
	}
	return false
}

// copyRequestHeaders fills in the headers that engines get, and returns how many router-only ones it left out.
func (c *call) copyRequestHeaders() (dropped int) {
	header, lines := &c.ctx.Request.Header, c.forwarder.request.header
	var connection []byte
	if all := header.PeekAll(fasthttp.HeaderConnection); len(all) > 1 || header.ConnectionClose() {
		connection = connectionValues(header)
	} else if len(all) == 1 {
		connection = all[0]
	}
	for name, value := range header.All() {
		switch {
		case isAny(name, routerOnlyHeaders) || http1.HasPrefix(name, "x-warmgate-") || http1.HasPrefix(name, "x-override-"):
			dropped++
		case !http1.IsToken(name) || isAny(name, replacedInRequests) || http1.HopByHop(name, connection):
		default:
			lines = append(append(append(append(lines, name...), ": "...), value...), "\r\n"...)
		}
	}
	c.forwarder.request.header = lines
	return dropped
}

// connectionValues joins every Connection field: Peek gives one, and hides its other words behind "close".
func connectionValues(header *fasthttp.RequestHeader) []byte {
	var values [][]byte
	for name, value := range header.All() {
		if http1.Is(name, "connection") {
			values = append(values, value)
		}
	}
	return bytes.Join(values, []byte{','})
}

func (c *call) copyReplyHeaders() {
	reply, header := &c.forwarder.answer.head, &c.ctx.Response.Header
	header.SetStatusCode(reply.Status)
	for name, value := range reply.Fields() {
		if !isAny(name, replacedInReplies) && !http1.HasPrefix(name, "access-control-") && !http1.HopByHop(name, reply.Connection) {
			header.AddBytesKV(name, value)
		}
	}
	busy := reply.Status == http.StatusTooManyRequests || reply.Status == http.StatusServiceUnavailable
	if busy && len(header.Peek(fasthttp.HeaderRetryAfter)) == 0 {
		header.Set(fasthttp.HeaderRetryAfter, retryAfter)
	}
	if reply.Events {
		header.Set("X-Accel-Buffering", "no") // An nginx in front would hold the stream back.
	}
}

// setCommonHeaders reads nothing that changes while a request is routed, since a stream's timer calls it too.
func (c *call) setCommonHeaders() {
	request, header := &c.forwarder.request.routed, &c.ctx.Response.Header
	header.Set("X-Request-Id", cmp.Or(request.ClientID, request.ID))
	header.Set("X-Warmgate-Request-Id", request.ID)
	c.settings.setCORSHeaders(c.ctx)
	c.setQuotaHeaders()
}

func (c *call) setOwnHeaders() {
	c.setCommonHeaders()
	record, header := &c.forwarder.request.routed.Record, &c.ctx.Response.Header
	if !c.settings.RouteHeaders || record.Replica == "" {
		return
	}
	header.Set("X-Warmgate-Replica", record.Replica)
	header.Set("X-Warmgate-Route", record.Policy)
	if record.Prefill != "" {
		header.Set("X-Warmgate-Prefill", record.Prefill)
	}
	if prediction := record.Prediction; prediction.Match != "" {
		header.Set("X-Warmgate-Cached-Tokens", strconv.Itoa(prediction.Cached))
		header.Set("X-Warmgate-Prediction", prediction.Accuracy())
	}
}
