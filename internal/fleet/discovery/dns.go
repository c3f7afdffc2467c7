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

// dnsTimeout is long enough for a resolver that waits 5 s for each server to try three.
const dnsTimeout = 15 * time.Second

// minWeight is the "very small chance" that RFC 2782 gives a record of weight 0.
const minWeight = 0.01

// dnsSource is the source of a dns+ or srv+ look-up.
type dnsSource struct {
	lookup            config.Lookup
	resolver          *net.Resolver
	interval, timeout time.Duration
}

// newResolver returns a strict resolver. Otherwise a lost reply to the A or the AAAA query would look as if those
// replicas were gone.
func newResolver() *net.Resolver { return &net.Resolver{StrictErrors: true} }

func (n dnsSource) follow(ctx context.Context, report func(answer)) {
	for {
		report(n.query(ctx))
		if !pause.For(ctx, n.interval) {
			return
		}
	}
}

func (n dnsSource) query(ctx context.Context) answer {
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
	slices.SortFunc(endpoints, func(a, b endpoint) int { return cmp.Or(compareEndpoints(a, b), cmp.Compare(b.weight, a.weight)) })
	return answer{endpoints: endpoints, listed: true}
}

func (n dnsSource) addresses(ctx context.Context) (endpoints []endpoint, err error) {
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

// targets returns the SRV records of the best priority. It scales their weights to a mean of 1, because some
// servers divide 100 among the records, so that each weight changes with their number.
func (n dnsSource) targets(ctx context.Context) (endpoints []endpoint, err error) {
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
			e.weight = max(float64(int(r.Weight)*len(records))/float64(total), minWeight)
		}
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}
