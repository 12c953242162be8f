package gateway

import (
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// watchAfter spares the runs that end sooner the cost of being watched.
const watchAfter = 10 * time.Millisecond

// watch notices a client leaving during a run, which fasthttp doesn't. It
// asks the kernel for the socket's state and reads nothing, so a pipelined
// request stays where it is.
type watch struct {
	timer *time.Timer
	ended chan struct{}
}

// attach prepares the watch. It does nothing for a connection that isn't a socket.
func (w *watch) attach(conn net.Conn, gone func()) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return
	}
	w.ended = make(chan struct{}, 1)
	w.timer = time.AfterFunc(idleTimeout, func() {
		// Read calls hungUp at each event on the socket, until it is true or a deadline passes.
		if raw.Read(hungUp) == nil {
			gone()
		}
		w.ended <- struct{}{}
	})
	w.timer.Stop()
}

func hungUp(fd uintptr) bool {
	state := []unix.PollFd{{Fd: int32(fd), Events: pollHangUp}}
	for {
		if n, err := unix.Poll(state, 0); err != unix.EINTR {
			return err == nil && n > 0 && state[0].Revents != unix.POLLIN
		}
	}
}

// startWatch makes the client's leaving cancel c.ctx, until stopWatch.
func (c *conn) startWatch() {
	if c.watch.timer != nil {
		_ = c.SetReadDeadline(time.Time{})
		c.watch.timer.Reset(watchAfter)
	}
}

// stopWatch leaves the read deadline in the past. fasthttp sets its own before it reads again.
func (c *conn) stopWatch() {
	if c.watch.timer != nil && !c.watch.timer.Stop() {
		_ = c.SetReadDeadline(longAgo)
		<-c.watch.ended
	}
}
