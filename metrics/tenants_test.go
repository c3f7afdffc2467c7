package metrics

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/inference"
	"github.com/warmgate/warmgate/routing"
	"github.com/warmgate/warmgate/routing/tenant"
)

// tenantMetrics counts requests at a time that the test moves.
type tenantMetrics struct {
	*Metrics
	router *routing.Router
	now    time.Time
}

func newTenantMetrics(roster tenant.Roster) *tenantMetrics {
	m := &tenantMetrics{Metrics: New("v1", nil), router: routing.New(routing.Options{Settings: routing.Settings{Tenants: roster}}), now: time.Now()}
	m.ExportTenants(m.router)
	return m
}

func (m *tenantMetrics) request(name string, prompt int) *routing.Request {
	return &routing.Request{Tenant: name, Arrived: m.now, Record: routing.Record{
		Model: "m", Replica: "a", Status: http.StatusOK, TTFT: time.Second, Tokens: inference.Usage{Prompt: prompt, Reported: true},
	}}
}

func (m *tenantMetrics) use(name string, prompt int) {
	Trace{Metrics: m.Metrics}.Ended(m.request(name, prompt), nil)
}

var promptSeries = regexp.MustCompile(`warmgate_tenant_tokens_total\{kind="prompt",model="m",source="engine",tenant="(.*)"\} (.*)`)

// prompts returns the prompt tokens by label.
func (m *tenantMetrics) prompts(t *testing.T) map[string]float64 {
	byLabel := map[string]float64{}
	for _, match := range promptSeries.FindAllStringSubmatch(scrape(t, m.Metrics), -1) {
		byLabel[match[1]], _ = strconv.ParseFloat(match[2], 64)
	}
	return byLabel
}

func TestOneTenantAddsNoSeries(t *testing.T) {
	m := newTenantMetrics(tenant.Roster{})
	m.use("only", 5)
	if text := scrape(t, m.Metrics); strings.Contains(text, "tenant") {
		t.Error(text)
	}
}

func TestTenantLabelsAreBoundedAndAddUp(t *testing.T) {
	m := newTenantMetrics(tenant.Roster{Several: true, Rules: map[string]tenant.Rules{"named": {}}})
	const flood = 2 * maxAccounts
	for _, name := range []string{"", otherTenants, "\xff", "\xfe"} {
		m.use(name, 1)
	}
	for i := range flood {
		m.use(strconv.Itoa(i), 1)
	}
	m.use("named", 7)
	prompts, sum := m.prompts(t), 0.0
	for _, tokens := range prompts {
		sum += tokens
	}
	if len(prompts) != maxUnnamed+2 || sum != flood+11 || prompts["named"] != 7 || prompts[noTenant] != 1 {
		t.Errorf("%d labels have %.0f tokens: %v", len(prompts), sum, prompts)
	}
	if accounts := len(m.TenantTotals()); accounts > maxAccounts+maxUnnamed+1 {
		t.Errorf("%d tenants are remembered", accounts)
	}

	// A busy tenant that comes after the flood needs one review to be remembered, and one to get a label.
	for range 3 {
		m.use("busy", 1000)
		m.now = m.now.Add(reviewInterval)
	}
	if prompts = m.prompts(t); len(prompts) != maxUnnamed+2 || prompts["busy"] != 1000 || prompts["named"] != 7 {
		t.Errorf("%d labels: %v", len(prompts), prompts)
	}
}

func TestReloadGivesAndTakesLabels(t *testing.T) {
	m := newTenantMetrics(tenant.Roster{Several: true})
	for i := range maxUnnamed {
		m.use(strconv.Itoa(i), 1000)
	}
	m.use("late", 1)
	m.router.Configure(routing.Settings{Tenants: tenant.Roster{Several: true, Rules: map[string]tenant.Rules{"late": {}}}})
	m.use("late", 2)
	if prompts := m.prompts(t); prompts["late"] != 2 || prompts[otherTenants] != 1 {
		t.Errorf("with a rule: %v", prompts)
	}
	m.router.Configure(routing.Settings{Tenants: tenant.Roster{Several: true}})
	m.now = m.now.Add(reviewInterval)
	m.use("late", 4)
	if text := scrape(t, m.Metrics); strings.Contains(text, `"late"`) || m.prompts(t)[otherTenants] != 5 || m.TenantTotals()["late"].PromptTokens != 7 {
		t.Errorf("without it: %v", m.prompts(t))
	}
}

func TestModelThatLosesItsLabelLosesItsTenantSeries(t *testing.T) {
	m := newTenantMetrics(tenant.Roster{Several: true})
	m.use("team", 1)
	m.KeepModels(func(model string) bool { return model != "m" })
	for i := range maxModels {
		m.seriesOf(strconv.Itoa(i), "")
	}
	if prompts := m.prompts(t); len(prompts) > 0 {
		t.Error(prompts)
	}
}

func TestOutcomes(t *testing.T) {
	for ending, want := range map[routing.Outcome]outcome{
		{Status: 200}:                           served,
		{Status: 429, Cause: "tpm_exceeded"}:    limited,
		{Status: 429, Cause: "queue_full"}:      shed,
		{Status: 503, Cause: "queue_timeout"}:   shed,
		{Status: 404, Cause: "model_not_found"}: rejected,
		{Status: 499, Cause: "client_gone"}:     cancelled,
		{Status: 200, Cause: "stream_cut"}:      failed,
	} {
		if got := outcomeOf(&routing.Record{Outcome: ending}); got != want {
			t.Errorf("%s is %s", ending.Cause, outcomeLabels[got])
		}
	}
}

func BenchmarkEnded(b *testing.B) {
	for _, count := range []int{1, 10_000} {
		b.Run(fmt.Sprint(count, " tenants"), func(b *testing.B) {
			m := newTenantMetrics(tenant.Roster{Several: count > 1})
			names := make([]string, count)
			for i := range names {
				names[i] = strconv.Itoa(i)
				m.use(names[i], 1)
			}
			request := m.request("", 1)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				request.Tenant = names[i%count]
				Trace{Metrics: m.Metrics}.Ended(request, nil)
			}
		})
	}
}

func TestThousandsOfRulesGetNoLabelEach(t *testing.T) {
	rules := map[string]tenant.Rules{}
	for i := range maxNamed + 1 {
		rules[fmt.Sprint(i)] = tenant.Rules{}
	}
	m := newTenantMetrics(tenant.Roster{Several: true, Rules: rules})
	for name := range rules {
		m.use(name, 1)
	}
	if labels := len(m.prompts(t)); labels != maxUnnamed+1 {
		t.Errorf("%d labels", labels)
	}
}
