package errno

import (
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTheTableIsLinuxs(t *testing.T) {
	for number := syscall.Errno(1); number <= unix.ERFKILL; number++ {
		name, text := unix.ErrnoName(number), number.Error()
		if got := table()[name]; name != "" && (Linux(number) != int(number) || got[1] != strings.ToUpper(text[:1])+text[1:]) {
			t.Errorf("%s is %d, %q; the table has %v", name, number, text, got)
		}
	}
	if got := Linux(4000); got != int(unix.EIO) {
		t.Errorf("an unknown error is %d", got)
	}
}
