package config

import "testing"

func TestKeys(t *testing.T) {
	// SHA-256 of "abc" starts with ba7816bf.
	want := []APIKey{{"ann", "a:b#c=="}, {"key-ba7816bf", "abc"}}
	file := map[string]string{"keys": "# team\n\n ann: a:b#c== # until May\nabc"}
	equal(t, launch{args: "--backend a:1 --api-keys-file keys", files: file}.load(t).APIKeys, want)
	equal(t, launch{args: "--backend a:1", env: []string{"WARMGATE_API_KEYS=ann:a:b#c==, abc,"}}.load(t).APIKeys, want)
}

func TestAKeyMayBeNamedWithAnEqualsSign(t *testing.T) {
	for entry, want := range map[string]APIKey{
		"team=SECRET": {"team", "SECRET"}, "Team-2 = c2VjcmV0MQ==": {"Team-2", "c2VjcmV0MQ=="}, "SEARCH_TEAM=a=b": {"SEARCH_TEAM", "a=b"},
		"team:a=b": {"team", "a=b"},
	} {
		equal(t, launch{args: "--backend a:1 --api-keys-file keys", files: map[string]string{"keys": entry}}.load(t).APIKeys, []APIKey{want})
		equal(t, launch{args: "--backend a:1", env: []string{"WARMGATE_API_KEYS=" + entry}}.load(t).APIKeys, []APIKey{want})
	}
	for _, bare := range []string{"c2VjcmV0MQ==", "c2VjcmV0MTI=", "abc=", "sk-c2VjcmV0MQ==", "sk-c2VjcmV0MTI=", "x!7$k=p&9"} {
		equal(t, launch{args: "--backend a:1", env: []string{"WARMGATE_API_KEYS=" + bare}}.load(t).APIKeys[0].Secret, bare)
	}
}

var badKeys = map[string]string{
	"search=":                 "keys:1: the secret is empty",
	"aB3xQ9=hunter2":          "keys:1: cannot tell whether = ends a name",
	"team=hunter2:b":          "keys:1: cannot tell whether = ends a name",
	"":                        "keys: holds no keys",
	"# ann:hunter2\n":         "keys: holds no keys",
	"a:hunter2\n\nb:hunter2":  "keys:3: the same secret as at keys:1",
	"hunter2:a\nhunter2:b":    "keys:2: the same name as at keys:1",
	"hunter2:":                "keys:1: the secret is empty",
	":hunter2":                "keys:1: a key's name",
	"ann hunter2":             "keys:1: a secret must be one line of printable ASCII",
	"ann:hunter2é":            "keys:1: a secret must be one line of printable ASCII",
	`ann:"hunter2"`:           "keys:1: remove the quotes",
	"ann:hunter2,bob:hunter3": "keys:1: a key cannot hold a comma",
}

func TestBadKeys(t *testing.T) {
	for text, want := range badKeys {
		launch{args: "--api-keys-file keys", files: map[string]string{"keys": text}}.refused(t, want)
	}
	launch{env: []string{"WARMGATE_API_KEYS=hunter2,hunter2"}}.refused(t, "WARMGATE_API_KEYS entry 2: the same secret")
}

func TestEmptyKeysNeverOpenTheRouter(t *testing.T) {
	launch{args: "--backend a:1", env: []string{"WARMGATE_API_KEYS=,"}}.refused(t, "holds no keys")
	launch{args: "--backend a:1", env: []string{"WARMGATE_API_KEYS= "}}.refused(t, "set but empty")
	launch{args: "--backend a:1", env: []string{"WARMGATE_API_KEYS_FILE="}}.refused(t, "set but empty")
	launch{args: "--backend a:1 --api-keys-file="}.refused(t, "--api-keys-file: is empty")
}

func FuzzKeys(f *testing.F) {
	f.Add("ann:one # note\ntwo", true)
	f.Add("ann:one,two", false)
	for text := range badKeys {
		f.Add(text, true)
	}
	f.Fuzz(func(t *testing.T, text string, isFile bool) {
		keys, err := secret{origin: "keys", text: text, isFile: isFile}.keys()
		if err == nil && len(keys) == 0 {
			t.Fatal("no keys and no error")
		}
		for _, key := range keys {
			if !isToken(key.Name) || !isToken(key.Secret) {
				t.Errorf("%q is unsafe in a header", key)
			}
		}
	})
}
