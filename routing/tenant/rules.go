// Package tenant says what each of a fleet's tenants may do.
package tenant

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxName is the longest name of a tenant, in bytes. It has room for any e-mail address.
const MaxName = 256

// ValidName reports whether name is printable UTF-8 of up to MaxName bytes. It has no comma, since proxies join
// a repeated header's values with one.
func ValidName(name string) bool {
	refused := func(r rune) bool { return r == ',' || r == utf8.RuneError || !unicode.IsPrint(r) }
	reserved := name == "(other)" || name == "(none)" // Metrics use these for many tenants, and for none.
	return name != "" && !reserved && len(name) <= MaxName && !strings.ContainsFunc(name, refused)
}

// Priority orders the tenants whose requests wait. A higher one goes first.
type Priority int8

// The priorities.
const (
	Low Priority = iota - 1
	Normal
	High
)

// String returns the priority as settings spell it.
func (p Priority) String() string { return [...]string{"low", "normal", "high"}[p-Low] }

// Rules are one tenant's settings. The zero value has normal priority, a weight of 1, no limit and a cache of its own.
type Rules struct {
	Priority Priority
	// Weight is its share of the engines' work, beside the other tenants of its priority.
	Weight float64

	// RPM and TPM limit its requests and tokens in a minute, and MaxInFlight its open requests.
	RPM, TPM, MaxInFlight int
	// Models, unless it is empty, lists the only models that it may use.
	Models []string

	// Cache names a group of tenants that share their cached prompts.
	Cache string
}

// Default is the name whose rules apply to each tenant that has none of its own.
const Default = "*"

// Roster has the rules of every tenant. It must not be changed once a router has it.
type Roster struct {
	// Several says that requests can come from more than one tenant. Otherwise none is kept apart or made to take turns.
	Several bool
	// Rules is by the tenant's name, or [Default].
	Rules map[string]Rules

	oneGroup bool // every tenant has the same Cache; see Prepare
}

// For returns the rules of the tenant with that name.
func (r *Roster) For(name string) Rules {
	rules, listed := r.Rules[name]
	if !listed {
		rules = r.Rules[Default]
	}
	if rules.Weight <= 0 {
		rules.Weight = 1
	}
	return rules
}
