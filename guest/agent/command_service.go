package agent

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
)

const (
	lastSignal = 64
	// inputWait is how long a command may leave its input unread. The host gives up on an agent after longer.
	inputWait = time.Minute
)

func (a *agent) serveProcess(conn *protocol.Stream) {
	answer(conn, func(parcels *protocol.Parcels, request protocol.ProcessRequest) ([]byte, error) {
		switch {
		case a.workspace.kept.Load() == nil:
			return nil, errNotKept
		case request.Op == protocol.ProcessStart:
			started, err := a.startCommand(request.Command)
			if err == nil {
				parcels.SendJSON(protocol.ParcelJSON, started)
			}
			return nil, err
		case request.Op == protocol.ProcessList:
			for _, process := range a.commands.list() {
				parcels.SendJSON(protocol.ParcelJSON, process)
			}
			return nil, nil
		}
		t, err := a.commands.find(request.PID)
		switch {
		case err != nil:
			return nil, err
		case request.Op == protocol.ProcessFollow:
			return t.follow(conn.Done(), parcels)
		case t.exited.Load():
			return nil, api.Errorf(api.CodeNotFound, "the command with the pid %d has ended: follow it for its output and exit code", t.PID)
		case request.Op == protocol.ProcessInput:
			return nil, t.feed(parcels.Content(-1), request.Last)
		}
		return nil, t.signal(request.Signal)
	})
}

func (t *background) follow(gone <-chan struct{}, to *protocol.Parcels) (code []byte, _ error) {
	err := t.output.follow(gone, func(p piece) error {
		to.Send(p.kind, p.data)
		return to.Flush()
	})
	if err != nil {
		return nil, err
	}
	return []byte{byte(t.code)}, nil
}

func (t *background) feed(content io.Reader, last bool) error {
	// The time runs from now, so that waiting for another caller counts too.
	deadline := time.Now().Add(inputWait)
	t.feeding.Lock()
	defer t.feeding.Unlock()
	_ = t.stdin.SetWriteDeadline(deadline) // Writing fails on a closed file too.
	n, err := io.Copy(t.stdin, content)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return api.Errorf(api.CodeInvalidRequest, "the command with the pid %d isn't reading its standard input: it was given only the first %d bytes", t.PID, n)
	case errors.Is(err, os.ErrClosed), errors.Is(err, unix.EPIPE):
		return api.Errorf(api.CodeInvalidRequest, "the standard input of the command with the pid %d is closed: start a command that keeps it open", t.PID)
	case err == nil && last:
		t.stdin.Close()
	}
	return err
}

func (t *background) signal(signal int) error {
	if signal < 1 || signal > lastSignal {
		return api.Errorf(api.CodeInvalidRequest, "%d isn't a signal: give one from 1 to %d", signal, lastSignal)
	}
	_ = unix.Kill(-t.PID, unix.Signal(signal)) // It may just have ended.
	return nil
}
