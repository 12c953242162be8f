package termtext

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

// shown is what a terminal gets of these writes.
func shown(writes ...string) string {
	var terminal strings.Builder
	s := screen{terminal: &terminal}
	for _, text := range writes {
		_, _ = s.Write([]byte(text))
	}
	_ = s.Close()
	return terminal.String()
}

func TestOutputIsShownTheSameHoweverItIsSplit(t *testing.T) {
	const text = "é😀\x1b[1;31mred\x1b\x1b[2J\u009b\xc2\x1b[0m\xf0\x9f\x1b[3"
	for i := range len(text) {
		for j := i; j <= len(text); j++ {
			if got := shown(text[:i], text[i:j], text[j:]); got != shown(text) {
				t.Fatalf("split at %d and %d, it is %q and not %q", i, j, got, shown(text))
			}
		}
	}
}

func TestEachFormKeepsOnlyWhatItShould(t *testing.T) {
	const text = "é\t\x1b[31mred\r\n\x1b]0;title\a\u009b2J\u202e\x9b"
	const tail = `\x1b]0;title\a\u009b2J\u202e` + "\uFFFD"
	for got, want := range map[string]string{
		Line(text):     `é\t\x1b[31mred\r\n` + tail,
		Lines(text):    "é\t" + `\x1b[31mred\r` + "\n" + tail,
		shown(text):    "é\t\x1b[31mred\r\n" + tail + "\x1b[0m",
		shown("plain"): "plain",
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
		for _, got := range []string{Line(s), JSON(string(document)), layout.Replace(colour.ReplaceAllString(shown(s), ""))} {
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
