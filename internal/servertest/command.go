package servertest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/rung/rung/internal/child"
	"github.com/rung/rung/tiers/tiertest"
)

// Command returns all that a program printed, and ends the test if it fails. env is all of its environment.
func Command(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		tiertest.Missing(t, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*tiertest.Patience)
	defer cancel()
	var out bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, env, &out, &out
	if err := child.Run(cmd); err != nil {
		t.Fatalf("%s: %v\n%.20000s", program, err, &out)
	}
	return out.String()
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
