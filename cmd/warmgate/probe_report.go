package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/warmgate/warmgate/internal/config/setting"
	"github.com/warmgate/warmgate/probes/report"
	"github.com/warmgate/warmgate/probes/result"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report FILE|DIR",
		Short: "Show a result file, or all that an output folder holds",
		Args:  operands,
	}
	var asJSON bool
	bindJSON(cmd, &asJSON)
	var html, junit, csv string
	define(cmd, []flag{
		{"html", setting.File(&html), "", "also write one self-contained page"},
		{"junit", setting.File(&junit), "", "also write JUnit XML"},
		{"csv", setting.File(&csv), "", "also write CSV"},
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		results, err := result.ReadAll(args[0])
		if err != nil {
			return usageError(err)
		}
		if (junit != "" || csv != "") && len(results) > 1 {
			return usageError(fmt.Errorf("--junit and --csv take one result, and %s holds %d: name its file", args[0], len(results)))
		}
		err = errors.Join(
			render("--html", html, func(w io.Writer) error { return report.HTML(w, results...) }),
			render("--junit", junit, func(w io.Writer) error { return report.JUnit(w, results[0]) }),
			render("--csv", csv, func(w io.Writer) error { return report.CSV(w, results[0]) }),
		)
		for i := 0; i < len(results) && err == nil; i++ {
			if i > 0 && !asJSON {
				fmt.Fprintln(cmd.OutOrStdout())
			}
			err = printResult(cmd, results[i], asJSON)
		}
		return err
	}
	return cmd
}

// render writes to path, if one is given, unless that would destroy a result.
func render(option, path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if _, err := result.Read(path); err == nil {
			return usageError(fmt.Errorf("%s: %s is a result, which would be lost", option, path))
		}
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	if err := os.WriteFile(path, content.Bytes(), 0o666); err != nil {
		return usageError(fmt.Errorf("%s: %w", option, err))
	}
	return nil
}
