package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/internal/human"
)

var (
	backendOptions = []string{"name", "engine", "weight", "events", "replay", "bootstrap-port"}
	engines        = []string{"vllm", "sglang", "trtllm", "llamacpp", "generic"}

	errURLExtras  = errors.New("a backend URL cannot hold a user, password, query or fragment; put the engines' key in WARMGATE_BACKEND_KEY")
	errLookupHere = errors.New("this takes one replica's URL; a look-up goes in --backend, --prefill or --decode, or in the config file")
)

// ParseBackend reads URL[,KEY=VALUE...], for a converged replica.
func ParseBackend(spec string) (Backend, error) { return ParseReplica("", spec) }

// ParseReplica is ParseBackend for any role.
func ParseReplica(role Role, spec string) (Backend, error) {
	if isLookup(spec) {
		return Backend{}, errLookupHere
	}
	b, err := parseSpec(role, spec)
	if err != nil && strings.Contains(spec, "@") {
		return Backend{}, errURLExtras // A comma may have cut a password in two, and err may quote a half.
	}
	return b, err
}

func parseSpec(role Role, spec string) (Backend, error) {
	parts := strings.Split(spec, ",")
	b := Backend{Weight: 1, Role: role}
	if err := b.setURL(strings.TrimSpace(parts[0])); err != nil {
		return Backend{}, err
	}
	if err := b.setOptions(parts[1:]); err != nil {
		return Backend{}, err
	}
	b.fillDefaults()
	return b, nil
}

func (b *Backend) setOptions(options []string) error {
	if err := readOptions("backend", options, backendOptions, b.setOption); err != nil {
		return err
	}
	if b.Replay != "" && b.Events == EventsOff {
		return errors.New("replay cannot go with events=off")
	}
	if b.BootstrapPort != 0 && b.Role != Prefill {
		return errors.New("only a prefill has a bootstrap-port")
	}
	return nil
}

// fillDefaults derives the name, and any missing host of the event addresses, from Host.
func (b *Backend) fillDefaults() {
	// An address copied from the engine's own settings names no host.
	host, _, _ := net.SplitHostPort(b.Host)
	for _, endpoint := range []*string{&b.Events, &b.Replay} {
		if port, hostless := strings.CutPrefix(*endpoint, ":"); hostless {
			*endpoint = net.JoinHostPort(host, port)
		}
	}
	b.Name = cmp.Or(b.Name, b.Host+b.Prefix)
}

func (b *Backend) setOption(key, value string) (err error) {
	switch key {
	case "url":
		if isLookup(value) {
			return new(Lookup).setURL(value)
		}
		return b.setURL(value)
	case "name":
		b.Name = value
		if !isToken(value) {
			return fmt.Errorf("name %s must be printable ASCII with no spaces", human.Quote(value))
		}
	case "engine":
		b.Engine, err = human.Choose("engine", value, engines)
	case "events":
		b.Events = EventsOff
		if !strings.EqualFold(value, EventsOff) {
			b.Events, err = parseEndpoint(key, value)
		}
	case "bootstrap-port":
		port, err := strconv.ParseUint(value, 10, 16)
		b.BootstrapPort = int(port)
		if err != nil || port == 0 {
			return fmt.Errorf("bootstrap-port %s is not between 1 and 65535", human.Quote(value))
		}
	case "replay":
		b.Replay, err = parseEndpoint(key, value)
	case "weight":
		b.Weight, err = parseWeight(value)
	}
	return err
}

// parseEndpoint reads a ZeroMQ address. It leaves out a wildcard host.
func parseEndpoint(key, text string) (string, error) {
	host, port, err := net.SplitHostPort(strings.TrimPrefix(strings.ToLower(text), "tcp://"))
	if host == "*" || host == "0.0.0.0" || host == "::" {
		host = ""
	}
	n, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || n == 0 || host != "" && !isHost(host) {
		return "", fmt.Errorf("%s %s is not an address such as tcp://gpu1:5557", key, human.Quote(text))
	}
	return net.JoinHostPort(host, port), nil
}

func (b *Backend) setURL(text string) error {
	if strings.ContainsAny(text, "@?#") {
		return errURLExtras
	}
	full := text
	if !strings.Contains(text, "://") {
		full = "http://" + text
	}
	u, err := url.Parse(full)
	if err != nil || !isToken(text) || !isHost(u.Hostname()) || strings.HasSuffix(u.Host, ":") {
		return fmt.Errorf("%s is not a URL such as http://gpu1:8000 or http://[fd00::1]:8000", human.Quote(text))
	}
	defaultPort, ok := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if !ok {
		return human.Unknown("scheme", u.Scheme, []string{"http", "https"})
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 {
		return fmt.Errorf("the port of %s is not between 1 and 65535", human.Quote(text))
	}
	b.Scheme = u.Scheme
	b.Host = net.JoinHostPort(strings.ToLower(u.Hostname()), strconv.FormatUint(port, 10))
	b.Prefix, err = prefixOf(u.EscapedPath())
	return err
}

// prefixOf drops the /v1 that ends the base URLs of OpenAI clients; every route already starts with it.
func prefixOf(escapedPath string) (string, error) {
	prefix := strings.TrimRight(escapedPath, "/")
	if prefix != "" && path.Clean(prefix) != prefix {
		return "", fmt.Errorf("the path %s has an empty or dot segment", human.Quote(escapedPath))
	}
	for _, route := range []string{"/v1/chat/completions", "/v1/completions", "/v1/embeddings", "/v1/responses", "/v1/messages", "/v1/models"} {
		if strings.HasSuffix(prefix, route) {
			return "", fmt.Errorf("a backend URL is the engine's root; leave out %s", route)
		}
	}
	for strings.HasSuffix(prefix, "/v1") {
		prefix = strings.TrimSuffix(prefix, "/v1")
	}
	return prefix, nil
}
