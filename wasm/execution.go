package wasm

import (
	"bytes"
	"context"

	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/wire"
)

// execution gathers one run's frames.
type execution struct {
	conn *wire.Conn
	sink tiers.Sink
	stop context.CancelCauseFunc

	// refused is the sink's first error.
	refused error
	outcome tiers.Outcome
	report  *wire.Report
}

func (e *execution) receive() error {
	for e.report == nil {
		kind, payload, err := e.conn.Read()
		if err == nil {
			err = e.handle(kind, payload)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *execution) handle(kind wire.Kind, payload []byte) (err error) {
	switch kind {
	case wire.Stdout:
		e.emit(func() error { return e.sink.Stdout(payload) })
	case wire.Stderr:
		e.emit(func() error { return e.sink.Stderr(payload) })
	case wire.Result:
		bundle, err := wire.ParseBundle(payload)
		if err != nil {
			return err
		}
		e.emit(func() error { return e.sink.Result(bundle) })
	case wire.File, wire.Skipped:
		path, value, err := wire.ParsePair(payload)
		if err != nil {
			return err
		}
		if kind == wire.Skipped {
			e.outcome.Skip(path, string(value))
		} else if e.outcome.Admit(path, int64(len(value))) {
			e.outcome.Add(path, bytes.Clone(value))
		}
	case wire.Done:
		e.report, err = wire.ParseReport(payload)
	default:
		err = wire.ErrMalformed
	}
	return err
}

func (e *execution) emit(send func() error) {
	if e.refused == nil {
		if e.refused = send(); e.refused != nil {
			e.stop(e.refused)
		}
	}
}
