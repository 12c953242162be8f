package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
)

func TestOnlyTheRightReplyCounts(t *testing.T) {
	p := sum(python)
	if again := sum(python); again.code == p.code || again.stdout == p.stdout {
		t.Errorf("%+v came twice", p)
	}
	right := api.RunReply{Status: api.StatusOK, Stdout: p.stdout, Tier: api.Wasm}
	quoted, _ := json.Marshal(right)
	for i, reply := range []api.RunReply{
		right,
		{Status: api.StatusTimeout, Stdout: p.stdout, Tier: api.Wasm},
		{Status: api.StatusOK, Stdout: "1" + p.stdout, Tier: api.Wasm},
		{Status: api.StatusOK, Stdout: p.stdout, Tier: api.GVisor},
		{Stderr: string(quoted)},
	} {
		body, _ := json.Marshal(reply)
		if err := p.check(body, api.Wasm); (err == nil) != (i == 0) {
			t.Errorf("%s gave %v", body, err)
		}
	}
}

func TestPercentilesAndVerdicts(t *testing.T) {
	var s samples
	for i := range 20 {
		s = append(s, time.Duration(20-i))
	}
	if s.percentile(50) != 10 || s.percentile(95) != 19 || s.percentile(99) != 20 {
		t.Errorf("got %d, %d and %d", s.percentile(50), s.percentile(95), s.percentile(99))
	}
	var out strings.Builder
	r := &report{w: &out}
	r.add(row{"slow", count(1), count(8), "at most 1/15", false}, row{name: "plain", got: count(3)})
	r.summary()
	if got := strings.Join(strings.Fields(out.String()), " "); got != "slow 1 8 1/8.0 at most 1/15 MISSED plain 3 Targets: 0 met, 1 missed" {
		t.Errorf("got %s", got)
	}
}

func TestAShimIsNoBaseline(t *testing.T) {
	shim := filepath.Join(t.TempDir(), "python3")
	if err := os.WriteFile(shim, []byte("#!/bin/sh\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := binary(shim); err == nil || !strings.Contains(err.Error(), "shim") {
		t.Errorf("got %v", err)
	}
}
