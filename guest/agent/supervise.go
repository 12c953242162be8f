package agent

import (
	"bufio"
	"encoding/json"
	"errors"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
)

// supervise relays a process's events until it ends or must be stopped, and then halts all that it left.
func (e *execution) supervise(p *process, stdin []byte, start func()) {
	defer p.close()
	var relays sync.WaitGroup
	announced := make(chan ending, 1)
	// A runner that is slow to read mustn't hold up the timeout.
	go func() {
		start()
		if len(stdin) > 0 {
			_, _ = p.stdin.Write(stdin) // A program needn't read it.
		}
		p.stdin.Close()
	}()
	relays.Go(func() { e.relay(p.stdout, protocol.KindStdout) })
	relays.Go(func() { e.relay(p.stderr, protocol.KindStderr) })
	relays.Go(func() { e.relayReports(p.reports, announced) })

	var end ending
	var killed api.Status
	signal := unix.SIGKILL
	select {
	case end = <-announced:
		// Tearing a process down is slow, and can wait until the host has its answer.
		signal = unix.SIGSTOP
	case end = <-p.ended:
	case <-e.timeout:
		killed = api.StatusTimeout
	case <-e.cancel:
		killed = api.StatusCancelled
	}
	if e.children.signal(signal); killed != "" {
		end = <-p.ended
	}
	for _, o := range []*outlet{p.stdout, p.stderr, p.control} {
		o.finish()
	}
	relays.Wait()
	e.exit.Killed, e.exit.Code = killed, end.code
	e.exit.CPUMicros += end.cpuMicros
	e.exit.PeakMemory = max(e.exit.PeakMemory, end.peakMemory)
}

// After this many reads, a relay pauses after each short one. Runners write
// unbuffered, and a chatty program would otherwise cost a frame for each word.
const (
	promptReads = 8
	shortRead   = 4096
	pauseTime   = 2 * time.Millisecond
)

// pause holds on to the agent's one thread. In time.Sleep that would poll, and be woken by every write.
func pause() {
	span := unix.NsecToTimespec(pauseTime.Nanoseconds())
	_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&span)), 0, 0)
	runtime.Gosched()
}

func (e *execution) relay(from *outlet, kind protocol.Kind) {
	buffer := make([]byte, shortRead)
	for reads := 1; ; reads++ {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		e.out.Bytes(e.call, kind, buffer[:n])
		if e.out.Flush() != nil {
			e.stop()
		}
		if n == shortRead {
			buffer = append(buffer, make([]byte, protocol.MaxPayload-len(buffer))...)
		} else if n < shortRead && reads > promptReads {
			pause()
		}
	}
}

// relayReports reads the runner's messages. The program can write them too, so nonsense is ignored.
func (e *execution) relayReports(from *bufio.Reader, announced chan<- ending) {
	for {
		line, err := readLine(from)
		if errors.Is(err, protocol.ErrTooLong) {
			e.exit.Dropped = true
			continue
		} else if err != nil {
			return
		}
		var r report
		if json.Unmarshal(line, &r) != nil {
			continue
		}
		switch r.Type {
		case "result":
			e.out.Bytes(e.call, protocol.KindResult, r.Bundle)
			_ = e.out.Flush() // The next read notices a broken channel.
		case "exception":
			e.exit.Exception = clipped(r.Exception)
		case "exit":
			announced <- ending{code: r.Code & 0xFF, cpuMicros: r.CPUMicros, peakMemory: r.PeakBytes}
			return
		}
	}
}

// clipped keeps an exception within one message, however its text is escaped.
func clipped(x *api.Exception) *api.Exception {
	if x == nil {
		return nil
	}
	clip := func(s string) string { return s[:min(len(s), 1<<20)] }
	return &api.Exception{Name: clip(x.Name), Message: clip(x.Message), Traceback: clip(x.Traceback)}
}

// readLine skips a line that is too long to be passed on.
func readLine(from *bufio.Reader) ([]byte, error) {
	var line []byte
	for size := 0; ; {
		part, err := from.ReadSlice('\n')
		if size += len(part); size <= protocol.MaxMessage {
			line = append(line, part...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err == nil && size > protocol.MaxMessage:
			return nil, protocol.ErrTooLong
		default:
			return line, err
		}
	}
}
