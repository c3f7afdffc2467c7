package proxy

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing/tenant"
)

// identifyTenant follows the check of the key, so that only a client with a key can name a tenant. A gateway that
// adds its header to a client's, and does not replace it, sends two values, of which neither can be trusted.
func (c *call) identifyTenant() *inference.Error {
	request, name := &c.forwarder.request.routed, c.settings.TenantHeader
	request.Tenant = request.Key
	if name == "" {
		return nil
	}
	values := c.ctx.Request.Header.PeekAll(name)
	if len(values) == 0 {
		return nil
	}
	if value := string(values[0]); len(values) == 1 && tenant.ValidName(value) {
		request.Tenant = value
		return nil
	}
	return inference.Errorf(http.StatusBadRequest, "invalid_tenant",
		"The header %s must be sent once, with 1 to %d bytes of printable UTF-8 and no comma.", name, tenant.MaxName)
}

// quotaHeaders names the headers that give the state of one limit.
type quotaHeaders struct {
	limit, remaining, reset string
	asTime                  bool // reset is a moment, and not a duration
}

// These are for requests and for tokens.
var (
	openAIQuotas = [2]quotaHeaders{
		{"X-Ratelimit-Limit-Requests", "X-Ratelimit-Remaining-Requests", "X-Ratelimit-Reset-Requests", false},
		{"X-Ratelimit-Limit-Tokens", "X-Ratelimit-Remaining-Tokens", "X-Ratelimit-Reset-Tokens", false},
	}
	anthropicQuotas = [2]quotaHeaders{
		{"Anthropic-Ratelimit-Requests-Limit", "Anthropic-Ratelimit-Requests-Remaining", "Anthropic-Ratelimit-Requests-Reset", true},
		{"Anthropic-Ratelimit-Tokens-Limit", "Anthropic-Ratelimit-Tokens-Remaining", "Anthropic-Ratelimit-Tokens-Reset", true},
	}
)

// setQuotaHeaders tells a tenant that has an rpm or a tpm what is left of it.
func (c *call) setQuotaHeaders() {
	requests, tokens := c.forwarder.request.routed.Quotas()
	if cmp.Or(requests.Limit, tokens.Limit) == 0 {
		return
	}
	names := &openAIQuotas
	if c.errorAPI() == inference.Messages {
		names = &anthropicQuotas
	}
	names[0].set(&c.ctx.Response.Header, requests)
	names[1].set(&c.ctx.Response.Header, tokens)
}

func (names *quotaHeaders) set(header *fasthttp.ResponseHeader, q tenant.Quota) {
	if q.Limit == 0 {
		return
	}
	header.Set(names.limit, strconv.Itoa(q.Limit))
	header.Set(names.remaining, strconv.Itoa(q.Remaining))
	if names.asTime {
		header.Set(names.reset, time.Now().Add(q.Reset+time.Second-1).UTC().Format(time.RFC3339))
	} else {
		header.Set(names.reset, q.Reset.Round(time.Millisecond).String())
	}
}

// setRetryAfter also gives milliseconds, which the official SDKs prefer.
func setRetryAfter(header *fasthttp.ResponseHeader, wait time.Duration) {
	if wait == 0 {
		header.Set(fasthttp.HeaderRetryAfter, retryAfter)
		return
	}
	header.Set(fasthttp.HeaderRetryAfter, strconv.Itoa(int((wait+time.Second-1)/time.Second)))
	header.Set("Retry-After-Ms", strconv.FormatInt(wait.Milliseconds(), 10))
}
