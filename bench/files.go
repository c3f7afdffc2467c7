package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/warmgate/warmgate/bench/internal/report"
)

// prepareOutputs makes the profiles' folder, and finds a path that cannot be written before any time is spent.
func prepareOutputs(opts *options) error {
	if opts.profileDir != "" {
		err := os.MkdirAll(opts.profileDir, 0o750)
		if err == nil {
			err = mayWrite(opts.profileDir)
		}
		if err != nil {
			return fmt.Errorf("-profile: %w", err)
		}
	}
	if err := checkWritable(opts.jsonFile); err != nil {
		return fmt.Errorf("-json: %w", err)
	}
	if err := checkWritable(opts.chartFile); err != nil {
		return fmt.Errorf("-chart: %w", err)
	}
	return nil
}

// checkWritable fails if a file cannot be written at path. It creates and changes nothing, and accepts an empty path.
func checkWritable(path string) error {
	if path == "" {
		return nil
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return mayWrite(filepath.Dir(path))
	case err == nil && info.IsDir():
		return fmt.Errorf("%s: is a directory", path)
	}
	return mayWrite(path)
}

func mayWrite(path string) error {
	if err := unix.Access(path, unix.W_OK); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// save writes the files that were asked for.
func save(outcome *report.Report, opts *options) error {
	var jsonErr, chartErr error
	if opts.jsonFile != "" {
		var encoded []byte
		if encoded, jsonErr = json.MarshalIndent(outcome, "", "  "); jsonErr == nil {
			jsonErr = os.WriteFile(opts.jsonFile, append(encoded, '\n'), 0o600)
		}
	}
	if opts.chartFile != "" {
		chartErr = os.WriteFile(opts.chartFile, []byte(outcome.Chart()), 0o644)
	}
	return errors.Join(jsonErr, chartErr)
}

// readSaved joins the results of earlier runs, under the first one's heading.
func readSaved(paths []string) (joined *report.Report, _ error) {
	for _, path := range paths {
		encoded, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		saved := new(report.Report)
		if err := json.Unmarshal(encoded, saved); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		unsampled := func(r report.Result) bool {
			return slices.ContainsFunc(r.Rows, func(row report.Row) bool { return len(row.Samples) == 0 })
		}
		if len(saved.Results) == 0 || saved.Versions == nil || slices.ContainsFunc(saved.Results, unsampled) {
			return nil, fmt.Errorf("%s: want a file that -json wrote", path)
		}
		if joined == nil {
			joined = saved
			continue
		}
		maps.Copy(joined.Versions, saved.Versions)
		joined.Trace = cmp.Or(joined.Trace, saved.Trace)
		joined.Sessions = cmp.Or(joined.Sessions, saved.Sessions)
		joined.Results = append(joined.Results, saved.Results...)
	}
	return joined, nil
}
