package config

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestFilesAsEditorsSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) func(string) string {
		return func(text string) string {
			encoded, err := unicode.UTF16(order, bom).NewEncoder().String(text)
			equal(t, err, nil)
			return encoded
		}
	}
	const yaml = "backend:\n  - a:1\nalias:\n  café: m\napi-keys-file: keys\nbackend-key-file: key\n"
	const keys, key = "ann:one\ntwo\n", "three\n"
	want := launch{yaml: yaml, files: map[string]string{"keys": keys, "key": key}}.load(t)
	for name, save := range map[string]func(string) string{
		"BOM":              func(text string) string { return "\ufeff" + text },
		"no last line end": strings.TrimSpace,
		"CRLF":             strings.NewReplacer("\n", "\r\n").Replace,
		"CR":               strings.NewReplacer("\n", "\r").Replace,
		"trailing spaces":  strings.NewReplacer("\n", " \t\n").Replace,
		"no-break spaces":  strings.NewReplacer(" ", "\u00a0").Replace,
		"Latin-1 comment":  strings.NewReplacer("a:1\n", "a:1 # caf\xe9\n").Replace,
		"UTF-16LE":         utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":         utf16(unicode.BigEndian, unicode.UseBOM),
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, launch{yaml: save(yaml), files: map[string]string{"keys": save(keys), "key": save(key)}}.load(t), want)
		})
	}
}

func TestFilesThatAreNotSettings(t *testing.T) {
	launch{yaml: strings.Repeat("#", 4<<20+1)}.refused(t, "c.yaml is larger than 4 MiB")
	launch{yaml: "\x7fELF\x02\x01\x00\x00"}.refused(t, "c.yaml is not a text file")
	for _, yaml := range []string{"a\x00:\x00", "\x00a\x00:"} {
		launch{yaml: yaml}.refused(t, "UTF-16 without a byte order mark; save it as UTF-8")
	}
}
