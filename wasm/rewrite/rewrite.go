// Package rewrite prepares an interpreter's module for snapshots and for being
// stopped. It reads only the pinned engines: a caller's own module is never rewritten.
package rewrite

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// Version changes whenever the output does. It is part of the cache's keys.
const Version = "4"

// What a rewritten module exports besides its own.
const (
	// StackPointer is the module's first global.
	StackPointer = "rung.stack_pointer"
	// StackFloor is a global: a function that takes the stack below it traps.
	StackFloor = "rung.stack_floor"
)

// TickClock is the clock that a rewritten module asks WASI for every
// tickInterval loop turns, which gives the host its chance to stop
// it. Borrowing an import saves renumbering every function.
const TickClock = 1<<32 - 1

const tickInterval = 1 << 16

// Segment is initial data that was taken out of the module.
type Segment struct {
	Offset uint32
	Data   []byte
}

// Section ids.
const (
	customSection   = 0
	typeSection     = 1
	importSection   = 2
	functionSection = 3
	memorySection   = 5
	globalSection   = 6
	exportSection   = 7
	codeSection     = 10
	dataSection     = 11
	dataCount       = 12
)

const header = "\x00asm\x01\x00\x00\x00"

// Instrument returns the module with a countdown and a stack check in its
// code, and without its debug information and its data, which wazero would
// otherwise copy into every instance.
func Instrument(module []byte) (out []byte, data []Segment, err error) {
	defer catch(&err)
	var m indices
	out = eachSection(module, func(id byte, r *reader) []byte {
		switch id {
		case customSection, dataCount:
			return nil
		case typeSection:
			m.tickType = r.peekUint()
			return extend(r, 1, []byte{0x60, 0, 0})
		case importSection:
			m.readImports(&reader{r.rest})
		case functionSection:
			m.tick += r.peekUint()
			return extend(r, 1, binary.AppendUvarint(nil, m.tickType))
		case globalSection:
			m.fuel = r.peekUint()
			m.floor = m.fuel + 1
			return extend(r, 2, []byte{0x7f, 1, opConst, 1, opEnd, 0x7f, 1, opConst, 0, opEnd})
		case exportSection:
			return extend(r, 2, exportGlobal(exportGlobal(nil, StackPointer, 0), StackFloor, m.floor))
		case codeSection:
			return m.instrumentCode(r)
		case dataSection:
			data = readData(r)
			return nil
		}
		return r.rest
	})
	return out, data, nil
}

// Hollow returns the module with every function's body replaced by a trap.
func Hollow(module []byte) (out []byte, err error) {
	defer catch(&err)
	return eachSection(module, func(id byte, r *reader) []byte {
		if id != codeSection {
			return r.rest
		}
		count := r.uint()
		return append(binary.AppendUvarint(nil, count), bytes.Repeat([]byte{3, 0, opUnreachable, opEnd}, int(count))...)
	}), nil
}

// indices locates what the added code refers to.
type indices struct{ clock, tick, tickType, fuel, floor uint64 }

func (m *indices) readImports(r *reader) {
	found := false
	for range r.uint() {
		_, name := r.vector(), r.vector()
		if r.byte() != 0 {
			fail("it imports something other than functions")
		}
		r.uint()
		if string(name) == "clock_time_get" {
			m.clock, found = m.tick, true
		}
		m.tick++
	}
	if !found {
		fail("it doesn't import clock_time_get")
	}
}

func readData(r *reader) (data []Segment) {
	for range r.uint() {
		if r.uint() != 0 || r.byte() != opConst {
			fail("it has a data segment with no fixed place")
		}
		offset := r.int()
		r.byte()
		data = append(data, Segment{Offset: uint32(offset), Data: r.vector()})
	}
	return data
}

// eachSection rebuilds a module from what edit makes of each section. Nil drops one.
func eachSection(module []byte, edit func(id byte, r *reader) []byte) []byte {
	rest, ok := bytes.CutPrefix(module, []byte(header))
	if !ok {
		fail("it isn't WebAssembly")
	}
	out := []byte(header)
	for r := (&reader{rest}); len(r.rest) > 0; {
		id := r.byte()
		if body := edit(id, &reader{r.vector()}); body != nil {
			out = appendVector(append(out, id), body)
		}
	}
	return out
}

// extend adds n entries to a section.
func extend(r *reader, n uint64, entries []byte) []byte {
	count := binary.AppendUvarint(nil, r.uint()+n)
	return append(append(count, r.rest...), entries...)
}

func exportGlobal(b []byte, name string, index uint64) []byte {
	return binary.AppendUvarint(append(appendVector(b, []byte(name)), 3), index)
}

// ErrUnsupported marks a module that can't be rewritten.
var ErrUnsupported = errors.New("can't rewrite the module")

func fail(format string, args ...any) {
	panic(fmt.Errorf("%w: %s", ErrUnsupported, fmt.Sprintf(format, args...)))
}

func catch(err *error) {
	if r := recover(); r != nil {
		e, ok := r.(error)
		if !ok || !errors.Is(e, ErrUnsupported) {
			panic(r)
		}
		*err = e
	}
}
