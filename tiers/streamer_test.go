package tiers

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rung/rung/api"
)

// streamed writes in chunks, and returns what was told and what the reply has.
func streamed(t *testing.T, limit int64, wrote string, chunk int) (told, kept string) {
	collector := NewCollector(limit)
	sink := NewStreamer(collector, func(e api.Event) {
		if told += e.Text; e.Text == "" || e.Kind != api.EventStderr || !utf8.ValidString(e.Text) {
			t.Errorf("%q gave the event %+v", wrote, e)
		}
	})
	for piece := range slices.Chunk([]byte(wrote), chunk) {
		if err := sink.Stderr(piece); err != nil {
			t.Fatal(err)
		}
		clear(piece) // A rung reuses its buffer.
	}
	sink.Finish()
	return told, collector.Reply(&Outcome{}).Stderr
}

func TestAStreamTellsTheTextOfTheReply(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"a", "é", "東", "🙂", "\xff", "\x80", "\xe6", "\xe6\x9d", "\xf0\x9f\x99", "\xed\xa0\x80"}
	for range 2000 {
		wrote := ""
		for range random.IntN(12) {
			wrote += parts[random.IntN(len(parts))]
		}
		if told, kept := streamed(t, 100, wrote, 1+random.IntN(5)); told != kept {
			t.Fatalf("%q was told as %q, and kept as %q", wrote, told, kept)
		}
	}
}

func TestPastItsLimitAStreamTellsOnlyItsTail(t *testing.T) {
	for wrote, want := range map[string]string{
		"abcdefgh":      "abcdefgh",
		"abcdefghijkl":  "abcdefghijkl",
		"abcdefghijklm": "abcdefgh\n[… 1 bytes left out …]\njklm",
		"東西南北":          "東西南北",
		"東西南北中東西南北中東西南北中": "東西\n[… 36 bytes left out …]\n中",
	} {
		for _, chunk := range []int{1, 5, 100} {
			if told, _ := streamed(t, 8, wrote, chunk); told != want {
				t.Errorf("%q in chunks of %d was told as %q", wrote, chunk, told)
			}
		}
	}
}

func TestAStreamIsBoundedAsAReplyIs(t *testing.T) {
	results := 0
	sink := NewStreamer(NewCollector(10), func(e api.Event) { results += len(e.Result) })
	for range 3 {
		if err := sink.Result(api.Bundle{"text/plain": strings.Repeat("x", MaxResultBytes*2/5)}); err != nil {
			t.Fatal(err)
		}
	}
	if err := sink.Stdout(make([]byte, 10*FloodFactor)); !errors.Is(err, ErrOutputLimit) || results != 2 {
		t.Errorf("a flood gave %v, after %d results", err, results)
	}
}
