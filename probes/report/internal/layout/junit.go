package layout

import (
	"encoding/xml"
	"io"
	"strconv"
	"strings"

	"github.com/warmgate/warmgate/internal/human"
	"github.com/warmgate/warmgate/probes/result"
)

// Test is a JUnit test case. Fail is a failure, and any other outcome but Pass is skipped.
type Test struct {
	Name    string
	Outcome result.Outcome
	Message string
	Details []string
}

type junitSuite struct {
	Name       string          `xml:"name,attr"`
	Tests      int             `xml:"tests,attr"`
	Failures   int             `xml:"failures,attr"`
	Errors     int             `xml:"errors,attr"`
	Skipped    int             `xml:"skipped,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
	Output     string          `xml:"system-out"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit writes a document's tests as one suite.
func JUnit(w io.Writer, d *Document) error {
	suite := junitSuite{
		Name:       "warmgate." + d.Name,
		Tests:      len(d.Tests),
		Properties: []junitProperty{{"simulated", strconv.FormatBool(d.Simulated)}},
		Output:     printableLines(append([]string{d.Summary, d.Source}, d.Warnings...)),
	}
	if d.Simulated {
		// Many viewers show only names, so the label goes there.
		suite.Name = "SIMULATED." + suite.Name
		suite.Output = simulatedNotice + "\n" + suite.Output
	}
	for _, test := range d.Tests {
		c := junitCase{Class: suite.Name, Name: human.Printable(test.Name)}
		message := &junitMessage{human.Printable(test.Message), printableLines(test.Details)}
		switch test.Outcome {
		case result.Pass:
			c.Output = printableLines(append([]string{test.Message}, test.Details...))
		case result.Fail:
			c.Failure = message
			suite.Failures++
		default:
			c.Skipped = message
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, c)
	}
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(data)+"\n")
	return err
}

// printableLines joins texts with line breaks, which are then the only control characters.
func printableLines(texts []string) string {
	safe := make([]string, len(texts))
	for i, text := range texts {
		safe[i] = human.Printable(text)
	}
	return strings.Join(safe, "\n")
}
