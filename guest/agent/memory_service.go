package agent

import (
	"encoding/binary"
	"fmt"
	"os"
	"strings"

	"github.com/rung/rung/guest/protocol"
)

// serveMemory tells files from the programs' own memory, which are all one to gVisor's host.
func (a *agent) serveMemory(s *protocol.Stream) {
	info, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		s.Abort()
		return
	}
	kib := func(name string) (n uint32) {
		_, rest, _ := strings.Cut(string(info), "\n"+name+":")
		_, _ = fmt.Sscan(rest, &n)
		return n
	}
	use := protocol.Memory{ProgramsKiB: kib("AnonPages"), FilesKiB: kib("Shmem")}
	if !a.OwnKernel { // gVisor counts files as anonymous pages too.
		use.ProgramsKiB -= min(use.FilesKiB, use.ProgramsKiB)
	}
	_ = binary.Write(s, binary.BigEndian, use) // The host notices a short answer.
}
