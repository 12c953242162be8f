package termtext

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestEachFormKeepsOnlyWhatItShould(t *testing.T) {
	const text = "é\t\x1b[31mred\r\n\x1b]0;title\a\u009b2J\u202e\x9b"
	const tail = `\x1b]0;title\a\u009b2J\u202e` + "\uFFFD"
	for got, want := range map[string]string{
		Line(text):      `é\t\x1b[31mred\r\n` + tail,
		Lines(text):     "é\t" + `\x1b[31mred\r` + "\n" + tail,
		Output(text):    "é\t\x1b[31mred\r\n" + tail + "\x1b[0m",
		Output("plain"): "plain",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzNoControlGetsThrough(f *testing.F) {
	for _, seed := range []string{"", "\x1b[", "\x1b\x1b[0m[2J", "\x1b[1;31m\x7f", "\u0085\u2066", "\xc2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		document, _ := json.Marshal(s)
		layout := strings.NewReplacer("\n", "", "\t", "", "\r", "")
		for _, got := range []string{Line(s), JSON(string(document)), layout.Replace(colour.ReplaceAllString(Output(s), ""))} {
			if strings.ContainsFunc(got, obeyed) || !utf8.ValidString(got) {
				t.Errorf("%q became %q", s, got)
			}
		}
		var back string
		if err := json.Unmarshal([]byte(JSON(string(document))), &back); err != nil || utf8.ValidString(s) && back != s {
			t.Errorf("%q came back from JSON as %q, %v", s, back, err)
		}
	})
}
