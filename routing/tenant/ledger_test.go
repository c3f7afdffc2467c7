package tenant

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const testTPM = 100_000

// job is a request, and the tokens that it turns out to use.
type job struct {
	Demand
	output int
	takes  time.Duration
}

func chat(prompt, output int, takes time.Duration) job {
	return job{Demand{Prompt: prompt, Answers: 1, MaxTokens: 32_000, Final: true}, output, takes}
}

// cluster runs one tenant's requests in virtual time, on ledgers that exchange reports after each step.
type cluster struct {
	roster   Roster
	ledgers  []*Ledger
	now      time.Duration
	running  []func() bool // each reports whether its request has ended
	admitted []int         // tokens, by step
}

const step = 50 * time.Millisecond

func newCluster(routers int, rules Rules) *cluster {
	c := &cluster{roster: Roster{Rules: map[string]Rules{Default: rules}}, admitted: []int{0}}
	for range routers {
		l := NewLedger()
		l.TakeReports(0)
		l.SetReach(Reach{Heard: routers - 1}, 0)
		c.ledgers = append(c.ledgers, l)
	}
	return c
}

func (c *cluster) send(router int, j job) Verdict {
	l, ticket, ends := c.ledgers[router], new(Ticket), c.now+j.takes
	v := l.Admit(&c.roster, "a", j.Demand, c.now, ticket)
	if ticket.Held() {
		c.admitted[len(c.admitted)-1] += j.Prompt + j.output
		c.running = append(c.running, func() bool {
			if c.now >= ends {
				l.Settle(ticket, j.Prompt, j.output, true, c.now)
			}
			return !ticket.Held()
		})
	}
	return v
}

// run calls each once a step.
func (c *cluster) run(span time.Duration, each func()) {
	for until := c.now + span; c.now < until; c.now += step {
		each()
		c.running = slices.DeleteFunc(c.running, func(ended func() bool) bool { return ended() })
		for _, from := range c.ledgers {
			for _, report := range from.TakeReports(c.now) {
				for _, to := range c.ledgers {
					to.Apply(&c.roster, report, c.now)
				}
			}
		}
		c.admitted = append(c.admitted, 0)
	}
}

// shares returns the tokens of the busiest minute and of the mean one, as shares of the limit.
func (c *cluster) shares() (busiest, mean float64) {
	const steps = int(Period / step)
	inMinute, total := 0, 0
	for i, n := range c.admitted {
		inMinute += n
		total += n
		if i >= steps {
			inMinute -= c.admitted[i-steps]
		}
		busiest = max(busiest, float64(inMinute)/testTPM)
	}
	return busiest, float64(total) / testTPM / c.now.Minutes()
}

func TestAgentsGetTheirLimitAndNoMinuteMuchMore(t *testing.T) {
	for _, routers := range []int{1, 3, 10} {
		c, random := newCluster(routers, Rules{TPM: testTPM}), rand.New(rand.NewPCG(1, 2))
		c.run(10*Period, func() {
			for i := range 30 {
				j := chat(500+random.IntN(2000), random.IntN(600), time.Duration(1+random.IntN(10))*time.Second)
				j.Final = false
				c.send(i%routers, j)
			}
		})
		busiest, mean := c.shares()
		t.Logf("%d routers: busiest minute %.3f, mean %.3f", routers, busiest, mean)
		const largest = 0.03 // Each router may admit one request that the others have not heard of.
		if busiest > 1+largest*float64(routers) || mean < 0.95 {
			t.Errorf("%d routers: the busiest minute had %.2f of the limit, and the mean %.2f", routers, busiest, mean)
		}
	}
}

func TestLongAnswersAfterShortOnesArePaidBack(t *testing.T) {
	c := newCluster(1, Rules{TPM: testTPM})
	for range 20 {
		c.run(3*time.Second, func() { c.send(0, chat(400, 1, 0)) })
		c.run(Period, func() {})
		c.run(10*time.Second, func() { c.send(0, chat(400, 2000, 10*time.Second)) })
		c.run(20*time.Second, func() {})
	}
	if busiest, mean := c.shares(); busiest < 2 || mean > 1.1 {
		t.Errorf("the busiest minute had %.2f of the limit, want over 2, and the mean %.2f, want 1 at most", busiest, mean)
	}
}

func TestRetryAfterIsTrueAndNotEarly(t *testing.T) {
	for _, rules := range []Rules{{RPM: 20}, {TPM: 20_000}, {RPM: 20, TPM: 20_000}} {
		c, random := newCluster(1, rules), rand.New(rand.NewPCG(3, 4))
		for refusals := 0; refusals < 50; c.run(step*time.Duration(1+random.IntN(20)), func() {}) {
			j := chat(random.IntN(2000), 0, 0)
			v := c.send(0, j)
			if v.Exceeded == NoLimit {
				continue
			}
			refusals++
			c.run(v.Wait-step, func() {})
			early := c.send(0, j)
			c.run(step, func() {})
			if due := c.send(0, j); v.Wait > Period || early.Exceeded == NoLimit || due.Exceeded != NoLimit {
				t.Fatalf("%+v: told %+v, then just before %+v, and on time %+v", rules, v, early, due)
			}
		}
	}
}

func TestSmallRequestsOnAnyRouterLeaveALargeOneItsRoom(t *testing.T) {
	for _, prompt := range []int{testTPM / 10, testTPM * 6 / 10, testTPM} {
		c := newCluster(3, Rules{TPM: testTPM})
		small := func() { c.send(int(c.now/step)%3, chat(200, 0, 0)) }
		c.run(2*Period+10*time.Second, small)
		v := c.send(0, chat(prompt, 0, 0))
		c.run(v.Wait+time.Second, small)
		if again := c.send(1, chat(prompt, 0, 0)); v.Exceeded != TPM || again.Exceeded != NoLimit {
			t.Errorf("%d tokens: first %+v, then %+v", prompt, v, again)
		}
	}
}

func TestRoomIsNotKeptForARequestThatNeverReturns(t *testing.T) {
	c := newCluster(1, Rules{TPM: testTPM})
	c.send(0, chat(1000, 0, 0))
	c.send(0, chat(testTPM, 0, 0))
	v := c.send(0, chat(10, 0, 0))
	c.run(v.Wait, func() {})
	if again := c.send(0, chat(10, 0, 0)); v.Exceeded != TPM || again.Exceeded != NoLimit {
		t.Errorf("first %+v, then %+v", v, again)
	}
}

func TestReportsApplyTwiceAndInAnyOrder(t *testing.T) {
	c := newCluster(1, Rules{TPM: testTPM})
	from, random := c.ledgers[0], rand.New(rand.NewPCG(5, 6))
	var reports []Report
	for i := range 100 {
		now, ticket := time.Duration(i)*300*time.Millisecond, new(Ticket)
		from.Admit(&c.roster, "a", Demand{Prompt: 500}, now, ticket)
		reports = append(reports, from.TakeReports(now)...)
		from.Settle(ticket, random.IntN(1000), 0, false, now)
		reports = append(reports, from.TakeReports(now)...)
	}
	reports = append(reports, reports...)
	random.Shuffle(len(reports), func(i, j int) { reports[i], reports[j] = reports[j], reports[i] })
	to := NewLedger()
	const otherClock = 7 * time.Hour
	for _, report := range reports {
		to.Apply(&c.roster, report, otherClock)
	}
	if got, want := fmt.Sprint(to.Use("a", otherClock)), fmt.Sprint(from.Use("a", 30*time.Second)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := fmt.Sprint(to.Use("a", otherClock+Period)); got != "0 0 0" {
		t.Errorf("a minute later: %s", got)
	}
}

func TestAccountsAreBoundedAndNamedTenantsKeepTheirOwn(t *testing.T) {
	l, roster := NewLedger(), &Roster{Rules: map[string]Rules{Default: {RPM: 1}, "named": {RPM: 1}}}
	admits := func(name string, now time.Duration) bool {
		var ticket Ticket
		if l.Admit(roster, name, Demand{}, now, &ticket).Exceeded != NoLimit {
			return false
		}
		l.Settle(&ticket, 0, 0, false, now)
		return true
	}
	admitted := 0
	for i := range MaxAccounts + 1000 {
		if admits(fmt.Sprint(i), 0) {
			admitted++
		}
	}
	if admitted != MaxAccounts+1 || len(l.accounts) != MaxAccounts+1 {
		t.Errorf("%d admitted, in %d accounts", admitted, len(l.accounts))
	}
	if got := fmt.Sprint(admits("0", 0), admits("named", 0), admits("x", Period), admits("y", Period)); got != "false true true true" {
		t.Errorf("the first tenant again, a named one, and two new ones a minute later: %s", got)
	}
}
