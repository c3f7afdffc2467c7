package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	kit "github.com/warmgate/warmgate/internal/testkit"
)

const (
	referencePage   = "../../docs/commands.md"
	referenceMarker = "<!-- The rest is written from the code: UPDATE_DOCS=1 go test ./cmd/warmgate -run Reference -->\n"
)

// commands lists cmd and all below it.
func commands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, commands(sub)...)
	}
	return all
}

func shownFlags(cmd *cobra.Command) (shown []*pflag.Flag) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			shown = append(shown, f)
		}
	})
	return shown
}

func placeholder(f *pflag.Flag) string {
	label, _ := pflag.UnquoteUsage(f)
	return label
}

var asCell = strings.NewReplacer("|", `\|`, "*", `\*`, "~", `\~`)

func referenceRow(f *pflag.Flag) string {
	_, usage := pflag.UnquoteUsage(f)
	usage = regexp.MustCompile(`--[a-z-]+|WARMGATE_[A-Z_]+|URL\[\S+\]`).ReplaceAllString(usage, "`$0`")
	return fmt.Sprintf("| `%s` | %s | %s |\n", asCell.Replace(strings.TrimSpace("--"+f.Name+" "+placeholder(f))), asCell.Replace(f.DefValue), asCell.Replace(strings.ToUpper(usage[:1])+usage[1:]))
}

// reference describes each command, and then, once, the flags that several have alike.
func reference() string {
	const head = "\n| Flag | Default | Meaning |\n|---|---|---|\n"
	all, takers := commands(rootCommand())[1:], map[string]int{}
	for _, cmd := range all {
		for _, f := range shownFlags(cmd) {
			takers[referenceRow(f)]++
		}
	}
	var (
		page   strings.Builder
		shared []string
	)
	for _, cmd := range all {
		if cmd.HasSubCommands() && !cmd.HasFlags() {
			continue
		}
		fmt.Fprintf(&page, "\n## `%s %s`\n\n%s.", cmd.Parent().CommandPath(), cmd.Use, cmd.Short)
		if cmd.Name() == "serve" {
			page.WriteString(" [Configuration](configuration.md) has its flags.\n")
			continue
		}
		var own, names []string
		for _, f := range shownFlags(cmd) {
			row := referenceRow(f)
			if takers[row] < 3 {
				own = append(own, row)
				continue
			}
			names = append(names, "`--"+f.Name+"`")
			if !slices.Contains(shared, row) {
				shared = append(shared, row)
			}
		}
		if names != nil {
			page.WriteString(" [Shared flags](#shared-flags): " + strings.Join(names, ", ") + ".")
		}
		page.WriteString("\n")
		if own != nil {
			page.WriteString(head + strings.Join(own, ""))
		}
	}
	return page.String() + "\n## Shared flags\n" + head + strings.Join(shared, "")
}

func TestTheReferenceHasEveryCommandAndFlagAndNoOther(t *testing.T) {
	page, err := os.ReadFile(referencePage)
	kit.Must(t, err)
	intro, have, _ := strings.Cut(string(page), referenceMarker)
	want := reference()
	if os.Getenv("UPDATE_DOCS") != "" {
		kit.Must(t, os.WriteFile(referencePage, []byte(intro+referenceMarker+want), 0o600))
	} else if have != want {
		t.Error("docs/commands.md differs from the code; to rewrite it, run this test with UPDATE_DOCS=1")
	}
}

func TestAFlagHasOnePlaceholderInEveryCommand(t *testing.T) {
	labels := map[string]string{}
	for _, cmd := range commands(rootCommand()) {
		for _, f := range shownFlags(cmd) {
			label := strings.TrimSuffix(placeholder(f), ",...")
			if other, seen := labels[f.Name]; seen && other != label {
				t.Errorf("%s --%s takes %q, and elsewhere %q", cmd.CommandPath(), f.Name, label, other)
			}
			labels[f.Name] = label
			if label != strings.ToUpper(label) || strings.Contains(f.Usage, "(default") {
				t.Errorf("%s --%s %s: %q is not in the form that define gives", cmd.CommandPath(), f.Name, label, f.Usage)
			}
		}
	}
}
