package vm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/guest/agent/vm/abi"
)

// openChannel returns the serial port, or the vsock listener.
func openChannel(channel string) (*os.File, error) {
	switch channel {
	case abi.Serial:
		return openPort()
	case abi.Vsock:
		fd, err := unix.Socket(unix.AF_VSOCK, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		err = errors.Join(unix.Bind(fd, &unix.SockaddrVM{CID: unix.VMADDR_CID_ANY, Port: abi.VsockPort}), unix.Listen(fd, 4))
		return os.NewFile(uintptr(fd), "vsock"), err
	}
	return nil, fmt.Errorf("%s=%s names no channel", abi.ChannelVariable, channel)
}

// openPort also waits until the driver has heard that the host is connected.
// Before that a read ends at once, as if the host had left.
func openPort() (*os.File, error) {
	path := awaitDevice("/dev/vport*p1")
	for ; ; time.Sleep(2 * time.Millisecond) {
		fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
		if errors.Is(err, unix.ENXIO) { // The device appears just before its port is listed.
			continue
		} else if err != nil {
			return nil, err
		}
		for state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}; state[0].Revents != unix.POLLOUT; time.Sleep(time.Millisecond) {
			_, _ = unix.Poll(state, -1)
		}
		return os.NewFile(uintptr(fd), path), nil
	}
}

// acceptor returns the agent's Options.Accept for the channel on channelFD.
func acceptor(channel string) func() (io.ReadWriteCloser, error) {
	next := acceptHost
	if channel == abi.Serial {
		// The port itself is never closed, as the driver would drop what it holds.
		next = func() (int, error) { return unix.FcntlInt(channelFD, unix.F_DUPFD_CLOEXEC, 0) }
	}
	return func() (io.ReadWriteCloser, error) {
		fd, err := next()
		if err != nil {
			return nil, err
		}
		// Only a descriptor that doesn't block has its reads ended by Close.
		if err := unix.SetNonblock(fd, true); err != nil {
			return nil, err
		}
		return os.NewFile(uintptr(fd), channel), nil
	}
}

// acceptHost turns away any peer but the host, since vsock knows no namespaces.
func acceptHost() (int, error) {
	for {
		fd, peer, err := unix.Accept4(channelFD, unix.SOCK_CLOEXEC)
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ECONNABORTED) {
			continue
		} else if err != nil {
			return 0, err
		}
		if address, ok := peer.(*unix.SockaddrVM); ok && address.CID == unix.VMADDR_CID_HOST {
			return fd, nil
		}
		_ = unix.Close(fd)
	}
}
