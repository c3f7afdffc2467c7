package config

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/warmgate/warmgate/internal/human"
	"github.com/warmgate/warmgate/proxy/http1"
)

// A kind reads one sort of value into one field.
type kind struct {
	label   string                  // stands for the value in --help
	set     func(text string) error // a list's set appends
	get     func() any              // scalars, and lists of files
	choices []string
	role    fileRole

	// Lists only.
	clear   func()
	fromMap func([]pair) ([]item, error) // turns a YAML map into items that set accepts
}

// fileRole says what the router does with the file that a setting names.
type fileRole int

const (
	notAFile fileRole = iota
	input
	output
	folderOrName // a path only if it starts with a dot
)

// switchLabel is how pflag knows a flag that takes no value.
const switchLabel = "bool"

func (k kind) isList() bool { return k.clear != nil }

func scalar[T comparable](field *T, label string, parse func(string) (T, error)) kind {
	return kind{
		label: label,
		get:   func() any { return *field },
		set: func(text string) (err error) {
			*field, err = parse(text)
			return err
		},
	}
}

func address(field *string) kind { return scalar(field, "HOST:PORT", parseAddress) }

func toggle(field *bool) kind { return scalar(field, switchLabel, human.ParseSwitch) }

func share(field *float64) kind { return scalar(field, "SHARE", human.ParseShare) }

func delay(field *time.Duration) kind { return scalar(field, "DURATION", human.ParseDuration) }

func timeout(field *time.Duration) kind { return scalar(field, "DURATION", human.ParseTimeout) }

func count(field *int, least int) kind {
	return scalar(field, "N", func(text string) (int, error) { return human.ParseCount(text, least) })
}

func size(field *int64, least int64) kind {
	return scalar(field, "SIZE", func(text string) (int64, error) { return human.ParseSize(text, least) })
}

func word(field *string, choices ...string) kind {
	k := scalar(field, "WORD", func(text string) (string, error) { return human.Choose("value", text, choices) })
	k.choices = choices
	return k
}

func level(field *slog.Level) kind {
	choices := []string{"debug", "info", "warn", "error"}
	k := scalar(field, "WORD", func(text string) (l slog.Level, err error) {
		name, err := human.Choose("value", text, choices)
		if err != nil {
			return l, err
		}
		err = l.UnmarshalText([]byte(name))
		return l, err
	})
	k.choices = choices
	return k
}

func inputFile(field *string) kind {
	k := scalar(field, "FILE", func(path string) (string, error) { return path, nil })
	k.role = input
	return k
}

func outputFile(field *string) kind {
	k := inputFile(field)
	k.role = output
	return k
}

// secretFile refuses an empty path, so that an unset shell variable cannot turn a check off.
func secretFile(field *string) kind {
	k := scalar(field, "FILE", func(path string) (string, error) {
		if path == "" {
			return "", errors.New("is empty; name a file, or leave the setting out")
		}
		return path, nil
	})
	k.role = input
	return k
}

func headerName(field *string) kind {
	return scalar(field, "HEADER", func(name string) (string, error) {
		if name != "" && !http1.IsToken([]byte(name)) {
			return "", fmt.Errorf("%s is not a header's name, such as X-Session-Id", human.Quote(name))
		}
		return name, nil
	})
}
