package discovery

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// maxRetryDelay, plus jitter, bounds how long a router takes to notice that the API server is back. A Reflector's
// default is a minute.
const maxRetryDelay = 3 * time.Second

func (s service) follow(ctx context.Context, report func(answer)) {
	defer s.closeIdleConnections()
	routeGlobalClientLog(s.log)
	ctx = withClientLog(ctx, s.log)
	w := &serviceWatch{service: s, changed: make(chan struct{}, 1)}
	calls := plainListWatch{&cache.ListWatch{ListWithContextFunc: w.relist, WatchFuncWithContext: w.startWatch}}
	reflector := cache.NewReflectorWithOptions(calls, &discoveryv1.EndpointSlice{}, w, cache.ReflectorOptions{
		Name: s.lookup.String(), Logger: new(klog.FromContext(ctx)),
		Backoff: &wait.Backoff{Duration: s.retry, Factor: 2, Jitter: 0.5, Cap: maxRetryDelay, Steps: math.MaxInt32},
	})
	var reflecting sync.WaitGroup
	defer reflecting.Wait()
	reflecting.Go(func() { reflector.RunWithContext(ctx) })

	missing := removalDelay{delay: s.removal}
	var expiry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.changed:
		case <-expiry:
		}
		a := w.answer()
		expiry = nil
		if a.listed {
			var delayed bool
			if a.endpoints, delayed = missing.add(a.endpoints, time.Now()); delayed {
				expiry = time.After(s.removal / 4)
			}
		}
		a.endpoints = distinct(a.endpoints)
		report(a)
	}
}

// plainListWatch makes a Reflector list and then watch, which every API server supports, rather than use a
// streaming list.
type plainListWatch struct{ *cache.ListWatch }

func (plainListWatch) IsWatchListSemanticsUnSupported() bool { return true }

// serviceWatch is both a Reflector's ListerWatcher and its store. That lets it see the failures that a Reflector
// does not report.
type serviceWatch struct {
	service
	changed chan struct{}
	silent  atomic.Bool // the last watch did not end on time

	mu     sync.Mutex
	slices map[string]discoveryv1.EndpointSlice // by name; nil until the first list
	// failure is cleared by a successful watch, not by a list. Otherwise a role with only the verb list would make
	// the look-up flap.
	failure error
}

func (w *serviceWatch) answer() (a answer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.slices != nil {
		a = w.answerFrom(slices.Collect(maps.Values(w.slices)))
	}
	if w.failure != nil {
		a.err = w.failure
	}
	return a
}

func (w *serviceWatch) change(edit func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit()
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// fail returns an error that makes the Reflector list again, rather than resume its watch: a server
// that comes back from a backup may never reach the version that a watch would resume from.
func (w *serviceWatch) fail(verb string, err error) error {
	err = w.describeError(verb, err)
	w.change(func() { w.failure = err })
	return err
}

func (w *serviceWatch) relist(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	w.silent.Store(false)
	list, err := w.list(ctx)
	if err != nil {
		return nil, w.fail("list", err)
	}
	return list, nil
}

// startWatch asks for a short watch. If the server does not end it in time, the connection is taken to be dead.
func (w *serviceWatch) startWatch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if w.silent.Swap(false) {
		return nil, w.fail("watch", errSilent)
	}
	options.Watch = true
	options.TimeoutSeconds = new(int64(w.watch.Seconds()))
	ctx, cancel := context.WithCancel(ctx)
	overdue := time.AfterFunc(w.watch+w.timeout, func() {
		w.silent.Store(true)
		_ = w.fail("watch", errSilent) // The Reflector gets the error when it next asks for a watch.
		cancel()
	})
	end := func() {
		overdue.Stop()
		cancel()
	}

	events, err := w.request(options).Watch(ctx)
	if _, open := events.(*watch.StreamWatcher); err == nil && !open {
		err = errSilent // client-go makes an empty watch of a connection that timed out or was closed.
	}
	if err == nil {
		w.change(func() { w.failure = nil })
		return timedWatch{events, end}, nil
	}
	end()
	if w.silent.Swap(false) {
		err = errSilent
	}
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return nil, err // Routine: the Reflector lists again.
	}
	return nil, w.fail("watch", err)
}

type timedWatch struct {
	watch.Interface
	end func()
}

func (t timedWatch) Stop() {
	t.Interface.Stop()
	t.end()
}

func (w *serviceWatch) Add(object any) error { return w.Update(object) }

func (w *serviceWatch) Update(object any) error {
	slice := object.(*discoveryv1.EndpointSlice)
	w.change(func() { w.slices[slice.Name] = *slice })
	return nil
}

func (w *serviceWatch) Delete(object any) error {
	w.change(func() { delete(w.slices, object.(*discoveryv1.EndpointSlice).Name) })
	return nil
}

func (w *serviceWatch) Replace(objects []any, _ string) error {
	w.change(func() {
		w.slices = map[string]discoveryv1.EndpointSlice{}
		for _, object := range objects {
			slice := object.(*discoveryv1.EndpointSlice)
			w.slices[slice.Name] = *slice
		}
	})
	return nil
}

func (*serviceWatch) Resync() error { return nil }
