package vm

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
)

// highSlack puts memory.high above the limit, so that a program is slowed only once it has passed that.
const highSlack = 8 << 20

// Keep gives the programs' files room beside memory_mb. A cgroup has one limit
// for both, so memory.high follows the files, and passing it brings a look at which has grown.
func (c cage) Keep(limits api.Limits) error {
	k := keptCage{c, limits.MemoryMB << 20, limits.WorkspaceMB << 20}
	events, err := c.open("memory.events", unix.O_RDONLY)
	if err != nil {
		return err
	}
	// The kernel kills only the process that it picks.
	if err := errors.Join(c.Limit(limits), c.write("memory.oom.group", "0"), k.adjust()); err != nil {
		return errors.Join(err, events.Close())
	}
	go k.follow(events)
	return nil
}

// keptCage is a session's cage, with its limits in bytes.
type keptCage struct {
	cage
	memory, workspace int64
}

func (k keptCage) follow(events *os.File) {
	defer events.Close()
	var text [256]byte
	for {
		// Reading arms the next notice.
		_, _ = events.ReadAt(text[:], 0)
		if err := k.adjust(); err != nil {
			fmt.Fprintln(os.Stderr, "agent: limiting memory:", err)
		}
		// Nothing gives notice of files being removed, so there is a look now and then as well.
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(events.Fd()), Events: unix.POLLPRI}}, int(5*time.Second/time.Millisecond))
	}
}

func (k keptCage) adjust() error {
	stat := k.read("memory.stat")
	shared := field(stat, "shmem")
	allowed := k.memory + min(shared, k.workspace)
	var err error
	if field(stat, "anon")+field(stat, "kernel")+shared > allowed {
		// A limit below what is held has the kernel kill, before the write returns.
		err = k.write("memory.max", fmt.Sprint(allowed))
	}
	return errors.Join(err,
		k.write("memory.max", fmt.Sprint(k.memory+k.workspace+2*highSlack)), k.write("memory.high", fmt.Sprint(allowed+highSlack)))
}
