package child

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Run starts cmd as Start does and waits for it. Cancelling its context kills
// its whole process group. Unless cmd has its own Stderr, a failure's error
// ends with the last of what it wrote there.
func Run(cmd *exec.Cmd) error {
	var said Tail
	if cmd.Stderr == nil {
		cmd.Stderr = &said
	}
	if cmd.Cancel != nil {
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	}
	cmd.WaitDelay = 5 * time.Second
	err := start(cmd, true)
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		return fmt.Errorf("%s: %w%s", filepath.Base(cmd.Path), err, strings.TrimSuffix(": "+said.String(), ": "))
	}
	return nil
}

const tailBytes = 4096

// Tail is a writer that keeps only the last 4 KiB. It is safe for concurrent use.
type Tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, p[max(0, len(p)-tailBytes):]...)
	t.kept = t.kept[max(0, len(t.kept)-tailBytes):]
	return len(p), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(bytes.TrimSpace(t.kept))
}
