package confine

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// What stands in for seccomp and RLIMIT_DATA on other systems, in a copy of this test.
func TestWithLimitsAloneNothingOpensAndMemoryIsWatched(t *testing.T) {
	const role = "CONFINE_WITH_LIMITS"
	if os.Getenv(role) != "" {
		err := forbid(unix.RLIMIT_NOFILE)
		_, opening := os.Open(os.DevNull)
		_, listening := net.Listen("tcp4", "127.0.0.1:0")
		fmt.Print(err, errors.Is(opening, unix.EMFILE), errors.Is(listening, unix.EMFILE))
		go exitAbove(64 << 20)
		held := make([]byte, 65<<20)
		time.Sleep(5 * time.Minute)
		runtime.KeepAlive(held)
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = []string{role + "=1"}
	if out, err := cmd.CombinedOutput(); string(out) != "<nil> true true" || cmd.ProcessState.ExitCode() != 2 {
		t.Errorf("got %q, %v", out, err)
	}
}
