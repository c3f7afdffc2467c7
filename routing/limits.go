package routing

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/internal/pause"
	"github.com/warmgate/warmgate/routing/prompt"
	"github.com/warmgate/warmgate/routing/tenant"
)

const (
	// A request that may or may not fit its tenant's limits waits up to reportWait for the other routers' next reports.
	reportWait, reportPoll = time.Second, 25 * time.Millisecond
	// A body whose length in bytes is under a smallShare-th of the TPM is not worth reading for a better estimate.
	smallShare = 25
)

// allowance is a request's part of its tenant's limits.
type allowance struct {
	ticket           tenant.Ticket
	requests, tokens tenant.Quota
}

// Quotas returns the state of the tenant's RPM and TPM when the request was admitted or refused.
func (r *Request) Quotas() (requests, tokens tenant.Quota) {
	return r.lease.allowance.requests, r.lease.allowance.tokens
}

// TenantUse returns what counts against a tenant's limits now, on all routers: its requests and tokens of the
// last minute, and its open requests. Nothing is counted for a tenant that has no such limit.
func (r *Router) TenantUse(name string) (requests, tokens, inFlight int) {
	return r.ledger.Use(name, r.uptime())
}

func (r *Router) uptime() time.Duration { return r.now().Sub(r.started) }

// withinLimits admits the request to its tenant's limits, and then has prepare read its prompt,
// so that a request that is refused costs no tokenizing.
func (l *Lease) withinLimits(ctx context.Context, rules *tenant.Rules, prepare func() *inference.Error) *inference.Error {
	if !rules.Limited() || l.allowance.ticket.Held() {
		return prepare()
	}
	demand := demandOf(l.request, rules.TPM)
	// A prompt that looks larger than the whole limit is counted first, or it would wait a minute for its 400.
	oversized := demand.Prompt > rules.TPM
	first := demand
	first.Free = demand.Free || oversized
	if err := l.reserveAllowance(ctx, rules, first); err != nil {
		return err
	}
	if err := prepare(); err != nil || demand.Free || rules.TPM == 0 {
		return err
	}
	counted := false
	if l.prompt != nil {
		demand.Prompt, counted = l.promptTokens()
	}
	if err := checkWholeLimit(l.request, demand.Prompt, counted, rules.TPM); err != nil {
		return err
	}
	if oversized {
		l.router.ledger.Cancel(&l.allowance.ticket)
		return l.reserveAllowance(ctx, rules, demand)
	}
	l.router.ledger.Revise(&l.allowance.ticket, demand.Prompt)
	return nil
}

func demandOf(request *Request, tpm int) tenant.Demand {
	d := tenant.Demand{Free: request.NeedsNoModel, MaxTokens: max(request.MaxTokens, 0)}
	if request.API != inference.Other || request.MaxTokens > 0 {
		d.Answers = max(request.Sequences, 1)
	}
	switch {
	case tpm == 0 || request.NotCacheable: // The length of audio says little of its tokens.
	case len(request.Body) < tpm/smallShare:
		d.Prompt = len(request.Body) / 4 // bytes a token, in English and code
	default:
		var sketch prompt.Sketch
		sketch.Read(request.API, "", request.Body)
		d.Prompt = sketch.Tokens
	}
	return d
}

// checkWholeLimit refuses a prompt that no minute has room for. If its tokens were not counted, it must have more words than that.
func checkWholeLimit(request *Request, tokens int, counted bool, tpm int) *inference.Error {
	if tokens <= tpm || mayBeCut(request) {
		return nil
	}
	if !counted {
		tokens = min(tokens, leastTokens(request.Body))
	}
	if tokens <= tpm {
		return nil
	}
	const message = "The prompt has at least %d tokens, which is more than the tenant's whole limit of %d tokens a minute (tpm). Waiting will not help."
	return inference.Errorf(http.StatusBadRequest, "request_over_tpm", message, tokens, tpm)
}

// leastTokens counts the words that follow a space, since tokenizers do not join those. It gives 0
// for a chat with earlier reasoning, which its template may leave out.
func leastTokens(body []byte) (words int) {
	if bytes.Contains(body, []byte(`"reasoning`)) || bytes.Contains(body, []byte(`"thinking"`)) {
		return 0
	}
	for i := 1; i < len(body); i++ {
		if letter := body[i] | 0x20; body[i-1] == ' ' && (letter >= 'a' && letter <= 'z' || letter >= 0x80) {
			words++
		}
	}
	return words
}

func (l *Lease) reserveAllowance(ctx context.Context, rules *tenant.Rules, demand tenant.Demand) *inference.Error {
	r, a := l.router, &l.allowance
	for waited := time.Duration(0); ; waited += reportPoll {
		demand.Final = waited >= reportWait || ctx.Err() != nil
		verdict := r.ledger.Admit(r.Tenants(), l.request.Tenant, demand, r.uptime(), &a.ticket)
		if !verdict.Unsure {
			a.requests, a.tokens = verdict.Requests, verdict.Tokens
			return limitError(verdict, rules)
		}
		pause.For(ctx, reportPoll)
	}
}

func limitError(v tenant.Verdict, rules *tenant.Rules) *inference.Error {
	var code, unit string
	var limit int
	switch v.Exceeded {
	case tenant.NoLimit:
		return nil
	case tenant.RPM:
		code, limit, unit = "rpm_exceeded", rules.RPM, "requests a minute (rpm)"
	case tenant.TPM:
		code, limit, unit = "tpm_exceeded", rules.TPM, "tokens a minute (tpm)"
	case tenant.MaxInFlight:
		code, limit, unit = "max_in_flight_exceeded", rules.MaxInFlight, "open requests (max-in-flight)"
	}
	wait := (v.Wait + time.Millisecond - 1).Truncate(time.Millisecond)
	err := inference.Errorf(http.StatusTooManyRequests, code,
		"Rate limit reached: the tenant may have %d %s. Please try again in %.3fs.", limit, unit, wait.Seconds())
	err.RetryAfter = wait
	return err
}

// settle ends the request's part of its tenant's limits. One that never had a lease has used no tokens.
func (l *Lease) settle(now time.Time, ended bool) {
	if !l.allowance.ticket.Held() {
		return
	}
	var used inference.Usage
	record := &l.request.Record
	if ended {
		used = record.Tokens
	}
	typical := ended && record.succeeded() && used.Prompt > 0
	l.router.ledger.Settle(&l.allowance.ticket, used.Prompt, used.Completion, typical, now.Sub(l.router.started))
}
