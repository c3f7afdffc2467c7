package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/internal/human"
)

const (
	version        = 1 // the newest that Load reads
	maxDeployments = 10_000
)

// Load reads and checks a plan. An error in it reads "FILE:LINE: cause".
func Load(path string) (*Plan, error) { return loadFile(path, planChecks) }

// A check runs once the plan's sections are decoded.
type check func(p *Plan, root setting.Node) error

var planChecks = []check{(*Plan).checkDeployments, (*Plan).checkRemoteCode, (*Plan).decodeCampaign}

func loadFile(path string, checks []check) (*Plan, error) {
	text, err := human.ReadText(path)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return parse(path, dir, text, checks)
}

func parse(file, dir, text string, checks []check) (*Plan, error) {
	root, err := setting.ParseYAML(file, text)
	if err != nil {
		return nil, err
	}
	// The version is checked first, since a newer plan has keys that this build does not know.
	if err := checkVersion(root); err != nil {
		return nil, err
	}
	p := Default(dir)
	p.File = file
	if err := p.decodeSections(root); err != nil {
		return nil, err
	}
	for _, check := range checks {
		if err := check(p, root); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Plan) decodeSections(root setting.Node) error {
	return setting.Keys{
		"version":    setting.Count(new(int)),
		"profiles":   setting.Unique(&p.Profiles, p.readProfile, func(p Profile) string { return p.ID }),
		"engines":    setting.Unique(&p.Engines, readEngine, func(e Engine) string { return e.Name }),
		"topologies": setting.Unique(&p.Topologies, setting.Parsed(ParseTopology), Topology.Shape),
		"routings":   setting.UniqueScalars(&p.Routings, setting.OneOf("rr", "exact")),
		"compare":    setting.DecoderFunc(func(setting.Node) error { return nil }), // decodeCampaign reads it
		"gpus":       setting.DecoderFunc(p.Launch.decodeGPUs),
		"gpu-type":   setting.Scalar(&p.Launch.GPUType, func(name string) (string, error) { return GPUType(name), nil }),
		"context":    p.Context.keys(),
		"launch": setting.Keys{
			"parallel": setting.Count(&p.Launch.Parallel),
			"timeout":  setting.Duration(&p.Launch.Timeout),
		},
	}.Decode(root.WithoutExtensions())
}

func checkVersion(root setting.Node) error {
	n, given := root.Get("version")
	if !given {
		return nil
	}
	var written int
	err := setting.Count(&written).Decode(n)
	if written > version {
		return n.Errorf("%d is newer than this warmgate's %d; upgrade warmgate", written, version)
	}
	return err
}

func (p *Plan) checkDeployments(root setting.Node) error {
	profiles, _ := root.Get("profiles")
	switch count := len(p.Profiles) * len(p.Engines) * len(p.Topologies); {
	case len(p.Profiles) == 0:
		return root.Errorf("the plan has no profiles; add some, as in profiles: [{model: Qwen/Qwen3-0.6B}]")
	case len(p.Engines) == 0:
		return root.Errorf("the plan has no engines; add some, as in engines: [vllm]")
	case count > maxDeployments:
		return profiles.Errorf("with the engines and topologies, these make %d deployments; the limit is %d", count, maxDeployments)
	}
	// Some file systems ignore case.
	seen := map[string]Deployment{}
	for _, d := range p.Deployments() {
		id := strings.ToLower(d.ID())
		if first, taken := seen[id]; taken {
			at := slices.IndexFunc(p.Profiles, func(profile Profile) bool { return profile.ID == d.Profile.ID })
			return profiles.Items()[at].Errorf("%s on %s and %s on %s would both be named %s; change an id or a name",
				first.Profile.ID, first.Engine.Name, d.Profile.ID, d.Engine.Name, d.ID())
		}
		seen[id] = d
	}
	return nil
}
