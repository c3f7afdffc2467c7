package fleet_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/internal/fleet"
	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/metrics"
	"github.com/warmgate/warmgate/routing"
)

// editing is a fleet whose replicas never answer: only who is in it matters.
type editing struct {
	*fleet.Fleet
	t    *testing.T
	root string
}

func newEditing(t *testing.T, root string, listed ...string) editing {
	router := routing.New(routing.Options{Settings: routing.Settings{Resumes: 1}})
	f := editing{fleet.New(router, slog.New(slog.DiscardHandler), metrics.New("", nil), nil), t, root}
	t.Cleanup(f.Close)
	f.Configure(fleet.Settings{ConnectTimeout: time.Second, HealthInterval: time.Hour, HealthTimeout: time.Second, HealthFailures: 1, Clustered: true})
	f.list(listed...)
	return f
}

func (f editing) parse(pathAndOptions string) (config.Backend, string) {
	spec := f.root + "/" + pathAndOptions
	backend, err := config.ParseBackend(spec)
	kit.Must(f.t, err)
	return backend, spec
}

func (f editing) list(names ...string) {
	var backends []config.Backend
	for _, name := range names {
		backend, _ := f.parse(name + ",name=" + name)
		backends = append(backends, backend)
	}
	f.Sync(fleet.FromConfig, backends)
}

func (f editing) hear(other editing) { kit.Must(f.t, f.Merge(other.Edits())) }

// String lists name=path, with a star for a drain.
func (f editing) String() string {
	var all []string
	for _, s := range f.Status() {
		if s.State != fleet.Leaving {
			all = append(all, s.Name+"="+s.URL[strings.LastIndexByte(s.URL, '/')+1:]+map[fleet.State]string{fleet.Draining: "*"}[s.State])
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestEditsConvergeInAnyOrder(t *testing.T) {
	root := kit.UnusedAddr(t)
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			fleets := []editing{newEditing(t, root, "x"), newEditing(t, root, "x"), newEditing(t, root, "x")}
			for range 30 {
				f, name := fleets[random.IntN(3)], string("abc"[random.IntN(3)])
				switch random.IntN(7) { // Refusals, of a name that is taken or unknown, are part of it.
				case 0:
					_ = f.Add(f.parse(fmt.Sprintf("%d,name=%s", random.IntN(3), name)))
				case 1:
					_ = f.Remove(string("abcx"[random.IntN(4)]))
				case 2:
					_ = f.Drain(string("abcx"[random.IntN(4)]), random.IntN(3) > 0)
				case 3:
					kit.Must(t, f.Restore("x"))
				case 4:
					_ = f.Empty(string("abcx"[random.IntN(4)]))
				default:
					f.hear(fleets[random.IntN(3)])
				}
			}
			fleets = append(fleets, newEditing(t, root, "x"))
			for range 3 {
				for i, f := range fleets {
					f.hear(fleets[(i+1)%4])
					f.hear(fleets[(i+3)%4])
				}
			}
			for _, f := range fleets[1:] {
				kit.Equal(t, "replicas", f.String(), fleets[0].String())
				kit.Equal(t, "digest", f.EditsDigest(), fleets[0].EditsDigest())
			}
		})
	}
}

func TestDrainOutlastsAGapInOneRoutersList(t *testing.T) {
	root := kit.UnusedAddr(t)
	early, late := newEditing(t, root, "a", "b"), newEditing(t, root, "a", "b")
	kit.Must(t, early.Drain("a", true))
	early.list("b")
	late.hear(early)
	kit.Equal(t, "while it is still listed there", late.String(), "a=a* b=b")
	early.list("a", "b")
	late.hear(early)
	kit.Equal(t, "once it has come back", early.String()+", "+late.String(), "a=a* b=b, a=a* b=b")
}

func TestRemovalOfAListedReplicaLastsOnEveryRouterUntilItIsRestored(t *testing.T) {
	root := kit.UnusedAddr(t)
	first, second := newEditing(t, root, "a", "b"), newEditing(t, root, "a", "b")
	kit.Must(t, first.Remove("a"))
	restarted := newEditing(t, root, "a", "b")
	second.hear(first)
	restarted.hear(first)
	second.list("b")
	second.list("a", "b")
	kit.Equal(t, "on a peer that has reloaded", second.String(), "b=b")
	kit.Equal(t, "after a restart", restarted.String(), "b=b")

	kit.Must(t, second.Restore("a"))
	first.hear(second)
	kit.Equal(t, "restored", first.String()+", "+second.String(), "a=a b=b, a=a b=b")
}

func TestRemovalOutlastsAGapInALookUpButSparesAnotherEngine(t *testing.T) {
	f := newEditing(t, kit.UnusedAddr(t))
	found := func(spec string) string {
		backend, _ := f.parse(spec)
		f.Sync(fleet.FromKubernetes, []config.Backend{backend})
		return f.String()
	}
	found("1,name=pod")
	kit.Must(t, f.Remove("pod"))
	kit.Equal(t, "a new pod with its name", found("2,name=pod"), "pod=2")
	kit.Equal(t, "a new pod with its address", found("1,name=other"), "other=1")
	kit.Equal(t, "the same pod", found("1,name=pod"), "")
}

func TestReplicaAddedInPlaceOfARemovedOneStaysUntilThatIsRestored(t *testing.T) {
	f := newEditing(t, kit.UnusedAddr(t), "a")
	kit.Must(t, f.Remove("a"))
	kit.Must(t, f.Add(f.parse("spare,name=a")))
	f.list("a")
	kit.Equal(t, "after a reload", f.String(), "a=spare")
	kit.Must(t, f.Restore("a"))
	kit.Equal(t, "restored", f.String(), "a=a")
}

func TestAddingARemovedReplicaAsItIsListedGivesItBackToTheList(t *testing.T) {
	f := newEditing(t, kit.UnusedAddr(t), "a")
	kit.Must(t, f.Remove("a"))
	kit.Must(t, f.Add(f.parse("a,name=a")))
	kit.Equal(t, "added", f.String(), "a=a")
	f.list()
	kit.Equal(t, "no longer listed", f.String(), "")
}

func TestRemovalOfAnAddedReplicaReachesARouterThatListsItButNotALaterList(t *testing.T) {
	root := kit.UnusedAddr(t)
	adding, listing := newEditing(t, root), newEditing(t, root, "a")
	kit.Must(t, adding.Add(adding.parse("a,name=a")))
	kit.Must(t, adding.Remove("a"))
	later := newEditing(t, root, "a")
	listing.hear(adding)
	later.hear(adding)
	kit.Equal(t, "listed before, and listed since", listing.String()+", "+later.String(), ", a=a")
}

func TestEditsThatWereUndoneLongAgoDoNotComeBack(t *testing.T) {
	root := kit.UnusedAddr(t)
	current, stale := newEditing(t, root, "a"), newEditing(t, root, "a")
	daysAgo := func(days int) int64 { return time.Now().AddDate(0, 0, -days).UnixNano() }
	kit.Must(t, stale.Merge([]fleet.Edit{
		{Name: "a", Drain: true, On: true, At: daysAgo(40)}, {Name: "b", On: true, Spec: root + "/b,name=b", At: daysAgo(40)},
	}))
	kit.Must(t, current.Merge([]fleet.Edit{{Name: "a", Drain: true, At: daysAgo(30)}, {Name: "b", At: daysAgo(30)}}))
	kit.Equal(t, "the digest, against a router that has forgotten them", current.EditsDigest(), newEditing(t, root).EditsDigest())
	current.hear(stale)
	stale.hear(current)
	kit.Equal(t, "replicas", current.String()+", "+stale.String(), "a=a, a=a")
}

func TestAddedReplicaThatWasListedLaterDoesNotComeBack(t *testing.T) {
	f := newEditing(t, kit.UnusedAddr(t), "b")
	kit.Must(t, f.Add(f.parse("a,name=added")))
	f.list("a", "b")
	f.list("b")
	kit.Must(t, f.Drain("b", true))
	kit.Equal(t, "replicas", f.String(), "b=b*")
}

func TestEditsAreBounded(t *testing.T) {
	f, now := newEditing(t, kit.UnusedAddr(t), "kept", "removed"), time.Now()
	kit.Must(t, f.Drain("kept", true))
	kit.Must(t, f.Remove("removed"))
	edits := []fleet.Edit{{Name: "unreadable", On: true, Spec: "a b"}}
	if err := f.Merge(edits); err == nil || len(f.Edits()) != 3 {
		t.Errorf("error %v, edits %v", err, f.Edits())
	}
	edits = nil
	for i := range 10_000 {
		edits = append(edits, fleet.Edit{Name: fmt.Sprint(i), Drain: true, On: true, At: now.Add(time.Hour).UnixNano() + int64(i)})
	}
	kit.Must(t, f.Merge(edits))
	kit.Equal(t, "edits", len(f.Edits()), 8192)
	f.list("kept", "removed")
	kit.Equal(t, "replicas", f.String(), "kept=kept*")
}

// A router that cannot move answers knows only drains. It keeps the others' edits as they are, and writes its own.
func TestAMoveIsADrainToARouterThatKnowsNoMoves(t *testing.T) {
	root := kit.UnusedAddr(t)
	author, peer := newEditing(t, root, "a"), newEditing(t, root, "a")
	kit.Must(t, author.Empty("a"))
	var drain fleet.Edit
	for _, e := range author.Edits() {
		kit.Equal(t, "an edit with only a drain's fields", e, fleet.Edit{Name: e.Name, Drain: true, On: true, At: e.At})
		if e.Name == "a" {
			drain = e
		}
	}
	peer.hear(author)
	kit.Equal(t, "on a peer", fmt.Sprint(peer, " ", peer.Status()[0].Moving), "a=a* true")
	for _, on := range []bool{false, true} {
		drain.On = on
		drain.At++
		kit.Must(t, peer.Merge([]fleet.Edit{drain}))
		kit.Equal(t, "moving after that router's edit", peer.Status()[0].Moving, false)
	}
}
