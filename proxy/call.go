package proxy

import (
	"net/http"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/dispatch"
)

const (
	causeBadHTTP    = "invalid_http"
	causeSlowUpload = "upload_timeout"

	// maxClientID bounds the part of a client's X-Request-Id that is echoed and logged.
	maxClientID = 512
)

// call is one request at the front door, from begin to end.
type call struct {
	server   *Server
	settings *settings
	ctx      *fasthttp.RequestCtx // nil once the call has ended
	conn     *clientConn
	exchange dispatch.Exchange
	body     requestBody

	bodyLength int64
	bodyUnread bool
	watching   bool
}

func (s *Server) begin(ctx *fasthttp.RequestCtx) *call {
	c := s.calls.Get().(*call)
	c.settings, c.ctx, c.conn = s.settings.Load(), ctx, ctx.Conn().(*clientConn)
	c.conn.SetWriteStall(c.settings.SendTimeout)
	c.bodyLength = bodyLength(&ctx.Request.Header)
	c.bodyUnread = c.bodyLength != 0
	c.body = requestBody{held: &s.buffered}
	s.parts.Dispatcher.Begin(&c.exchange, time.Now())
	id := ctx.Request.Header.PeekCanonical([]byte("X-Request-Id"))
	c.exchange.ClientID = append(c.exchange.ClientID, id[:min(len(id), maxClientID)]...)
	return c
}

// end releases all that the call holds. Every path leads here exactly once.
func (c *call) end() {
	if c.watching {
		c.watching = false
		c.conn.Unwatch()
	}
	c.body.release()
	c.exchange.End()
	c.server.parts.Ended(&c.exchange, c.conn.RemoteAddr())
	c.ctx, c.conn = nil, nil
	c.server.calls.Put(c)
}

// answer ends the call with a reply of the router's own.
func (c *call) answer(status int, body []byte) {
	c.exchange.Status = status
	c.setOwnHeaders()
	writeJSON(c.ctx, status, body, c.bodyUnread)
	c.end()
}

func (c *call) refuse(err *inference.Error) {
	c.exchange.Refuse(err)
	if err.Transient() {
		c.ctx.Response.Header.Set(fasthttp.HeaderRetryAfter, retryAfter)
	}
	if err.Status == http.StatusUnauthorized {
		c.ctx.Response.Header.Set(fasthttp.HeaderWWWAuthenticate, "Bearer")
	}
	c.answer(err.Status, err.JSON())
}

// recover answers after a panic, on a connection that is then closed.
func (c *call) recover() {
	if c.ctx == nil {
		return
	}
	c.bodyUnread = true
	if c.conn.answered {
		_ = c.conn.Reset() // Part of a reply has gone out.
	}
	c.ctx.Response.Header.Reset()
	c.refuse(inference.Errorf(http.StatusInternalServerError, "internal_error", "The router failed on this request. Its log has the cause."))
}

// retryAfter is in seconds. Queues and health change within one.
const retryAfter = "1"

// writeJSON closes the connection if the request's body is unread, since it would be taken for the next request.
func writeJSON(ctx *fasthttp.RequestCtx, status int, body []byte, bodyUnread bool) {
	if bodyUnread {
		ctx.Conn().(*clientConn).unreadInput.Store(true)
		ctx.SetConnectionClose()
	}
	ctx.SetStatusCode(status)
	ctx.SetContentType("application/json")
	ctx.Response.SetBodyRaw(body)
}
