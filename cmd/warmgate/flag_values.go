package main

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/warmgate/warmgate/internal/human"
)

// switchLabel is how pflag knows a flag that takes no value.
const switchLabel = "bool"

// A flagValue reads one sort of value into one field, with the syntax and placeholder that serve has for it.
type flagValue struct {
	label   string // stands for the value in --help
	initial string
	choices []string
	set     func(text string) error
}

func (v flagValue) Set(text string) error { return v.set(text) }
func (v flagValue) String() string        { return v.initial }
func (v flagValue) Type() string          { return v.label }

func scalar[T comparable](field *T, label string, parse func(string) (T, error)) flagValue {
	v := flagValue{label: label, set: func(text string) (err error) {
		*field, err = parse(text)
		return err
	}}
	if *field != *new(T) {
		v.initial = fmt.Sprint(*field)
	}
	return v
}

// list takes commas between values, or the flag several times.
func list[T any](field *[]T, each func(*T) flagValue) flagValue {
	var item T
	v := each(&item)
	setItem := v.set
	v.label += ",..."
	v.set = func(text string) error {
		for part := range strings.SplitSeq(text, ",") {
			if err := setItem(strings.TrimSpace(part)); err != nil {
				return err
			}
			*field = append(*field, item)
		}
		return nil
	}
	return v
}

// text refuses an empty value, so that an unset shell variable cannot pass for a flag left out.
func text(field *string, label string) flagValue {
	return scalar(field, label, func(text string) (string, error) {
		if text == "" {
			return "", errors.New("is empty; give it a value, or leave it out")
		}
		return text, nil
	})
}

func name(field *string) flagValue   { return text(field, "NAME") }
func file(field *string) flagValue   { return text(field, "FILE") }
func folder(field *string) flagValue { return text(field, "DIR") }
func toggle(field *bool) flagValue   { return scalar(field, switchLabel, human.ParseSwitch) }

func address(field *string) flagValue {
	return scalar(field, "HOST:PORT", func(text string) (string, error) {
		if _, _, err := net.SplitHostPort(text); err != nil {
			return "", fmt.Errorf("%s is not an address such as 127.0.0.1:8000", human.Quote(text))
		}
		return text, nil
	})
}

func word(field *string, choices ...string) flagValue {
	v := scalar(field, "WORD", func(text string) (string, error) { return human.Choose("value", text, choices) })
	v.choices = choices
	return v
}

func words(field *[]string, choices ...string) flagValue {
	return list(field, func(item *string) flagValue { return word(item, choices...) })
}

// count is at least 1: the options behind these flags take 0 for not given.
func count(field *int) flagValue { return countFrom(field, 1) }

func countFrom(field *int, least int) flagValue {
	return scalar(field, "N", func(text string) (int, error) { return human.ParseCount(text, least) })
}

func number(field *float64) flagValue { return scalar(field, "NUMBER", human.ParsePositive) }

func duration(field *time.Duration) flagValue {
	v := scalar(field, "DURATION", human.ParseTimeout)
	v.initial = strings.Replace(v.initial, "m0s", "m", 1)
	return v
}
