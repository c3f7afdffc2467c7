package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/pause"
)

// dnsTimeout lets a resolver, which waits 5 s for a server, try two more.
const dnsTimeout = 15 * time.Second

// leastWeight is the "very small chance" that RFC 2782 gives a record of weight 0.
const leastWeight = 0.01

// dnsName is the source of a dns+ or srv+ look-up.
type dnsName struct {
	lookup            config.Lookup
	resolver          *net.Resolver
	interval, timeout time.Duration
}

// newResolver is strict, or a lost reply for A or for AAAA would pass for those replicas being gone.
func newResolver() *net.Resolver { return &net.Resolver{StrictErrors: true} }

func (n dnsName) follow(ctx context.Context, report func(answer)) {
	for {
		report(n.ask(ctx))
		if !pause.For(ctx, n.interval) {
			return
		}
	}
}

func (n dnsName) ask(ctx context.Context) answer {
	ctx, cancel := context.WithTimeout(ctx, n.timeout)
	defer cancel()
	find, kind := n.addresses, "A or AAAA"
	if n.lookup.Method == config.SRV {
		find, kind = n.targets, "SRV"
	}
	endpoints, err := find(ctx)
	switch failure, _ := errors.AsType[*net.DNSError](err); {
	case failure != nil && failure.IsNotFound, err == nil && len(endpoints) == 0:
		return answer{err: fmt.Errorf("%s does not exist, or has no %s records", n.lookup.Name, kind)}
	case failure != nil && failure.IsTimeout:
		return answer{err: errors.New("the DNS server did not answer in time")}
	case failure != nil:
		return answer{err: fmt.Errorf("DNS: %s", rootCause(errors.New(failure.Err)))}
	case err != nil:
		return answer{err: err}
	}
	// Servers shuffle their records.
	slices.SortFunc(endpoints, func(a, b endpoint) int { return cmp.Or(byPlace(a, b), cmp.Compare(b.weight, a.weight)) })
	return answer{endpoints: endpoints, listed: true}
}

func (n dnsName) addresses(ctx context.Context) (endpoints []endpoint, err error) {
	port, err := strconv.Atoi(n.lookup.Port)
	if err != nil {
		return nil, err
	}
	addresses, err := n.resolver.LookupNetIP(ctx, "ip", n.lookup.Name)
	for _, address := range addresses {
		endpoints = append(endpoints, endpoint{host: address.Unmap().String(), port: port, weight: 1})
	}
	return endpoints, err
}

// targets takes the records of the best priority. It scales their weights to a mean of 1, since some
// servers share 100 among the records, so that each weight changes with their number.
func (n dnsName) targets(ctx context.Context) (endpoints []endpoint, err error) {
	_, records, err := n.resolver.LookupSRV(ctx, "", "", n.lookup.Name)
	// A target of "." says that there is no such service.
	records = slices.DeleteFunc(records, func(r *net.SRV) bool { return r.Target == "." || r.Port == 0 })
	if err != nil || len(records) == 0 {
		return nil, err
	}
	best := records[0].Priority // They come sorted.
	records = slices.DeleteFunc(records, func(r *net.SRV) bool { return r.Priority != best })
	total := 0
	for _, r := range records {
		total += int(r.Weight)
	}
	for _, r := range records {
		e := endpoint{host: strings.ToLower(strings.TrimSuffix(r.Target, ".")), port: int(r.Port), weight: 1}
		if total > 0 {
			e.weight = max(float64(int(r.Weight)*len(records))/float64(total), leastWeight)
		}
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}
