package child

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestTheUndertakerKillsItsGroupWhenItsPipeCloses(t *testing.T) {
	var u undertaker
	// The second round needs a new shell.
	for range 2 {
		group, err := u.group()
		if again, _ := u.group(); err != nil || again != group {
			t.Fatalf("got the groups %d and %d, %v", group, again, err)
		}
		cmd := exec.CommandContext(t.Context(), "sleep", "600")
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
		if err := errors.Join(cmd.Start(), u.pipe.Close()); err != nil {
			t.Fatal(err)
		}
		if err := cmd.Wait(); cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
			t.Fatalf("the child ended with %v", err)
		}
		<-u.ended
	}
}

func TestAProgramRunsUnderAnotherNameUntilItIsReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "program")
	if err := os.Symlink("/bin/sh", path); err != nil {
		t.Fatal(err)
	}
	p := remember(path, nil)
	if out, err := p.command(t.Context(), "sh", []string{"-c", "echo $0"}).Output(); err != nil || string(out) != "sh\n" {
		t.Errorf("got %q, %v", out, err)
	}
	if err := errors.Join(os.Remove(path), os.Symlink("/bin/ls", path)); err != nil {
		t.Fatal(err)
	}
	if err := p.command(t.Context(), "sh", nil).Run(); err == nil || !strings.Contains(err.Error(), "restart it") {
		t.Errorf("got %v", err)
	}
}
