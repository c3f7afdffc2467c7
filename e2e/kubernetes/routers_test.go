//go:build e2e && linux

package kubernetes

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

func (e endpoint) admin(token string) api { return podAPI(e.ip, "8081", token) }

func (e endpoint) status(t *testing.T) gjson.Result {
	t.Helper()
	var text string
	await(t, func() error { return e.admin("").get("/api/v1/status", &text) })
	return gjson.Parse(text)
}

// podOf takes a replica's name, which has its namespace if that is not the first look-up's.
func podOf(replica string) string { return strings.TrimSuffix(replica, "."+engineNamespace) }

func (e endpoint) readyReplicas(t *testing.T) (names []string) {
	t.Helper()
	for _, name := range e.status(t).Get(`replicas.#(state=="ready")#.name`).Array() {
		names = append(names, podOf(name.String()))
	}
	slices.Sort(names)
	return names
}

// awaitLookups waits until warmgate_discovery_up has this value for all three Services.
func (e endpoint) awaitLookups(t *testing.T, up string) {
	t.Helper()
	series := regexp.MustCompile(`(?m)^warmgate_discovery_up\{.*\} ` + up + `$`)
	await(t, func() error {
		var metrics string
		kit.Must(t, e.admin("").get("/metrics", &metrics))
		if found := series.FindAllString(metrics, -1); len(found) != 3 {
			return fmt.Errorf("%s: want 3 look-ups at %s, have %v", e.pod, up, found)
		}
		return nil
	})
}

// routers returns the pods behind the headless Service, once there are no more and no fewer than were asked for.
func (r *release) routers(t *testing.T) (routers []endpoint) {
	t.Helper()
	await(t, func() (err error) {
		if routers, err = r.endpoints(routerNamespace, releaseName+"-peers"); len(routers) != routerCount {
			return fmt.Errorf("want %d routers, have %v (%w)", routerCount, routers, err)
		}
		return nil
	})
	return routers
}

func (r *release) awaitEach(t *testing.T, check func(router endpoint) error) {
	t.Helper()
	for _, router := range r.routers(t) {
		await(t, func() error { return check(router) })
	}
}

func (r *release) awaitCluster(t *testing.T) {
	t.Helper()
	r.awaitEach(t, func(router endpoint) error {
		if members := router.status(t).Get("cluster.members"); len(members.Get(`#(state=="alive")#`).Array()) != routerCount {
			return fmt.Errorf("%s has the members %s", router.pod, members.Raw)
		}
		return nil
	})
}

// awaitReplicas waits until just these, which are sorted, are ready in every router.
func (r *release) awaitReplicas(t *testing.T, want ...string) {
	t.Helper()
	r.awaitEach(t, func(router endpoint) error {
		if have := router.readyReplicas(t); !slices.Equal(have, want) {
			return fmt.Errorf("%s: want %v ready, have %v", router.pod, want, have)
		}
		return nil
	})
}

// awaitServing also checks that each of them, and no other, then gets requests.
func (r *release) awaitServing(t *testing.T, want ...string) {
	t.Helper()
	r.awaitReplicas(t, want...)
	kit.Equal(t, "serving", fmt.Sprint(r.load.servedBy(t)), fmt.Sprint(want))
}
