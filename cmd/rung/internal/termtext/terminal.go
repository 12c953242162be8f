package termtext

import (
	"os"

	"golang.org/x/sys/unix"
)

// IsTerminal says whether a stream is a terminal.
func IsTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	if !ok {
		return false
	}
	_, err := unix.IoctlGetTermios(int(f.Fd()), getModes)
	return err == nil
}

// Hide keeps what is typed at a terminal off its screen, until show is called.
func Hide(terminal *os.File) (show func(), err error) {
	fd := int(terminal.Fd())
	before, err := unix.IoctlGetTermios(fd, getModes)
	if err != nil {
		return nil, err
	}
	hidden := *before
	hidden.Lflag &^= unix.ECHO
	// Showing again drops what is left of a paste, which the shell would run.
	return func() { _ = unix.IoctlSetTermios(fd, flushAndSetModes, before) }, unix.IoctlSetTermios(fd, setModes, &hidden)
}
