package qemu

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
)

// monitor speaks QMP, QEMU's control protocol, one command at a time.
type monitor struct {
	conn  *net.UnixConn
	lines *bufio.Scanner
	// migration is the last status that QEMU announced.
	migration string
	greeted   bool
}

type object = map[string]any

type message struct {
	Return json.RawMessage
	Error  *struct{ Desc string }
	Event  string
	Data   struct{ Status string }
}

func newMonitor(conn *net.UnixConn) *monitor {
	return &monitor{conn: conn, lines: bufio.NewScanner(conn)}
}

func (m *monitor) next() (message, error) {
	var msg message
	if !m.lines.Scan() {
		if err := m.lines.Err(); err != nil {
			return msg, err
		}
		return msg, io.ErrUnexpectedEOF
	}
	err := json.Unmarshal(m.lines.Bytes(), &msg)
	if msg.Event == "MIGRATION" {
		m.migration = msg.Data.Status
	}
	return msg, err
}

// call runs a command, passing it any files.
func (m *monitor) call(command string, arguments object, files ...*os.File) error {
	request, err := json.Marshal(object{"execute": command, "arguments": arguments})
	if err != nil {
		return err
	}
	var rights []byte
	for _, file := range files {
		rights = append(rights, syscall.UnixRights(int(file.Fd()))...)
	}
	for _, _, err = m.conn.WriteMsgUnix(request, rights, nil); err == nil; {
		var msg message
		if msg, err = m.next(); msg.Error != nil {
			return fmt.Errorf("QEMU refused %s: %q", command, msg.Error.Desc)
		} else if msg.Return != nil {
			return nil
		}
	}
	return fmt.Errorf("QEMU's %s: %w", command, err)
}

// migrate moves the machine's state, without its RAM, to or from a file, and
// leaves the machine stopped. command is "migrate" or "migrate-incoming".
func (m *monitor) migrate(command string, state *os.File) error {
	if !m.greeted {
		if err := m.call("qmp_capabilities", object{}); err != nil {
			return err
		}
	}
	m.greeted, m.migration = true, ""
	if err := m.call("stop", object{}); err != nil {
		return err
	}
	capabilities := []object{{"capability": "x-ignore-shared", "state": true}, {"capability": "events", "state": true}}
	if err := m.call("migrate-set-capabilities", object{"capabilities": capabilities}); err != nil {
		return err
	}
	if err := m.call("getfd", object{"fdname": "state"}, state); err != nil {
		return err
	}
	err := m.call(command, object{"uri": "fd:state"})
	for err == nil && m.migration != "completed" {
		if _, err = m.next(); m.migration == "failed" {
			return fmt.Errorf("QEMU's %s failed", command)
		}
	}
	return err
}

// within runs f, and closes the monitor if ctx ends first.
func (m *monitor) within(ctx context.Context, f func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = m.conn.Close() })
	if err := f(); stop() {
		return err
	}
	return context.Cause(ctx)
}
