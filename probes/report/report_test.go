package report

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"html"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/result"
)

type format = func(io.Writer, result.Result) error

func page(w io.Writer, r result.Result) error { return HTML(w, r) }

var formats = map[string]format{"text": Text, "page": page, "junit": JUnit}

func fixtures(t testing.TB) []result.Result {
	results, err := result.ReadAll("../result/testdata/v1")
	kit.Must(t, err)
	return results
}

func fixture[R result.Result](t testing.TB) R {
	var kind R
	r, err := result.Read("../result/testdata/v1/" + result.Name(kind) + ".json")
	kit.Must(t, err)
	return r.(R)
}

func read(t testing.TB, text string) result.Result {
	path := filepath.Join(t.TempDir(), "result.json")
	kit.Must(t, os.WriteFile(path, []byte(text), 0o600))
	r, err := result.Read(path)
	kit.Must(t, err)
	return r
}

func render(t testing.TB, write format, r result.Result) string {
	t.Helper()
	var out strings.Builder
	kit.Must(t, write(&out, r))
	return out.String()
}

// says ignores how the output is wrapped and padded.
func says(t *testing.T, output string, phrases ...string) {
	t.Helper()
	flat := strings.Join(strings.Fields(output), " ")
	for _, phrase := range phrases {
		if !strings.Contains(flat, phrase) {
			t.Errorf("no %q in:\n%.3000s", phrase, output)
		}
	}
}

// fill sets every free text in a result, so that a field added later is covered too.
func fill(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		if v.CanSet() && v.Type() == reflect.TypeFor[string]() {
			v.SetString(v.String() + "_" + text) // A status keeps its class.
		}
	case reflect.Pointer:
		fill(v.Elem(), text)
	case reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, text)
		}
	case reflect.Slice:
		for i := range v.Len() {
			fill(v.Index(i), text)
		}
	case reflect.Map:
		if value := reflect.ValueOf(text); v.Len() > 0 && value.Type().AssignableTo(v.Type().Elem()) {
			v.SetMapIndex(value, value)
		}
	}
}

func FuzzTextStaysText(f *testing.F) {
	f.Add("<script>alert(1)</script><img src=x onerror=y>\"'&]]></title></style>")
	f.Add("\x1b[2J\x1b]0;title\a\u009b\u202e\u2066\x00\r\n\t\xff\ufffe")
	invisible := regexp.MustCompile(`[\x00-\x09\x0b-\x1f\x7f-\x{9f}\p{Cf}]`)
	tags := regexp.MustCompile(`<[^\s>]*|"`)
	f.Fuzz(func(t *testing.T, text string) {
		harmless := fixtures(t)
		for i, r := range fixtures(t) {
			fill(reflect.ValueOf(r), "x"+text)
			fill(reflect.ValueOf(harmless[i]), "x")
			for name, write := range formats {
				output := render(t, write, r)
				kit.Equal(t, name+" holds", invisible.FindString(output), "")
				kit.Equal(t, name+" is UTF-8", strings.ToValidUTF8(output, ""), output)
			}
			markup := func(r result.Result) string { return strings.Join(tags.FindAllString(render(t, page, r), -1), "") }
			kit.Equal(t, "markup", markup(r), markup(harmless[i]))
			parseJUnit(t, r)
			parseCSV(t, r)
		}
	})
}

type junitFile struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Skipped  int `xml:"skipped,attr"`
}

// parseJUnit also checks the suite's counts against its elements.
func parseJUnit(t *testing.T, r result.Result) junitFile {
	t.Helper()
	var file struct {
		Suite junitFile `xml:"testsuite"`
	}
	output := render(t, JUnit, r)
	kit.Must(t, xml.Unmarshal([]byte(output), &file))
	kit.Equal(t, "counts", file.Suite, junitFile{strings.Count(output, "<testcase "), strings.Count(output, "<failure "), strings.Count(output, "<skipped ")})
	return file.Suite
}

func TestPageStandsAlone(t *testing.T) {
	var out strings.Builder
	kit.Must(t, HTML(&out, append(fixtures(t), fixtures(t)...)...))
	output := out.String()

	hash := sha256.Sum256([]byte(regexp.MustCompile(`(?s)<style>(.*)</style>`).FindStringSubmatch(output)[1]))
	says(t, html.UnescapeString(output), "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(hash[:])+"'")
	kit.Equal(t, "outside the policy", regexp.MustCompile(`<script|<link| src=| style=|url\(|@import|ZgotmplZ`).FindString(output), "")
	links := regexp.MustCompile(`href="#?([^"]*)"`).FindAllStringSubmatch(output, -1)
	kit.Equal(t, "has links", len(links) > 0, true)
	for _, link := range links {
		kit.Equal(t, "targets of "+link[1], strings.Count(output, ` id="`+link[1]+`"`), 1)
	}
}

func TestSimulatedIsSaidFirst(t *testing.T) {
	for name, write := range formats {
		for _, r := range []result.Result{
			&result.Readiness{Simulated: true},
			&result.Context{Rows: []result.ContextRow{{Subject: &result.Subject{Simulated: true}}}},
			&result.Load{Steps: []result.Measurement{{Simulated: true}}},
			&result.Campaign{Arms: []result.Arm{{Subject: result.Subject{Simulated: true}}}},
			&result.Qualification{Rows: []result.Cell{{Status: "PASS", Simulated: true}}},
		} {
			output := render(t, write, r)
			says(t, output[:min(len(output), 500)], "SIMULATED")
		}
		kit.Equal(t, name+" labels a real result", strings.Contains(render(t, write, &result.Readiness{}), "SIMULATED"), false)
	}
}

func TestSavedFilesMatchTheirJSON(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	for _, r := range fixtures(t) {
		kit.Must(t, Save(dir, r))
		base := filepath.Join(dir, result.Name(r))
		again, err := result.Read(base + ".json")
		kit.Must(t, err)
		for suffix, write := range map[string]format{".html": page, ".junit.xml": JUnit, ".csv": CSV} {
			saved, err := os.ReadFile(base + suffix)
			kit.Must(t, err)
			kit.Equal(t, suffix, string(saved), render(t, write, again))
		}
	}
}
