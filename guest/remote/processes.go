package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// maxCommandBytes bounds a command as JSON, so that a full list of them is within its own bound.
const maxCommandBytes = protocol.MaxListingBytes/protocol.MaxCommands - 1<<10

// Processes runs commands in a kept sandbox.
func (c *Client) Processes() tiers.Processes { return processes{c} }

type processes struct{ client *Client }

func (p processes) Start(ctx context.Context, command tiers.Command) (tiers.Process, error) {
	if err := checkCommand(command); err != nil {
		return tiers.Process{}, err
	}
	started, err := p.list(ctx, protocol.ProcessRequest{Op: protocol.ProcessStart, Command: command}, 1)
	if err != nil {
		return tiers.Process{}, err
	} else if len(started) == 0 {
		return tiers.Process{}, p.client.lose(protocol.ErrMalformed)
	}
	return tiers.Process{PID: started[0].PID, Command: command}, nil
}

func checkCommand(command tiers.Command) error {
	names := slices.Collect(maps.Keys(command.Env))
	texts := slices.Concat(command.Argv, names, slices.Collect(maps.Values(command.Env)), []string{command.Dir})
	encoded, _ := json.Marshal(command) // Strings always encode.
	switch {
	case len(command.Argv) == 0 || command.Argv[0] == "":
		return api.Errorf(api.CodeInvalidRequest, "the command is empty: name a program to start")
	case slices.ContainsFunc(texts, func(s string) bool { return strings.ContainsRune(s, 0) }):
		return api.Errorf(api.CodeInvalidRequest, "a command's arguments, environment and folder can't hold NUL: pass such data in a file")
	case slices.ContainsFunc(names, func(s string) bool { return s == "" || strings.Contains(s, "=") }):
		return api.Errorf(api.CodeInvalidRequest, `a variable's name can't be empty or hold "=": choose another`)
	case len(encoded) > maxCommandBytes:
		return api.Errorf(api.CodeTooLarge, "a command with its environment may have %d KiB: pass the data in a file or on standard input", maxCommandBytes>>10)
	}
	return nil
}

func (p processes) List(ctx context.Context) ([]tiers.Process, error) {
	return p.list(ctx, protocol.ProcessRequest{Op: protocol.ProcessList}, protocol.MaxCommands)
}

func (p processes) Signal(ctx context.Context, pid, signal int) error {
	_, err := p.list(ctx, protocol.ProcessRequest{Op: protocol.ProcessSignal, PID: pid, Signal: signal}, 0)
	return err
}

// list makes a request whose answer is at most limit processes.
func (p processes) list(ctx context.Context, request protocol.ProcessRequest, limit int) ([]tiers.Process, error) {
	x, err := p.client.exchange(ctx, protocol.ServiceProcess, request)
	if err != nil {
		return nil, err
	}
	defer x.close()
	var list []tiers.Process
	_, err = x.gather(protocol.ParcelJSON, limit, func(payload []byte) error {
		var process tiers.Process
		if json.Unmarshal(payload, &process) != nil || process.PID <= 0 {
			return protocol.ErrMalformed
		}
		list = append(list, process)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return list, nil
}

func (p processes) Input(ctx context.Context, pid int, data []byte, last bool) error {
	x, err := p.client.exchange(ctx, protocol.ServiceProcess, protocol.ProcessRequest{Op: protocol.ProcessInput, PID: pid, Last: last})
	if err != nil {
		return err
	}
	defer x.close()
	_ = x.SendContent(bytes.NewReader(data), int64(len(data))) // Reading memory can't fail.
	_, err = x.expect(protocol.ParcelEnd)
	return err
}

func (p processes) Follow(ctx context.Context, pid int, sink tiers.Sink) (int, error) {
	x, err := p.client.exchange(ctx, protocol.ServiceProcess, protocol.ProcessRequest{Op: protocol.ProcessFollow, PID: pid})
	if err != nil {
		return 0, err
	}
	defer x.close()
	x.conn.unhurried = true
	for {
		kind, payload, err := x.next()
		switch {
		case err != nil:
		case kind == protocol.ParcelData:
			err = sink.Stdout(payload)
		case kind == protocol.ParcelStderr:
			err = sink.Stderr(payload)
		case kind == protocol.ParcelEnd && len(payload) == 1:
			return int(payload[0]), nil
		default:
			err = x.explain(protocol.ErrMalformed)
		}
		if err != nil {
			return 0, err
		}
	}
}
