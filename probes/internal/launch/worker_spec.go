package launch

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/internal/config"
	"github.com/warmgate/warmgate/probes/internal/plan"
)

const loopback = "127.0.0.1"

// A workerSpec is what differs between a deployment's workers. It holds placeholders until fill is called.
type workerSpec struct {
	name    string
	role    config.Role
	unique  string // among all launches
	scratch string // a private folder that lasts as long as the launch
	gpus    []string

	port, eventsPort, replayPort, sidePort string
}

const portsPerWorker = 4

func workerSpecs(t plan.Topology) (all []workerSpec) {
	add := func(name string, role config.Role) {
		all = append(all, workerSpec{
			name: name, role: role, unique: "{name}", scratch: "TMPDIR", gpus: []string{"{gpus}"},
			port: "{port}", eventsPort: "{events-port}", replayPort: "{replay-port}", sidePort: "{side-port}",
		})
	}
	for i := range t.Converged {
		add(letters(i), "")
	}
	for i := range t.Prefills {
		add("prefill-"+strconv.Itoa(i+1), config.Prefill)
	}
	for i := range t.Decoders {
		add("decode-"+strconv.Itoa(i+1), config.Decode)
	}
	return all
}

// letters counts as a spreadsheet's columns do: a to z, then aa.
func letters(i int) string {
	last := string(rune('a' + i%26))
	if i < 26 {
		return last
	}
	return letters(i/26-1) + last
}

// fill replaces the placeholders with what was reserved for the worker at that index.
func (s *workerSpec) fill(r record, index int) {
	w := r.Workers[index]
	s.unique = r.unique(w)
	s.scratch = r.scratch()
	s.gpus = w.GPUs
	for i, port := range []*string{&s.port, &s.eventsPort, &s.replayPort, &s.sidePort} {
		*port = strconv.Itoa(w.Ports[i])
	}
}

func (s workerSpec) address() string { return net.JoinHostPort(loopback, s.port) }

// backend describes the worker to the router. It names only the ports that the plan uses itself: with a built-in start
// line the engine announces its ports, which stays right even when the plan overrides them.
func (s workerSpec) backend(e plan.Engine) config.Backend {
	args, env := s.additions(e)
	uses := func(placeholder string) bool {
		return slices.ContainsFunc(slices.Concat(e.Program, e.Command, args, env), func(word string) bool {
			return strings.Contains(word, placeholder)
		})
	}
	b := config.Backend{Name: s.name, Scheme: "http", Host: s.address(), Engine: e.Kind, Weight: 1, Role: s.role}
	if uses("{events-port}") {
		b.Events = net.JoinHostPort(loopback, s.eventsPort)
		if uses("{replay-port}") {
			b.Replay = net.JoinHostPort(loopback, s.replayPort)
		}
	}
	if uses("{side-port}") && s.role == config.Prefill {
		b.BootstrapPort, _ = strconv.Atoi(s.sidePort) // fill wrote a number there.
	}
	return b
}
