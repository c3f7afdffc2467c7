package config

import (
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/internal/human"
	"github.com/warmgate/warmgate/proxy/http1"
	"github.com/warmgate/warmgate/proxy/media"
)

// Address is a HOST:PORT to listen on.
func Address(field *string) setting.Value {
	return setting.Scalar(field, parseAddress).WithLabel("HOST:PORT")
}

func level(field *slog.Level) setting.Value {
	var name string
	v := setting.Word(&name, "debug", "info", "warn", "error")
	storeName := v.Store
	v.Get = func() any { return *field }
	v.Store = func(text string) error {
		if err := storeName(text); err != nil {
			return err
		}
		return field.UnmarshalText([]byte(name))
	}
	return v
}

// inputFile accepts an empty path, with which a flag turns off what the YAML file turned on.
func inputFile(field *string) setting.Value {
	anyPath := func(path string) (string, error) { return path, nil }
	return setting.Scalar(field, anyPath).WithLabel("FILE").WithPath(setting.InputPath)
}

func outputFile(field *string) setting.Value { return inputFile(field).WithPath(setting.OutputPath) }

// secretFile refuses an empty path, so that an unset shell variable cannot turn a check off.
func secretFile(field *string) setting.Value { return setting.File(field).WithPath(setting.InputPath) }

func headerName(field *string) setting.Value {
	return setting.Scalar(field, func(name string) (string, error) {
		if name != "" && !http1.IsToken([]byte(name)) {
			return "", fmt.Errorf("%s is not a header's name, such as X-Session-Id", human.Quote(name))
		}
		return name, nil
	}).WithLabel("HEADER")
}

// tenantHeader refuses the headers that hold keys, since tenants' names are shown in logs and metrics.
func tenantHeader(field *string) setting.Value {
	v := headerName(field)
	storeName := v.Store
	v.Store = func(name string) error {
		if slices.Contains([]string{"authorization", "proxy-authorization", "x-api-key", "api-key", "cookie"}, strings.ToLower(name)) {
			return fmt.Errorf("%s holds a secret, and tenants' names are shown in logs; a key's name is its tenant with no setting", name)
		}
		return storeName(name)
	}
	return v
}

func mediaHost(field *media.Exception) setting.Value {
	return setting.Scalar(field, media.ParseException).WithLabel("HOST")
}

func webOrigin(field *string) setting.Value {
	return setting.Scalar(field, parseWebOrigin).WithLabel("ORIGIN")
}

// parseWebOrigin returns an origin as browsers send it: in lower case, with no slash and no default port.
func parseWebOrigin(text string) (string, error) {
	if text == "*" {
		return text, nil
	}
	origin := strings.ToLower(strings.TrimSuffix(text, "/"))
	u, err := url.Parse(origin)
	if err != nil || origin != u.Scheme+"://"+u.Host || !isHost(u.Hostname()) {
		return "", fmt.Errorf("%s is not an origin such as https://chat.example.com or http://localhost:3000, with no path, nor * alone", human.Quote(text))
	}
	if u.Scheme == "http" && u.Port() == "80" || u.Scheme == "https" && u.Port() == "443" {
		return strings.TrimSuffix(origin, ":"+u.Port()), nil
	}
	return origin, nil
}

func parseAddress(text string) (string, error) {
	if isPort(text) {
		return "", fmt.Errorf("%[1]s has no host; write 127.0.0.1:%[1]s for this machine only, or :%[1]s for every interface", text)
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil || !isPort(port) || (host != "" && !isHost(host)) {
		return "", fmt.Errorf("%s is not a HOST:PORT such as 127.0.0.1:8080, :8080 or [::1]:8080", human.Quote(text))
	}
	return strings.ToLower(text), nil
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// isHost reports whether text is an IP address with no zone, or could be a DNS name.
func isHost(text string) bool {
	if ip, err := netip.ParseAddr(text); err == nil {
		return ip.Zone() == ""
	}
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-._", r)
	})
}

// isToken reports whether text is printable ASCII with no spaces, and so is safe in a header or a log.
func isToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}
