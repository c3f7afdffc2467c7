package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/internal/human"
)

const (
	version        = 1 // the newest that Load reads
	maxDeployments = 10_000
)

// Load reads and checks a plan. An error in it reads "FILE:LINE: cause".
func Load(path string) (*Plan, error) { return loadWith(path, parse) }

func loadWith(path string, parse func(file, dir, text string) (*Plan, error)) (*Plan, error) {
	text, err := human.ReadText(path)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return parse(path, dir, text)
}

func parse(file, dir, text string) (*Plan, error) {
	p := Default(dir)
	return p.read(file, text, p.checkDeployments, p.checkRemoteCode, p.decodeCampaign)
}

func (p *Plan) read(file, text string, checks ...decoder) (*Plan, error) {
	root, err := parseTree(file, text)
	if err != nil {
		return nil, err
	}
	p.File = file
	// The version goes first, since a newer plan has keys that we do not know.
	for _, step := range append([]decoder{checkVersion, p.decodeSections}, checks...) {
		if err := step(root); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Plan) decodeSections(root node) error {
	// As in a Compose file, x- keys are a place for anchors.
	root.entries = slices.DeleteFunc(slices.Clone(root.entries), func(e entry) bool { return strings.HasPrefix(e.key.text, "x-") })
	return fields{
		"version":    scalar(new(int), atLeast(1)),
		"profiles":   list(&p.Profiles, p.readProfile, func(p Profile) string { return p.ID }),
		"engines":    list(&p.Engines, readEngine, func(e Engine) string { return e.Name }),
		"topologies": list(&p.Topologies, parsed(ParseTopology), Topology.Shape),
		"routings":   list(&p.Routings, parsed(oneOf("rr", "exact")), itself),
		"compare":    func(node) error { return nil }, // decodeCampaign reads it
		"gpus":       p.Launch.decodeGPUs,
		"gpu-type":   scalar(&p.Launch.GPUType, func(name string) (string, error) { return GPUType(name), nil }),
		"context":    p.Context.decode,
		"launch": fields{
			"parallel": scalar(&p.Launch.Parallel, atLeast(1)),
			"timeout":  scalar(&p.Launch.Timeout, human.ParseTimeout),
		}.decode,
	}.decode(root)
}

func checkVersion(root node) error {
	n, given := root.get("version")
	if !given {
		return nil
	}
	written, err := parsed(atLeast(1))(n)
	if written > version {
		return n.errorf("%d is newer than this warmgate's %d; upgrade warmgate", written, version)
	}
	return err
}

func (p *Plan) checkDeployments(root node) error {
	profiles, _ := root.get("profiles")
	switch count := len(p.Profiles) * len(p.Engines) * len(p.Topologies); {
	case len(p.Profiles) == 0:
		return root.errorf("the plan has no profiles; add some, as in profiles: [{model: Qwen/Qwen3-0.6B}]")
	case len(p.Engines) == 0:
		return root.errorf("the plan has no engines; add some, as in engines: [vllm]")
	case count > maxDeployments:
		return profiles.errorf("with the engines and topologies, these make %d deployments; the limit is %d", count, maxDeployments)
	}
	// Some file systems ignore case.
	seen := map[string]Deployment{}
	for _, d := range p.Deployments() {
		id := strings.ToLower(d.ID())
		if first, taken := seen[id]; taken {
			at := slices.IndexFunc(p.Profiles, func(profile Profile) bool { return profile.ID == d.Profile.ID })
			return profiles.elements()[at].errorf("%s on %s and %s on %s would both be named %s; change an id or a name",
				first.Profile.ID, first.Engine.Name, d.Profile.ID, d.Engine.Name, d.ID())
		}
		seen[id] = d
	}
	return nil
}
