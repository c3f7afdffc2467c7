package launch

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const maxDetail = 1000

// The statuses with which env, docker and shells say that they could not run a program.
const cannotExecute, notFound = 126, 127

// explain replaces a crash or time-out with the cause that the log or the exit shows, if any.
func (f *Failure) explain(log string, words []string, exit *os.ProcessState) {
	if f.Cause != Crashed && f.Cause != TimedOut {
		return
	}
	lines := errorLines(log, words)
	for _, s := range failurePatterns {
		if line := last(lines, s.pattern); line != "" {
			f.Cause, f.Detail = s.cause, line
			switch s.cause {
			case ContextTooLong:
				f.SuggestedLength = number(lines, suggestedLength)
			case GatedModel, MissingModel:
				f.HTTPStatus = number(lines, hubStatus)
			}
			return
		}
	}
	if f.Cause == Crashed && exit != nil {
		f.Detail += " (" + exit.String() + ")"
		if code := exit.ExitCode(); code == cannotExecute || code == notFound {
			f.Cause = MissingProgram
		}
	}
	if line := last(slices.DeleteFunc(slices.Clone(lines), followOnError.MatchString), errorLine); line != "" {
		f.Detail += ": " + line
	} else if len(lines) > 0 {
		f.Detail += "; its log ends: " + lines[len(lines)-1]
	}
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")

// errorLines returns the log's lines that may describe a failure. Arguments that look like an error are masked first.
func errorLines(log string, words []string) (lines []string) {
	for _, word := range words {
		if _, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(word, "-") {
			word = value
		}
		if slices.ContainsFunc(failurePatterns, func(s failurePattern) bool { return s.pattern.MatchString(word) }) {
			log = strings.ReplaceAll(log, word, "…")
		}
	}
	for line := range strings.FieldsFuncSeq(colour.ReplaceAllString(log, ""), func(r rune) bool { return r == '\n' || r == '\r' }) {
		level := severity.FindStringSubmatch(line)
		if line = strings.TrimSpace(line); line != "" && (level == nil || level[1] != "") && !harmless.MatchString(line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// last returns the last line that matches. A traceback quotes the source first, and gives the message itself after.
func last(lines []string, pattern *regexp.Regexp) string {
	for _, line := range slices.Backward(lines) {
		if pattern.MatchString(line) {
			return line
		}
	}
	return ""
}

// number returns the integer that the pattern captures in its last matching line, or 0.
func number(lines []string, pattern *regexp.Regexp) int {
	match := pattern.FindStringSubmatch(last(lines, pattern))
	if match == nil {
		return 0
	}
	n, err := strconv.Atoi(strings.Join(match[1:], ""))
	if err != nil {
		return 0
	}
	return n
}

// oneLine shortens an engine's message and removes its control characters, so that it is safe to print.
func oneLine(text string) string {
	if len(text) > maxDetail {
		text = text[:maxDetail] + "…"
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(text, ""))
}
