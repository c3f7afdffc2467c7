package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Loader builds a Config from the flags that it was bound to, variables and files.
type Loader struct {
	configFile string
	flags      layer
	reachOnly  bool
}

// reachSettings say where engines are and how to talk to them.
var reachSettings = []string{
	"backend", "prefill", "decode", "kubeconfig", "tokenizer",
	"backend-ca", "backend-tls-cert", "backend-tls-key", "backend-key-file", "handoff-key-file",
}

// Bind registers every flag of `warmgate serve`. Parse the flags before calling Load.
func Bind(flags *pflag.FlagSet) *Loader { return bind(flags, false) }

// BindReach is Bind for a probe. It heeds only the settings that reach engines, so that a production
// router's file and variables can be used as they are, and it does not insist on backends.
func BindReach(flags *pflag.FlagSet) *Loader { return bind(flags, true) }

func (l *Loader) ignores(setting string, _ []item) bool {
	return l.reachOnly && !slices.Contains(reachSettings, setting)
}

func bind(flags *pflag.FlagSet, reachOnly bool) *Loader {
	l := &Loader{flags: layer{}, reachOnly: reachOnly}
	flags.SortFlags = false // The table's order keeps related settings together.
	flags.StringVar(&l.configFile, "config", "", "read settings from this YAML `FILE`, whose keys are the names of serve's flags")
	for _, s := range new(draft).settings() {
		if l.ignores(s.name, nil) {
			continue
		}
		usage := s.usage
		if s.kind.choices != nil {
			usage += ": " + strings.Join(s.kind.choices, ", ")
		}
		flag := flags.VarPF(recorder{s, l.flags}, s.name, "", usage)
		if s.kind.label == switchLabel {
			flag.NoOptDefVal = "true"
		}
	}
	return l
}

// Load returns valid settings, or an error that says where the fault was written. A flag beats a
// variable of environ, which beats the file. Every call reads the files again.
func (l *Loader) Load(environ []string) (Config, error) {
	env := newEnvironment(environ)
	variables, err := env.layer()
	if err != nil {
		return Config{}, err
	}
	d := newDraft()
	var file layer
	if path := cmp.Or(l.configFile, env[configVariable]); path != "" {
		if file, err = readYAML(path); err != nil {
			return Config{}, err
		}
		d.Files = append(d.Files, path)
	}
	for _, source := range []layer{file, variables, l.flags} {
		maps.DeleteFunc(source, l.ignores)
		if err := d.apply(source); err != nil {
			return Config{}, err
		}
	}
	if err := d.readSecrets(env, l.flags); err != nil {
		return Config{}, err
	}
	if err := d.listFiles(); err != nil {
		return Config{}, err
	}
	if d.origins["backend"]+d.origins["prefill"]+d.origins["decode"] == "" && !l.reachOnly {
		return Config{}, errors.New("no backends: give --backend URL, or write `backend: []` in the config file to start with none")
	}
	if err := d.validate(); err != nil {
		return Config{}, err
	}
	return d.Config, nil
}

// A recorder keeps a flag's text for Load to judge. If Set refused it, pflag would print it, password and all.
type recorder struct {
	setting setting
	flags   layer
}

func (r recorder) Set(text string) error {
	name := r.setting.name
	r.flags[name] = append(r.flags[name], item{origin("--" + name), text})
	return nil
}

func (r recorder) String() string {
	if items := r.flags[r.setting.name]; len(items) > 0 {
		return items[len(items)-1].text
	}
	return r.setting.preset
}

func (r recorder) Type() string { return r.setting.kind.label }
