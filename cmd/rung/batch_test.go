package main

import (
	"encoding/json"
	"strings"

	"github.com/rung/rung/api"
)

func runsABatch(s shell) {
	batch := func(s shell, n int, code int, said string, args ...string) []api.BatchLine {
		got := s.rung(append([]string{"batch", "--timeout", "10m"}, args...)...).exits(code, said)
		lines := make([]api.BatchLine, n)
		for text := range strings.Lines(got.stdout) {
			var line api.BatchLine
			must(0, json.Unmarshal([]byte(text), &line))
			lines[line.Index] = line
		}
		if printed := strings.Count(got.stdout, "\n"); printed != n {
			s.t.Fatalf("got %d lines, want %d", printed, n)
		}
		return lines
	}
	s.write("batch.py", "import os\nprint(input(), os.environ['A'], open('batch.txt').read())")
	s.write("batch.txt", "shared")
	s.write("runs.jsonl", "\uFEFF"+`{"stdin": "é", "limits": {"memory_mb": 256.0}}`+"\r\n\r\n"+`{"stdin": "b", "env": {"A": "own"}}`+"\r\n"+`{"stdin": ""}`)
	lines := batch(s, 3, 0, "1 error, 2 ok", "runs.jsonl", "--code", "batch.py", "-e", "A=base", "-f", "batch.txt", "--stdin", "batch.txt")
	if lines[0].Stdout != "é base shared\n" || lines[1].Stdout != "b own shared\n" || lines[2].Exception.Name != "EOFError" {
		s.t.Errorf("got %+v, %+v and %+v", lines[0].RunReply, lines[1].RunReply, lines[2].RunReply)
	}

	// Only the last has code, and it is the second batch's first.
	lines = batch(s.piping(strings.Repeat("{}\n", 10_000)+`{"code": "print(7)"}`), 10_001, 1, "1 ok, 10000 refused as invalid_request", "-")
	if lines[10_000].Stdout != "7\n" {
		s.t.Errorf("got %+v", lines[10_000])
	}
	batch(s.piping("{\"code\": \"1\"}\n\n{\"cod\": \"2\"}"), 0, 1, `stdin, line 3: cod: unknown field; did you mean "code"?`, "-")
	batch(s.piping(`[{"code": "1"}]`), 0, 1, "line 1: the line must be a JSON object", "-")
	batch(s.piping("\n"), 0, 1, "stdin has no runs", "-")
}
