package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warmgate/warmgate/internal/config/setting"
)

// A flag is one row of a command's --help and of docs/commands.md.
type flag struct {
	name        string
	value       setting.Value
	defaultText string // the default that help shows, if the field's initial value is not it
	usage       string
}

// define adds flags to cmd, in the order that --help shows them.
func define(cmd *cobra.Command, flags []flag) {
	cmd.Flags().SortFlags = false
	for _, f := range flags {
		added := f.value.AddFlag(cmd.Flags(), f.name, f.usage)
		added.DefValue = cmp.Or(f.defaultText, added.DefValue)
		completeWords(cmd, f.name, f.value.Choices)
	}
}

func bindJSON(cmd *cobra.Command, on *bool) {
	define(cmd, []flag{{"json", setting.Switch(on), "", "print the result as JSON"}})
}

// completeWords lets the shell complete a flag's words, if it has any.
func completeWords(cmd *cobra.Command, name string, words []string) {
	if words != nil {
		cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
	}
}

// hide leaves shared flags out of the help of a command that has no use for them.
func hide(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		cobra.CheckErr(cmd.Flags().MarkHidden(name))
	}
}

// exclusive refuses more than one of these flags.
func exclusive(cmd *cobra.Command, names ...string) {
	earlier := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		given := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !cmd.Flags().Changed(name) })
		switch {
		case len(given) > 1:
			return usageError(fmt.Errorf("--%s and --%s cannot go together", given[0], given[1]))
		case earlier != nil:
			return earlier(cmd, args)
		}
		return nil
	}
}

// operands checks the arguments against the command's own usage line: NAME is one, and ID... is one or more.
func operands(cmd *cobra.Command, args []string) error {
	_, wanted, _ := strings.Cut(cmd.Use, " ")
	switch {
	case len(args) == 0:
		return fmt.Errorf("%s needs %s", cmd.Name(), wanted)
	case len(args) > 1 && !strings.HasSuffix(wanted, "..."):
		return fmt.Errorf("%s takes one %s, not %d", cmd.Name(), wanted, len(args))
	}
	return noneEmpty(cmd, args)
}

// noneEmpty keeps an unset shell variable from passing for an argument.
func noneEmpty(cmd *cobra.Command, args []string) error {
	_, wanted, _ := strings.Cut(cmd.Use, " ")
	if slices.Contains(args, "") {
		return fmt.Errorf("%s needs %s, but was given an empty argument", cmd.Name(), wanted)
	}
	return nil
}

// flagError reports a bad value in the same form as serve does: "--flag: cause".
func flagError(_ *cobra.Command, err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("--%s: %w", bad.GetFlag().Name, bad.Unwrap())
	}
	return err
}
