package remote

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// maxBundleStrings bounds the keys and values in one result, as a map of many
// tiny ones costs far more than its text.
const maxBundleStrings = 256

// receiver turns one execution's frames into events and an outcome.
type receiver struct {
	sink     tiers.Sink
	watchdog *watchdog
	sinkErr  error
	outcome  tiers.Outcome

	message protocol.Joiner
	// file is the one whose content comes next. Its data is nil if it isn't kept.
	file *protocol.File
	data []byte
}

// receive returns when the call has ended.
func (r *receiver) receive(l line) error {
	for {
		frame, err := l.next()
		if err != nil {
			return err
		}
		if frame.Kind == protocol.KindFailed {
			return failure(frame.Payload)
		}
		if err := r.take(frame); err != nil {
			return l.client.lose(fmt.Errorf("its agent broke the protocol: %w", err))
		}
		if frame.Kind == protocol.KindDone && !frame.More {
			return nil
		}
	}
}

func (r *receiver) take(frame protocol.Frame) error {
	switch frame.Kind {
	case protocol.KindStdout:
		r.emit(func() error { return r.sink.Stdout(frame.Payload) })
		return nil
	case protocol.KindStderr:
		r.emit(func() error { return r.sink.Stderr(frame.Payload) })
		return nil
	case protocol.KindContent:
		return r.content(frame)
	}
	message, whole, err := r.message.Add(frame)
	if !whole {
		return err
	}
	switch frame.Kind {
	case protocol.KindResult:
		r.result(message)
		return nil
	case protocol.KindFile:
		return r.announce(message)
	case protocol.KindSkipped:
		var skipped api.SkippedFile
		if json.Unmarshal(message, &skipped) != nil {
			return errors.New("a skipped file is unreadable")
		}
		r.outcome.Skip(skipped.Path, skipped.Reason)
		return nil
	case protocol.KindDone:
		return r.exit(message)
	}
	return fmt.Errorf("a message of kind %d", frame.Kind)
}

// emit sends an event to the sink, unless that has refused one.
func (r *receiver) emit(event func() error) {
	if r.sinkErr != nil {
		return
	}
	if r.sinkErr = r.watchdog.excuse(event); r.sinkErr != nil {
		r.watchdog.stop(api.StatusOutputLimit)
	}
}

// result drops a malformed bundle: the program can write those, so one is no fault of the agent's.
func (r *receiver) result(message []byte) {
	var bundle api.Bundle
	if countStrings(message) <= maxBundleStrings && json.Unmarshal(message, &bundle) == nil && len(bundle) > 0 {
		r.emit(func() error { return r.sink.Result(bundle) })
	}
}

// countStrings counts the strings in JSON text without decoding it.
func countStrings(text []byte) int {
	quotes := 0
	for {
		i := bytes.IndexAny(text, `"\`)
		if i < 0 {
			return quotes / 2
		}
		if text[i] == '"' {
			quotes++
		} else {
			i++
		}
		text = text[min(i+1, len(text)):]
	}
}

func (r *receiver) announce(message []byte) error {
	if r.file != nil || json.Unmarshal(message, &r.file) != nil || r.file == nil {
		return errors.New("a file is unreadable or out of turn")
	}
	if r.data = nil; r.outcome.Admit(r.file.Path, r.file.Size) {
		r.data = make([]byte, 0, r.file.Size)
	}
	return nil
}

func (r *receiver) content(frame protocol.Frame) error {
	if r.file == nil {
		return errors.New("content without a file")
	}
	if r.data != nil {
		if r.data = append(r.data, frame.Payload...); int64(len(r.data)) > r.file.Size || !frame.More && int64(len(r.data)) < r.file.Size {
			return errors.New("a file isn't of the size announced")
		}
	}
	if !frame.More {
		if r.data != nil {
			r.outcome.Add(r.file.Path, r.data)
		}
		r.file = nil
	}
	return nil
}

func (r *receiver) exit(message []byte) error {
	var exit protocol.Exit
	if json.Unmarshal(message, &exit) != nil {
		return errors.New("the run's end is unreadable")
	}
	switch exit.Killed {
	case "":
		if r.outcome.Exit(exit.Code & 0xFF); r.outcome.ExitCode != 0 {
			r.outcome.Exception = exit.Exception
		}
	case api.StatusTimeout, api.StatusMemoryLimit, api.StatusOutputLimit, api.StatusCancelled:
		r.outcome.Kill(exit.Killed)
	default:
		return errors.New("the run ended in an unknown way")
	}
	r.outcome.Truncated, r.outcome.StateLost, r.outcome.Changed = exit.Dropped, exit.StateLost, exit.Changed
	r.outcome.CPU = time.Duration(min(max(exit.CPUMicros, 0), 1<<40)) * time.Microsecond
	r.outcome.PeakMemory = min(max(exit.PeakMemory, 0), 1<<44)
	return nil
}
