package agent

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
)

var errCloned = errors.New("the sandbox was checkpointed, and hasn't been given fresh entropy")

func (a *agent) prepareCheckpoint() {
	a.kept.mu.Lock()
	defer a.kept.mu.Unlock()
	// Node can't be told to reseed OpenSSL, so its clones would all draw the same "random" bytes.
	if a.warmed == protocol.Node && a.kept.seats == nil {
		a.dropSpare()
	}
	a.cloned = true
	debug.FreeOSMemory()
}

func (a *agent) restored(fresh protocol.Restored) error {
	if err := a.setClock(fresh.UnixNano); err != nil {
		return err
	}
	if a.OwnKernel {
		if err := reseedKernel(fresh.Entropy); err != nil {
			return fmt.Errorf("reseeding the kernel: %w", err)
		}
	}
	if a.isKept() {
		a.resumed(fresh)
		return nil
	}
	var err error
	switch {
	case a.warmed == protocol.Node:
		err = a.warm(protocol.Node)
	case a.spare != nil && a.spare.runtime != protocol.Shell:
		a.spare.tell(job{Type: "reseed", Seed: hex.EncodeToString(fresh.Entropy)})
		err = a.spare.awaitReady()
	case a.spare != nil:
		_, _ = a.spare.control.WriteString("reseed\n")
		err = a.spare.awaitReady()
	}
	a.cloned = a.cloned && err != nil
	a.rehearse()
	return err
}

// resumed waits for no program. Each interpreter finds the order to reseed ahead of its next cell, if not at once.
func (a *agent) resumed(fresh protocol.Restored) {
	a.kept.mu.Lock()
	defer a.kept.mu.Unlock()
	if a.cloned = false; !fresh.Fork {
		return
	}
	reseed := func(r *runner) {
		if r.runtime == protocol.Shell {
			r.hint([]byte("reseed\n"))
		} else {
			r.hint(job{Type: "reseed", Seed: hex.EncodeToString(fresh.Entropy)}.line())
		}
	}
	for _, s := range a.kept.seats {
		if s.holder != nil {
			reseed(s.holder.runner)
		}
	}
	if a.spare != nil && a.spare.runtime == protocol.Node {
		a.killSpare()
		a.spare, _ = a.launch(protocol.Node, nil, api.DefaultLimits().Processes) // If it fails, a cell will say why.
	} else if a.spare != nil {
		reseed(a.spare)
	}
}

func (a *agent) setClock(unixNano int64) error {
	if !a.OwnKernel {
		return nil
	}
	now := unix.NsecToTimespec(unixNano)
	return os.NewSyscallError("setting the clock", unix.ClockSettime(unix.CLOCK_REALTIME, &now))
}

// rehearse does ahead of the first program what is slow only the first time:
// building codecs, and in a clone, touching pages.
func (a *agent) rehearse() {
	for _, message := range []any{&protocol.Exec{}, &protocol.Exit{}, &protocol.File{}, &job{}, &report{}} {
		text, _ := json.Marshal(message)
		_ = json.Unmarshal(text, message)
	}
	if !a.workspace.used {
		a.workspace.harvest(protocol.NewWriter(io.Discard), 0)
	}
}

// reseedKernel credits entropy to the kernel's pool, and has its generator use that at once.
func reseedKernel(entropy []byte) error {
	device, err := os.OpenFile("/dev/urandom", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer device.Close()
	var pool struct {
		bits, size int32
		data       [64]byte
	}
	pool.size = int32(copy(pool.data[:], entropy))
	pool.bits = 8 * pool.size
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, device.Fd(), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&pool))); errno != 0 {
		return errno
	}
	return unix.IoctlSetInt(int(device.Fd()), unix.RNDRESEEDCRNG, 0)
}
