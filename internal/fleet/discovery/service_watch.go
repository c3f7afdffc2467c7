package discovery

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/warmgate/warmgate/internal/pause"
)

const (
	// maxRetryDelay bounds how long a router takes to notice that the API server is back.
	maxRetryDelay = 3 * time.Second
	// minWatch is the shortest watch that is resumed at once, so that a server that ends every watch is not flooded.
	minWatch = time.Second
)

func (s service) follow(ctx context.Context, report func(answer)) {
	defer s.closeIdleConnections()
	routeGlobalClientLog(s.log)
	w := &serviceWatch{service: s, latest: make(chan answer, 1)}
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { w.run(withClientLog(ctx, s.log)) })

	missing := removalDelay{delay: s.removal}
	var latest answer
	var expiry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case latest = <-w.latest:
		case <-expiry:
		}
		a := latest
		expiry = nil
		if a.listed {
			var delayed bool
			if a.endpoints, delayed = missing.add(slices.Clone(a.endpoints), time.Now()); delayed {
				expiry = time.After(s.removal / 4)
			}
		}
		a.endpoints = distinct(a.endpoints)
		report(a)
	}
}

// serviceWatch lists a service's slices and then watches them. It does not use client-go's Reflector, which
// reports no failures, never notices a dead connection, and may start from an old list.
type serviceWatch struct {
	service
	latest chan answer // holds only the newest answer

	slices map[string]discoveryv1.EndpointSlice // by name; nil until the first list
	// failure is cleared by a successful watch, not by a list. Otherwise a role with only the verb list would make
	// the look-up flap.
	failure error
}

// run follows the service until ctx ends. After a failure it lists again rather than resume its watch, because a
// server that is restored from a backup may never reach the version that the watch would resume from.
func (w *serviceWatch) run(ctx context.Context) {
	retry := pause.Backoff{Min: w.retry, Max: maxRetryDelay}
	for ; ctx.Err() == nil; retry.Wait(ctx) {
		list, err := w.list(ctx)
		if err != nil {
			w.fail("list", err)
			continue
		}
		w.slices = map[string]discoveryv1.EndpointSlice{}
		for _, slice := range list.Items {
			w.slices[slice.Name] = slice
		}
		w.publish()
		for version := w.watchFrom(ctx, list.ResourceVersion); version != ""; version = w.watchFrom(ctx, version) {
			retry.Reset()
		}
	}
}

// watchFrom applies the events of one short watch, and returns the version to resume from, or "" if a new list is
// needed. If the server does not end the watch in time, the connection is taken to be dead.
func (w *serviceWatch) watchFrom(ctx context.Context, version string) string {
	ctx, cancel := context.WithTimeout(ctx, w.watch+w.timeout)
	defer cancel()
	start := time.Now()
	options := metav1.ListOptions{Watch: true, ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(w.watch.Seconds()))}
	events, err := w.request(options).Watch(ctx)
	if _, open := events.(*watch.StreamWatcher); err == nil && !open {
		err = errSilent // client-go makes an empty watch of a connection that timed out or was closed.
	}
	if err != nil {
		if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) { // An expired version is routine.
			w.fail("watch", err)
		}
		return ""
	}
	defer events.Stop()
	w.failure = nil
	w.publish()

	for event := range events.ResultChan() {
		slice, ok := event.Object.(*discoveryv1.EndpointSlice)
		if !ok { // The event is an error, usually that the version has expired.
			w.log.Debug("a Kubernetes watch ended with an error", "error", apierrors.FromObject(event.Object))
			version = ""
			break
		}
		version = slice.ResourceVersion
		switch event.Type {
		case watch.Added, watch.Modified:
			w.slices[slice.Name] = *slice
		case watch.Deleted:
			delete(w.slices, slice.Name)
		}
		w.publish()
	}
	if ctx.Err() != nil {
		w.fail("watch", errSilent)
		return ""
	}
	if time.Since(start) < minWatch {
		return ""
	}
	return version
}

func (w *serviceWatch) fail(verb string, err error) {
	w.failure = w.describeError(verb, err)
	w.publish()
}

// publish replaces any answer that has not been received yet, so it never blocks.
func (w *serviceWatch) publish() {
	var a answer
	if w.slices != nil {
		a = w.answerFrom(slices.Collect(maps.Values(w.slices)))
	}
	if w.failure != nil {
		a.err = w.failure
	}
	select {
	case <-w.latest:
	default:
	}
	w.latest <- a
}
