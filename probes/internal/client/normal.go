package client

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// controlToken matches the markers of the common chat templates, which a working engine never shows.
var controlToken = regexp.MustCompile(`<[|｜][^|｜<>\s]{1,40}[|｜]>|</?s>|<(?:bos|eos|pad|unk|unused\d+|start_of_turn|end_of_turn)>|\[/?INST\]`)

// Final is the content without any reasoning that the engine left in it. It is empty if that was never closed.
func (a Answer) Final() string {
	text := a.Content
	for _, marks := range [][2]string{{"<think>", "</think>"}, {"[THINK]", "[/THINK]"}} {
		if _, after, closed := strings.CutLast(text, marks[1]); closed {
			text = after
		}
		if strings.Contains(text, marks[0]) {
			return ""
		}
	}
	return strings.TrimSpace(text)
}

// Abnormal says why a is not a normal answer, and is empty if it is one.
func (a Answer) Abnormal() string {
	final := a.Final()
	garbled := func(r rune) bool { return r == unicode.ReplacementChar || unicode.IsControl(r) && !unicode.IsSpace(r) }
	readable := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	switch {
	case a.Fault != "":
		return a.Fault
	case a.Finish != "stop":
		return fmt.Sprintf("its finish reason is %q, not \"stop\"", a.Finish)
	case strings.TrimSpace(a.Content+a.Reasoning) == "":
		return "the answer is empty"
	case final == "":
		return "its reasoning never gave way to an answer: " + Excerpt(a.Reasoning+a.Content)
	case controlToken.MatchString(a.Content):
		return "it shows the control token " + controlToken.FindString(a.Content)
	case strings.ContainsFunc(final, garbled) || !strings.ContainsFunc(final, readable):
		return "it is unreadable: " + Excerpt(final)
	case a.Usage.Prompt <= 0 || a.Usage.Completion <= 0:
		return fmt.Sprintf("its usage is %d prompt and %d output tokens", a.Usage.Prompt, a.Usage.Completion)
	}
	return ""
}
