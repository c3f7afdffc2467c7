package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/warmgate/warmgate/bench/internal/report"
)

// prepareOutputs makes the profiles' folder, and finds a path that cannot be written before any time is spent.
func prepareOutputs(opts *options) error {
	if opts.profileDir != "" {
		err := os.MkdirAll(opts.profileDir, 0o750)
		if err == nil {
			err = discard(os.CreateTemp(opts.profileDir, ""))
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
	info, err := os.Stat(path)
	if err != nil {
		err = discard(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600))
		if errors.Is(err, fs.ErrExist) {
			return nil // a link to a file that is yet to be written
		}
		return err
	}
	if info.Mode().Type() == fs.ModeNamedPipe {
		return nil // Closing it would end its reader's input.
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

// discard removes a file that was created only to see that it could be.
func discard(file *os.File, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), os.Remove(file.Name()))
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
		joined.Results = append(joined.Results, saved.Results...)
	}
	return joined, nil
}
