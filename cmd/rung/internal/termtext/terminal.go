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
	_, err := unix.IoctlGetTermios(int(f.Fd()), unix.TCGETS)
	return err == nil
}

// Hide keeps what is typed at a terminal off its screen, until show is called.
func Hide(terminal *os.File) (show func(), err error) {
	fd := int(terminal.Fd())
	before, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return nil, err
	}
	hidden := *before
	hidden.Lflag &^= unix.ECHO
	// Showing again drops what is left of a paste, which the shell would run.
	return func() { _ = unix.IoctlSetTermios(fd, unix.TCSETSF, before) }, unix.IoctlSetTermios(fd, unix.TCSETS, &hidden)
}
