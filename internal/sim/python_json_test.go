package sim

import "testing"

func TestObjectsAreShownAsPythonDumpsThem(t *testing.T) {
	for source, want := range map[string]string{
		`{"b":1,"a":[true,null,{}],"b":2}`:           ` {"b": 2, "a": [true, null, {}]}`,
		`{"\u00e9":"<\/\n\u001f"}`:                   ` {"é": "</\n\u001f"}`,
		`{"n":[1.50,1e2,1e16,0.00001,-0,0.0,1e999]}`: ` {"n": [1.5, 100.0, 1e+16, 1e-05, 0, 0.0, Infinity]}`,
		`{ }`:   "",
		`[1]`:   "",
		`{"a":`: "",
		``:      "",
	} {
		equal(t, source, spacedObject(source), want)
	}
}
