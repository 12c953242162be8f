package tiers

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rung/rung/api"
)

func TestAStreamKeepsItsHeadAndTail(t *testing.T) {
	for _, c := range []struct {
		limit       int64
		wrote, want string
	}{
		{4, "abcd", "abcd"},
		{4, "abcde", "ab\n[… 1 bytes left out …]\nde"},
		{4, "abcdefghijklmnopqrstuvwxyz", "ab\n[… 22 bytes left out …]\nyz"},
		{1, "abc", "\n[… 2 bytes left out …]\nc"},
		{8, "東西南北中", "東\n[… 9 bytes left out …]\n中"},
		{8, "a\xfe\xfeb", "a\uFFFD\uFFFDb"},
	} {
		for _, chunk := range []int{1, 3, 100} {
			sink := NewCollector(c.limit)
			for rest := c.wrote; rest != ""; rest = rest[min(chunk, len(rest)):] {
				if err := sink.Stdout([]byte(rest[:min(chunk, len(rest))])); err != nil {
					t.Fatal(err)
				}
			}
			got := sink.Reply(&Outcome{})
			if got.Stdout != c.want || got.Truncated != strings.Contains(c.want, "left out") {
				t.Errorf("%q in chunks of %d: got %q, truncated %v", c.wrote, chunk, got.Stdout, got.Truncated)
			}
		}
	}
}

func TestAFloodStopsTheRun(t *testing.T) {
	sink := NewCollector(10)
	if err := sink.Stderr(make([]byte, 159)); err != nil {
		t.Fatalf("one byte under the limit: %v", err)
	}
	if err := sink.Stderr([]byte{0}); !errors.Is(err, ErrOutputLimit) {
		t.Fatalf("at the limit: %v", err)
	}
}

func TestResultsAreBounded(t *testing.T) {
	sink := NewCollector(10)
	for range 3 {
		if err := sink.Result(api.Bundle{"text/plain": strings.Repeat("x", MaxResultBytes*2/5)}); err != nil {
			t.Fatal(err)
		}
	}
	if got := sink.Reply(&Outcome{}); len(got.Results) != 2 || !got.Truncated {
		t.Errorf("kept %d results, truncated %v", len(got.Results), got.Truncated)
	}
}

func TestAHarvestIsBounded(t *testing.T) {
	var h Harvest
	for _, path := range []string{"../a", "/a", ".", "a\xff", "a\x00", "a//b"} {
		if h.Admit(path, 0) {
			t.Errorf("admitted %q", path)
		}
	}
	if h.Admit("big", MaxFileBytes+1) || !h.Admit("fits", MaxFileBytes) {
		t.Error("the bound on bytes is misplaced")
	}
	for i := range 3 * MaxFiles {
		if path := fmt.Sprint(i); h.Admit(path, 0) {
			h.Add(path, nil)
		}
	}
	if len(h.Files) != MaxFiles || len(h.Skipped) != MaxFiles+1 {
		t.Errorf("kept %d files and named %d", len(h.Files), len(h.Skipped))
	}
}
