package proxy

import (
	"net/http"
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/proxy/http1"
)

// preflightLifetime is how many seconds a browser may keep a preflight's answer. Chromium allows no more.
const preflightLifetime = "7200"

func originOf(h *fasthttp.RequestHeader) []byte {
	return h.PeekCanonical([]byte(fasthttp.HeaderOrigin))
}

func isPreflight(h *fasthttp.RequestHeader) bool {
	return h.IsOptions() && len(originOf(h)) > 0 && len(h.Peek(fasthttp.HeaderAccessControlRequestMethod)) > 0
}

func (s *settings) listsOrigin(origin []byte) bool {
	return slices.ContainsFunc(s.CORSOrigins, func(listed string) bool { return listed == "*" || listed == string(origin) })
}

// answerPreflight asks for no key, since a browser sends none with a preflight.
func (c *call) answerPreflight() *inference.Error {
	request, reply := &c.ctx.Request.Header, &c.ctx.Response.Header
	if !c.settings.listsOrigin(originOf(request)) {
		return originRefused(originOf(request))
	}
	reply.Set(fasthttp.HeaderAccessControlAllowMethods, "GET, POST, DELETE")
	// The names are echoed because "*" does not cover Authorization.
	if names := request.Peek(fasthttp.HeaderAccessControlRequestHeaders); len(names) > 0 {
		reply.SetBytesV(fasthttp.HeaderAccessControlAllowHeaders, names)
	}
	reply.Set("Access-Control-Allow-Private-Network", "true")
	reply.Set(fasthttp.HeaderAccessControlMaxAge, preflightLifetime)
	c.answer(http.StatusNoContent, nil)
	return nil
}

// checkOrigin keeps web pages from using a router that has no keys. Any page can make its visitor's browser POST plain
// text or a form, with no preflight. No page can send a key that way, nor the origin of an app or an extension.
func (c *call) checkOrigin() *inference.Error {
	if len(c.settings.keys) > 0 {
		return nil
	}
	origin := originOf(&c.ctx.Request.Header)
	if fromPage := http1.HasPrefix(origin, "http") || string(origin) == "null"; fromPage && !c.settings.listsOrigin(origin) {
		return originRefused(origin)
	}
	return nil
}

func originRefused(origin []byte) *inference.Error {
	return inference.Errorf(http.StatusForbidden, "origin_not_allowed", "Web pages from %.200q may not call this router. Its --cors-origin lists those that may.", origin)
}

// setCORSHeaders lets a page from a listed origin read the reply, be that an answer or an error.
func (s *settings) setCORSHeaders(ctx *fasthttp.RequestCtx) {
	if len(s.CORSOrigins) == 0 {
		return
	}
	reply := &ctx.Response.Header
	reply.Add(fasthttp.HeaderVary, fasthttp.HeaderOrigin)
	if origin := originOf(&ctx.Request.Header); len(origin) > 0 && s.listsOrigin(origin) {
		reply.SetBytesV(fasthttp.HeaderAccessControlAllowOrigin, origin)
		reply.Set(fasthttp.HeaderAccessControlExposeHeaders, "*")
	}
}
